//! The files that a cached result depends on, and how they are checked.

use std::ffi::OsStr;
use std::fs::Metadata;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::{Mutex, PoisonError};
use std::{fmt, io};

use borsh::{BorshDeserialize, BorshSerialize};
use foldhash::HashMap;

use crate::stamp::fresh_metadata;
use crate::{Digest, Stamp};

/// A condition on a path. A cached result is valid only while the condition is true.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, BorshSerialize, BorshDeserialize)]
pub struct Dependency {
    pub(crate) path: Vec<u8>,
    pub(crate) condition: Condition,
}

/// The order of the variants is part of the store's format. An optional `stamp` is a fast path: if
/// it still matches, the full check is skipped.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, BorshSerialize, BorshDeserialize)]
pub(crate) enum Condition {
    Content {
        digest: Digest,
        stamp: Option<Stamp>,
    },
    /// The directory has none of these entries.
    Missing {
        names: Vec<Vec<u8>>,
        stamp: Option<Stamp>,
    },
    Type(FileType),
    /// The path has this stamp. `None` means that it does not exist.
    Unchanged(Option<Stamp>),
    Inode(u64, u64),
    /// The path is spelled like this after its placeholders are expanded.
    Spelling(Vec<u8>),
    /// Whether another path with equal content is the same file. `#pragma once` depends on that.
    SameFile {
        other: Vec<u8>,
        is_same: bool,
    },
}

#[derive(
    Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, BorshSerialize, BorshDeserialize,
)]
pub(crate) enum FileType {
    Absent,
    File,
    Directory,
    Special,
}

impl FileType {
    pub(crate) fn of(found: Option<&Metadata>) -> Self {
        match found {
            None => Self::Absent,
            Some(found) if found.is_file() => Self::File,
            Some(found) if found.is_dir() => Self::Directory,
            Some(_) => Self::Special,
        }
    }
}

impl Dependency {
    pub(crate) fn new(path: &Path, condition: Condition) -> Self {
        Self { path: path.as_os_str().as_bytes().into(), condition }
    }

    /// A dependency on the file at `path` having content with this digest.
    pub fn holds(path: &Path, digest: Digest) -> Self {
        Self::new(path, Condition::Content { digest, stamp: None })
    }

    pub(crate) fn path(&self) -> &Path {
        Path::new(OsStr::from_bytes(&self.path))
    }

    /// Applies `rename` to each path in the dependency.
    pub(crate) fn map_paths(mut self, rename: impl Fn(&[u8]) -> Vec<u8>) -> Self {
        self.path = rename(&self.path);
        if let Condition::SameFile { other, .. } = &mut self.condition {
            *other = rename(other);
        }
        self
    }

    /// Checks the condition. The error says what has changed.
    pub(crate) fn check(&self, files: &FileStates) -> Result<(), String> {
        let path = self.path();
        let (file_type, now) = files.status(path);
        let holds = match &self.condition {
            Condition::Content { digest, stamp } => {
                file_type == FileType::File
                    && (*stamp == now || files.digest(path) == Some(*digest))
            }
            Condition::Missing { .. } if file_type == FileType::File => false,
            Condition::Missing { stamp, .. } if *stamp == now || now.is_none() => true,
            Condition::Missing { names, .. } => {
                let mut paths = names.iter().map(|name| path.join(OsStr::from_bytes(name)));
                return match paths.find(|path| files.status(path).0 != FileType::Absent) {
                    Some(path) => Err(format!("'{}' appeared", display_path(&path))),
                    None => Ok(()),
                };
            }
            Condition::Spelling(spelling) if *spelling == self.path => true,
            Condition::Spelling(spelling) => {
                let other = Path::new(OsStr::from_bytes(spelling)).display();
                return Err(format!("the result has the name '{other}' in it"));
            }
            Condition::Type(was) => *was == file_type,
            Condition::Unchanged(stamp) => *stamp == now,
            Condition::Inode(device, inode) => {
                now.is_some_and(|now| now.identity() == (*device, *inode))
            }
            Condition::SameFile { other, is_same } => {
                let both = now.zip(files.status(Path::new(OsStr::from_bytes(other))).1);
                both.is_some_and(|(one, other)| (one.identity() == other.identity()) == *is_same)
            }
        };
        let verb = match &self.condition {
            _ if holds => return Ok(()),
            _ if file_type == FileType::Absent => "is gone",
            Condition::Type(FileType::Absent) | Condition::Unchanged(None) => "appeared",
            Condition::Inode(..) | Condition::SameFile { .. } => "has another inode",
            _ => "changed",
        };
        Err(format!("'{}' {verb}", display_path(path)))
    }
}

/// For the log: the type of condition and its paths.
impl fmt::Display for Dependency {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let label = match &self.condition {
            Condition::Content { .. } => "content",
            Condition::Missing { names, .. } => {
                let paths = names.iter().map(|name| self.path().join(OsStr::from_bytes(name)));
                return write!(f, "absence of {:?}", Vec::from_iter(paths));
            }
            Condition::Type(_) => "kind",
            Condition::Unchanged(_) => "stamp",
            Condition::Inode(..) | Condition::SameFile { .. } => "inode",
            Condition::Spelling(_) => "name",
        };
        write!(f, "{label} of {:?}", [self.path()])
    }
}

/// The reason why a result cannot be cached.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct Uncacheable(pub String);

impl Uncacheable {
    /// Says what is wrong with a file.
    pub fn about(path: &Path, matter: &str) -> Self {
        Self(format!("'{}' {matter}", display_path(path)))
    }

    /// Says that a file cannot be read. Pass it to `map_err`.
    pub fn unreadable(path: &Path) -> impl FnOnce(io::Error) -> Self {
        move |_| Self::about(path, "cannot be read")
    }
}

fn display_path(path: &Path) -> std::path::Display<'_> {
    path.strip_prefix(".").unwrap_or(path).display()
}

/// Remembers each path's state, because the jobs of one command read mostly the same files.
#[derive(Debug, Default)]
pub(crate) struct FileStates {
    statuses: Memo<(FileType, Option<Stamp>)>,
    digests: Memo<Option<Digest>>,
}

impl FileStates {
    pub(crate) fn status(&self, path: &Path) -> (FileType, Option<Stamp>) {
        memoized(&self.statuses, path, || {
            let found = fresh_metadata(path).ok();
            (FileType::of(found.as_ref()), found.as_ref().map(Stamp::new))
        })
    }

    fn digest(&self, path: &Path) -> Option<Digest> {
        memoized(&self.digests, path, || crate::digest_of_file(path).ok())
    }
}

type Memo<T> = Mutex<HashMap<Box<[u8]>, T>>;

fn memoized<T: Copy>(memo: &Memo<T>, path: &Path, find: impl FnOnce() -> T) -> T {
    let path = path.as_os_str().as_bytes();
    let mut known = memo.lock().unwrap_or_else(PoisonError::into_inner);
    known.get(path).copied().unwrap_or_else(|| *known.entry(path.into()).or_insert(find()))
}
