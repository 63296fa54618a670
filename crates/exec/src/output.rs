//! Puts the user's results in place, whole or not at all.

use std::fs::{self, File, OpenOptions};
use std::io::{self, Write};
use std::os::fd::AsFd;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use rustix::io::Errno;
use tempfile::TempDir;

use crate::Error;
use crate::signals::Interrupts;

/// The kernel's limit on a chain of symbolic links.
const MOST_LINKS: usize = 40;

/// What an output's path leads to.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Destination {
    /// A regular file, or nothing yet: replaced by a rename.
    Regular,
    /// This process's standard output.
    Stdout,
    /// A device, a fifo or an open descriptor: written in place.
    Special,
}

impl Destination {
    pub(crate) fn of(path: &Path) -> Self {
        if path.as_os_str() == "-" {
            return Self::Stdout;
        }
        match entry_in_proc(path) {
            Some(entry) if entry == Path::new(&format!("/proc/{}/fd/1", std::process::id())) => {
                Self::Stdout
            }
            Some(_) => Self::Special,
            None if fs::metadata(path).is_ok_and(|m| !m.is_file() && !m.is_dir()) => Self::Special,
            None => Self::Regular,
        }
    }
}

/// The entry of `/proc` that `path` leads through, as `/dev/stdout` does even to a regular file.
fn entry_in_proc(path: &Path) -> Option<PathBuf> {
    let follow = |link: &PathBuf| Some(parent_of(link).join(fs::read_link(link).ok()?));
    std::iter::successors(Some(path.to_owned()), follow)
        .take(MOST_LINKS)
        .filter_map(|link| Some(parent_of(&link).canonicalize().ok()?.join(link.file_name()?)))
        .find(|entry| entry.starts_with("/proc"))
}

fn parent_of(path: &Path) -> &Path {
    path.parent().filter(|dir| !dir.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

/// An output that is not in place yet.
#[derive(Debug)]
pub(crate) struct StagedOutput {
    /// Where the job writes it.
    pub(crate) path: PathBuf,
    destination: PathBuf,
    delivery: Delivery,
}

#[derive(Debug)]
enum Delivery {
    /// From a hidden directory beside the destination. The staged file has the destination's own
    /// name there, because linkers record it.
    Rename(TempDir),
    Copy(Destination),
}

impl StagedOutput {
    /// Checks that `destination` can be written. If a rename will not do, the job writes `spool`.
    pub(crate) fn new(destination: &Path, spool: &Path) -> Result<Self, Error> {
        Self::prepare(destination, spool).map_err(|cause| Error::output(destination, cause))
    }

    fn prepare(destination: &Path, spool: &Path) -> io::Result<Self> {
        match fs::metadata(destination) {
            Ok(found) if found.is_dir() && destination != "-" => return Err(Errno::ISDIR.into()),
            Err(cause) if cause.kind() != io::ErrorKind::NotFound => return Err(cause),
            _ if destination.as_os_str().as_bytes().ends_with(b"/") => {
                return Err(Errno::ISDIR.into());
            }
            _ => {}
        }
        let (path, delivery) = match Destination::of(destination) {
            Destination::Regular => {
                let name = destination.file_name().ok_or(Errno::NOENT)?;
                let staging = TempDir::with_prefix_in(".staging-", parent_of(destination))?;
                // Relative if the user's path is: lld fails below a directory with `%` in its path.
                let dir = Path::new(".").join(parent_of(destination));
                let path = dir.join(staging.path().file_name().unwrap_or_default()).join(name);
                (path.components().collect(), Delivery::Rename(staging))
            }
            stream => (spool.to_owned(), Delivery::Copy(stream)),
        };
        Ok(Self { path, destination: destination.to_owned(), delivery })
    }

    /// Puts the staged file in place, if the job wrote it.
    pub(crate) fn deliver(self, interrupts: &Interrupts) -> Result<(), Error> {
        let Self { path, destination, delivery } = self;
        let delivered = match delivery {
            Delivery::Rename(staging) => move_entries(staging.path(), parent_of(&destination)),
            Delivery::Copy(_) if !path.exists() => Ok(()),
            Delivery::Copy(kind) => {
                // A fifo or a pipe blocks until it is read.
                let destination = destination.clone();
                interrupts.race(move || copy_in_place(&path, &destination, kind))?
            }
        };
        delivered.map_err(|cause| Error::output(&destination, cause))
    }
}

/// Moves the output, and whatever the tool wrote beside it, such as split debug information.
fn move_entries(from: &Path, to: &Path) -> io::Result<()> {
    for entry in fs::read_dir(from)? {
        let entry = entry?;
        let target = to.join(entry.file_name());
        if entry.file_type()?.is_dir() && target.is_dir() {
            move_entries(&entry.path(), &target)?;
        } else {
            fs::rename(entry.path(), target)?;
        }
    }
    Ok(())
}

fn copy_in_place(staged: &Path, destination: &Path, kind: Destination) -> io::Result<()> {
    let mut stream = if kind == Destination::Stdout {
        io::stdout().flush()?;
        // An abandoned copy must not hold the lock on standard output.
        File::from(io::stdout().as_fd().try_clone_to_owned()?)
    } else {
        // Opening a descriptor's path starts at offset zero, over what is there already.
        OpenOptions::new().append(true).open(destination)?
    };
    io::copy(&mut File::open(staged)?, &mut stream).map(drop)
}

/// Removes what an earlier build left at `path`, unless it is one of the files to `spare`.
pub(crate) fn remove_stale(path: &Path, spare: &[PathBuf]) {
    let is_stale = Destination::of(path) == Destination::Regular
        && path.canonicalize().is_ok_and(|real| real.is_file() && !spare.contains(&real));
    if is_stale && let Err(error) = fs::remove_file(path) {
        tracing::debug!(%error, path = %path.display(), "cannot remove a stale output");
    }
}
