//! Errors that affect one part of a file, and leave its other parts readable.

/// What is wrong with one archive member, section or container. The caller says which.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[expect(missing_docs, reason = "each message explains its variant and fields")]
pub enum Damage {
    #[error("{size} bytes at offset {offset:#x} are needed, but only {available} are there")]
    Truncated { offset: u64, size: u64, available: u64 },
    #[error("damaged archive: expected a member's header")]
    MemberHeader,
    #[error("damaged archive: a member's long name is missing")]
    MemberName,
    #[error("expected an offload binary, an offload bundle or an NVIDIA fat binary")]
    NoContainer,
    #[error("damaged offload bundle: its table of entries is cut off")]
    BundleTable,
    #[error(transparent)]
    Format(#[from] crate::Error),
}

/// The `size` bytes at `offset`.
pub fn slice(bytes: &[u8], offset: u64, size: u64) -> Result<&[u8], Damage> {
    let available = (bytes.len() as u64).saturating_sub(offset);
    let range = offset as usize..offset.saturating_add(size) as usize;
    bytes.get(range).ok_or(Damage::Truncated { offset, size, available })
}
