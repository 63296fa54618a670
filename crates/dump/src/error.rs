//! Why a file, or a part of one, cannot be read.

use std::io;
use std::path::PathBuf;

#[derive(Debug, thiserror::Error)]
pub(crate) enum Error {
    #[error(
        "not an ELF file, a PE file, an archive, a wheel, a fat binary or a device image; \
         --scan searches any file"
    )]
    UnknownFormat,
    #[error("{0} are not supported")]
    Unsupported(&'static str),
    #[error("damaged {format}: {cause}")]
    Damaged { format: &'static str, cause: String },
    #[error("it holds more than the limit of {} GiB", .0 >> 30)]
    TooLarge(u64),
    #[error("archives and wheels are nested more than {0} deep")]
    TooDeep(usize),
    #[error("`{0}` is not the ID of a bundle entry")]
    BadId(String),
    #[error("entry {0} does not point at a SYCL image")]
    BadSyclEntry(usize),
    #[error("cannot find {0}; put it on PATH")]
    NoTool(&'static str),
    #[error("{0} has failed: {1}")]
    Tool(&'static str, String),
    #[error("cannot write '{}': {cause}", path.display())]
    Directory { path: PathBuf, cause: io::Error },
    #[error(transparent)]
    File(#[from] files::Error),
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error(transparent)]
    Container(#[from] formats::Error),
    #[error(transparent)]
    Damage(#[from] formats::Damage),
    #[error("in {place} (at offset {offset:#x}): {cause}")]
    Within { place: String, offset: u64, cause: Box<Error> },
}

impl Error {
    pub(crate) fn damaged(format: &'static str, cause: impl ToString) -> Self {
        Self::Damaged { format, cause: cause.to_string() }
    }

    pub(crate) fn within(self, place: impl ToString, offset: u64) -> Self {
        Self::Within { place: place.to_string(), offset, cause: Box::new(self) }
    }

    pub(crate) fn lacks_tool(&self) -> bool {
        match self {
            Self::Within { cause, .. } => cause.lacks_tool(),
            _ => matches!(self, Self::NoTool(_)),
        }
    }

    /// Where in the file the innermost part that is known to be damaged starts.
    pub(crate) fn offset(&self) -> Option<u64> {
        match self {
            Self::Within { offset, cause, .. } => cause.offset().or(Some(*offset)),
            _ => None,
        }
    }
}
