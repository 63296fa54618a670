//! Why an object cannot be read, edited or written.

/// Messages do not name the file, which only the caller knows.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[expect(missing_docs, reason = "each message explains its variant and fields")]
pub enum Error {
    #[error("not an ELF file")]
    NotElf,
    #[error("not a relocatable object")]
    NotRelocatable,
    #[error("device code can only be embedded in a 64-bit object")]
    Not64Bit,
    #[error("damaged ELF file: {0}")]
    Damaged(String),
    #[error("in section {section} (at file offset {offset:#x}): {cause}")]
    Container { section: String, offset: u64, cause: formats::Error },
    #[error("section {section} (at file offset {offset:#x}) has code of an unknown offload kind")]
    UnknownKind { section: String, offset: u64 },
    #[error("the code for {0} is of an unknown offload kind")]
    UnknownEntry(String),
    #[error("damaged bitcode: {0}")]
    Bitcode(formats::Error),
    #[error("in the device code that the bitcode embeds: {0}")]
    Embedded(formats::Error),
    #[error("{0}")]
    Bundle(formats::Error),
    #[error("an offload bundle needs one entry with host code to be linked, and this has {0}")]
    HostEntries(usize),
    #[error("in the offload bundle's host entry: {0}")]
    HostEntry(Box<Error>),
    #[error(
        "a partial link (ld -r) has joined several objects' device code in section {section}, and \
         only bitcode can be separated again; link the original objects instead"
    )]
    Merged { section: String },
    #[error(
        "the fat binary (at file offset {offset:#x}) holds {size} bytes that are not the \
         placeholder for the device code"
    )]
    NotPlaceholder { offset: u64, size: u64 },
    #[error("the object registers device code, but has no single section for it")]
    NoPlaceholder,
    #[error("the device image for {triple} is damaged: {cause}")]
    DamagedImage { triple: String, cause: String },
    #[error("{target} has {count} device images, and the SYCL runtime takes at most 65535")]
    TooManyImages { target: String, count: usize },
    #[error(
        "the static __managed__ variable {0} cannot be registered, because LLVM 19's \
         --offload-new-driver does not record where it is; remove 'static' or that flag"
    )]
    StaticManaged(String),
    #[error(
        "an object from --offload-new-driver lists its HIP kernels as LLVM did before release 21, \
         and this link uses LLVM {0}; compile it again"
    )]
    OlderEntries(u32),
    #[error("device code cannot be removed from host bitcode; compile it without -flto")]
    EmbeddedInBitcode,
    #[error("cannot write the object: {0}")]
    Write(String),
}

/// Not a `From`, which would make `object`'s type part of this crate's interface.
pub(crate) fn damaged(error: object::Error) -> Error {
    Error::Damaged(error.to_string())
}
