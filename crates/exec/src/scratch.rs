//! The private folder that holds temporaries.

use std::ffi::{OsStr, OsString};
use std::fs::Permissions;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use tempfile::TempDir;

use crate::error::Kind;
use crate::{Error, FileId};

/// File systems allow 255 bytes, and tools add suffixes of their own.
const LONGEST_NAME: usize = 200;

/// A folder that only this user can enter. Dropping it removes it.
#[derive(Debug)]
pub(crate) struct Scratch(TempDir);

impl Scratch {
    pub(crate) fn new() -> Result<Self, Error> {
        let parent = std::env::temp_dir();
        let private = Permissions::from_mode(0o700);
        match tempfile::Builder::new().prefix("jobs-").permissions(private).tempdir_in(&parent) {
            Ok(folder) => Ok(Self(folder)),
            Err(cause) => Err(Kind::Scratch(parent, cause).into()),
        }
    }

    pub(crate) fn path(&self) -> &Path {
        self.0.path()
    }

    /// The place for a file: its number makes it unique, and its name tells tools its type.
    pub(crate) fn place(&self, file: FileId, name: &OsStr) -> PathBuf {
        let mut unique = OsString::from(format!("{}-", file.0));
        unique.push(shorten(Path::new(name).file_name().unwrap_or_default()));
        self.path().join(unique)
    }
}

/// Cuts the middle out of a long name, so that the extension stays.
fn shorten(name: &OsStr) -> OsString {
    if name.len() <= LONGEST_NAME {
        return name.to_owned();
    }
    let (bytes, half) = (name.as_bytes(), LONGEST_NAME / 2);
    let kept = [&bytes[..half], &bytes[bytes.len() - half..]];
    // A cut may fall inside a character.
    kept.iter().flat_map(|part| part.utf8_chunks()).map(|c| OsStr::new(c.valid())).collect()
}
