//! Statements about files, and whether they still hold.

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

/// Something about a path that a result depends on.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, BorshSerialize, BorshDeserialize)]
pub struct Fact {
    pub(crate) path: Vec<u8>,
    pub(crate) claim: Claim,
}

/// Where there is a stamp beside another claim, it only spares the work of checking that.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, BorshSerialize, BorshDeserialize)]
pub(crate) enum Claim {
    Holds {
        digest: Digest,
        stamp: Option<Stamp>,
    },
    /// The folder has none of these entries.
    Lacks {
        names: Vec<Vec<u8>>,
        stamp: Option<Stamp>,
    },
    Is(Kind),
    /// It has this stamp, or does not exist.
    Untouched(Option<Stamp>),
    Identity(u64, u64),
    /// Its path, without stand-ins, is this.
    At(Vec<u8>),
    /// Whether another path with the same content is the same file, as `#pragma once` asks.
    Twin {
        other: Vec<u8>,
        is_same: bool,
    },
}

#[derive(
    Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, BorshSerialize, BorshDeserialize,
)]
pub(crate) enum Kind {
    Absent,
    File,
    Folder,
    Special,
}

impl Kind {
    pub(crate) fn of(found: Option<&Metadata>) -> Self {
        match found {
            None => Self::Absent,
            Some(found) if found.is_file() => Self::File,
            Some(found) if found.is_dir() => Self::Folder,
            Some(_) => Self::Special,
        }
    }
}

impl Fact {
    pub(crate) fn new(path: &Path, claim: Claim) -> Self {
        Self { path: path.as_os_str().as_bytes().into(), claim }
    }

    /// That a file has the content with this digest.
    pub fn holds(path: &Path, digest: Digest) -> Self {
        Self::new(path, Claim::Holds { digest, stamp: None })
    }

    pub(crate) fn path(&self) -> &Path {
        Path::new(OsStr::from_bytes(&self.path))
    }

    /// The same about the path that `rename` gives.
    pub(crate) fn renamed(mut self, rename: impl Fn(&[u8]) -> Vec<u8>) -> Self {
        self.path = rename(&self.path);
        if let Claim::Twin { other, .. } = &mut self.claim {
            *other = rename(other);
        }
        self
    }

    /// Fails with what has changed.
    pub(crate) fn check(&self, disk: &Disk) -> Result<(), String> {
        let path = self.path();
        let (kind, now) = disk.status(path);
        let holds = match &self.claim {
            Claim::Holds { digest, stamp } => {
                kind == Kind::File && (*stamp == now || disk.digest(path) == Some(*digest))
            }
            Claim::Lacks { .. } if kind == Kind::File => false,
            Claim::Lacks { stamp, .. } if *stamp == now || now.is_none() => true,
            Claim::Lacks { names, .. } => {
                let mut paths = names.iter().map(|name| path.join(OsStr::from_bytes(name)));
                return match paths.find(|path| disk.status(path).0 != Kind::Absent) {
                    Some(path) => Err(format!("'{}' appeared", shown(&path))),
                    None => Ok(()),
                };
            }
            Claim::At(spelling) if *spelling == self.path => true,
            Claim::At(spelling) => {
                let other = Path::new(OsStr::from_bytes(spelling)).display();
                return Err(format!("the result has the name '{other}' in it"));
            }
            Claim::Is(was) => *was == kind,
            Claim::Untouched(stamp) => *stamp == now,
            Claim::Identity(device, inode) => {
                now.is_some_and(|now| now.identity() == (*device, *inode))
            }
            Claim::Twin { other, is_same } => {
                let both = now.zip(disk.status(Path::new(OsStr::from_bytes(other))).1);
                both.is_some_and(|(one, other)| (one.identity() == other.identity()) == *is_same)
            }
        };
        let verb = match &self.claim {
            _ if holds => return Ok(()),
            _ if kind == Kind::Absent => "is gone",
            Claim::Is(Kind::Absent) | Claim::Untouched(None) => "appeared",
            Claim::Identity(..) | Claim::Twin { .. } => "has another inode",
            _ => "changed",
        };
        Err(format!("'{}' {verb}", shown(path)))
    }
}

/// For the log: a word for the claim, and each path that it is about.
impl fmt::Display for Fact {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let word = match &self.claim {
            Claim::Holds { .. } => "content",
            Claim::Lacks { names, .. } => {
                let paths = names.iter().map(|name| self.path().join(OsStr::from_bytes(name)));
                return write!(f, "absence of {:?}", Vec::from_iter(paths));
            }
            Claim::Is(_) => "kind",
            Claim::Untouched(_) => "stamp",
            Claim::Identity(..) | Claim::Twin { .. } => "inode",
            Claim::At(_) => "name",
        };
        write!(f, "{word} of {:?}", [self.path()])
    }
}

/// Why a result must not be kept.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct Unsure(pub String);

impl Unsure {
    /// Something is the matter with a file.
    pub fn about(path: &Path, matter: &str) -> Self {
        Self(format!("'{}' {matter}", shown(path)))
    }

    /// For `map_err`.
    pub fn unreadable(path: &Path) -> impl FnOnce(io::Error) -> Self {
        move |_| Self::about(path, "cannot be read")
    }
}

fn shown(path: &Path) -> std::path::Display<'_> {
    path.strip_prefix(".").unwrap_or(path).display()
}

/// Looks at each path once, for all the jobs of a command, which read much the same files.
#[derive(Debug, Default)]
pub(crate) struct Disk {
    statuses: Memo<(Kind, Option<Stamp>)>,
    digests: Memo<Option<Digest>>,
}

impl Disk {
    fn status(&self, path: &Path) -> (Kind, Option<Stamp>) {
        memoized(&self.statuses, path, || {
            let found = fresh_metadata(path).ok();
            (Kind::of(found.as_ref()), found.as_ref().map(Stamp::new))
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
