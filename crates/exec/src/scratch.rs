//! The private directory that holds temporaries.

use std::ffi::{OsStr, OsString};
use std::fs::{File, Permissions};
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use tempfile::TempDir;

use crate::error::{Cause, Error};
use crate::job_graph::{self, FileId};

/// File systems allow 255 bytes, and tools add suffixes of their own.
const LONGEST_NAME: usize = 200;

/// Tools put paths into lists, `#include` lines and patterns for names without quoting these.
/// Clang's `-###` does escape `$`, which would hide the path from the cache.
const UNQUOTED: &[u8] = b"\"\\,%$\n";

/// A directory that only this user can enter. Dropping it removes it.
#[derive(Debug)]
pub(crate) struct Scratch {
    /// The path that tools are given: an alias in `/proc` if the real one has `UNQUOTED` bytes.
    path: PathBuf,
    _opened: File,
    _dir: TempDir,
}

impl Scratch {
    pub(crate) fn new() -> Result<Self, Error> {
        let parent = std::env::temp_dir();
        Self::within(&parent).map_err(|cause| Cause::Scratch(parent, cause).into())
    }

    fn within(parent: &Path) -> io::Result<Self> {
        let private = Permissions::from_mode(0o700);
        let dir =
            tempfile::Builder::new().prefix("jobs-").permissions(private).tempdir_in(parent)?;
        let opened = File::open(dir.path())?;
        let path = match dir.path().as_os_str().as_bytes().iter().any(|it| UNQUOTED.contains(it)) {
            true => format!("/proc/{}/fd/{}", std::process::id(), opened.as_raw_fd()).into(),
            false => dir.path().into(),
        };
        Ok(Self { path, _opened: opened, _dir: dir })
    }

    pub(crate) fn path(&self) -> &Path {
        &self.path
    }

    /// A temporary's place in here, or any other file's own path.
    pub(crate) fn path_of(&self, id: FileId, file: &job_graph::File) -> PathBuf {
        use job_graph::File::{Existing, Kept, Output, Temporary};
        match file {
            Temporary(name) => self.place(id, name),
            Existing(path) | Kept(path) | Output(path) => path.clone(),
        }
    }

    /// The place for a file: its number makes it unique, and its name tells tools its type.
    pub(crate) fn place(&self, file: FileId, name: &OsStr) -> PathBuf {
        let name = shorten(Path::new(name).file_name().unwrap_or_default());
        let name = name.as_bytes().iter().map(|it| if UNQUOTED.contains(it) { b'_' } else { *it });
        self.path().join(OsString::from_vec(format!("{}-", file.0).bytes().chain(name).collect()))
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
