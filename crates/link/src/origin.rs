//! The file or archive member that an object comes from.

use std::ffi::{OsStr, OsString};
use std::fmt;
use std::path::PathBuf;

/// Where an object is.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Origin {
    /// The file.
    pub path: PathBuf,
    /// The member, if the file is an archive.
    pub member: Option<OsString>,
}

impl Origin {
    /// The object's own name, without directories or its archive.
    pub fn file_name(&self) -> &OsStr {
        let path = self.member.as_ref().map_or(self.path.as_path(), |member| member.as_ref());
        path.file_name().unwrap_or_default()
    }
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.path.display().fmt(f)?;
        self.member.as_ref().map_or(Ok(()), |member| write!(f, "({})", member.display()))
    }
}
