//! Why a file, or a part of one, cannot be listed.

#[derive(Debug, thiserror::Error)]
pub(crate) enum Error {
    #[error("not an ELF file, an archive, an offload binary or an offload bundle")]
    UnknownFormat,
    #[error("{0} are not supported")]
    Unsupported(&'static str),
    #[error("damaged {format}: {cause}")]
    Damaged { format: &'static str, cause: String },
    #[error("{size} bytes at offset {offset:#x} lie outside the file")]
    OutsideFile { offset: u64, size: u64 },
    #[error("`{0}` is not the ID of a bundle entry")]
    BadId(String),
    #[error("entry {0} does not point at a SYCL image")]
    BadSyclEntry(usize),
    #[error(transparent)]
    Container(#[from] formats::Error),
    #[error("in section {name} (at offset {offset:#x}): {cause}")]
    InSection { name: String, offset: u64, cause: Box<Error> },
}
