//! File stamps, which show that a file is unchanged without reading it.

use std::fs::{File, Metadata};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use borsh::{BorshDeserialize, BorshSerialize};
use rustix::time::{ClockId, clock_gettime};

const SECOND: i128 = 1_000_000_000;

/// FAT counts in steps of two seconds, and no file system in longer ones.
const COARSEST_TICK: i128 = 2 * SECOND;

/// Like `stat`, but opens the file, because NFS may answer `stat` from a stale cache. Pipes and
/// devices are not opened, since that could have side effects.
pub(crate) fn fresh_metadata(path: &Path) -> io::Result<Metadata> {
    refreshed(path, path.metadata()?)
}

/// The same, after a `stat` that has given `cached`.
pub(crate) fn refreshed(path: &Path, cached: Metadata) -> io::Result<Metadata> {
    if !cached.is_file() && !cached.is_dir() {
        return Ok(cached);
    }
    match File::open(path) {
        Err(cause) if cause.kind() == io::ErrorKind::PermissionDenied => Ok(cached),
        opened => opened?.metadata(),
    }
}

/// A file's inode, size and times. Every change to the file changes its stamp, unless it happens in
/// the same clock tick as the previous change.
#[derive(
    Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, BorshSerialize, BorshDeserialize,
)]
pub struct Stamp {
    device: u64,
    inode: u64,
    size: u64,
    modified: i128,
    /// The ctime. Unlike `modified`, no program can set it back.
    changed: i128,
}

impl Stamp {
    pub(crate) fn new(file: &Metadata) -> Self {
        Self {
            device: file.dev(),
            inode: file.ino(),
            size: file.size(),
            modified: nanoseconds(file.mtime(), file.mtime_nsec()),
            changed: nanoseconds(file.ctime(), file.ctime_nsec()),
        }
    }

    /// The stamp of the file at `path`, following symbolic links.
    pub fn of(path: &Path) -> Option<Self> {
        fresh_metadata(path).ok().as_ref().map(Self::new)
    }

    /// The file's size in bytes.
    pub fn size(&self) -> u64 {
        self.size
    }

    /// Its device and inode.
    pub fn identity(&self) -> (u64, u64) {
        (self.device, self.inode)
    }

    /// All of it, for a key.
    #[doc(hidden)]
    pub fn to_bytes(&self) -> Vec<u8> {
        borsh::to_vec(self).unwrap_or_default()
    }

    /// Whether the file is so old that any change from now on will alter its stamp.
    #[doc(hidden)]
    pub fn is_settled(&self) -> bool {
        self.if_reliable(FileTime::before_future_changes()).is_some()
    }

    pub(crate) fn is_before(&self, time: FileTime) -> bool {
        let tick = if self.changed % SECOND == 0 { COARSEST_TICK } else { 0 };
        self.changed + tick < time.0
    }

    /// The stamp, if it was so old at `time` that any later change will alter it.
    pub(crate) fn if_reliable(self, time: FileTime) -> Option<Self> {
        (self.changed + COARSEST_TICK < time.0).then_some(self)
    }
}

/// A time that can be compared with stamps.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct FileTime(i128);

impl FileTime {
    /// The current time, no earlier than the stamp of any past change.
    pub(crate) fn after_past_changes() -> Self {
        Self::by(ClockId::Realtime)
    }

    /// The current time by the coarse clock that stamps files, so no future change is stamped
    /// earlier.
    pub(crate) fn before_future_changes() -> Self {
        Self::by(ClockId::RealtimeCoarse)
    }

    fn by(clock: ClockId) -> Self {
        let time = clock_gettime(clock);
        Self(nanoseconds(time.tv_sec, time.tv_nsec))
    }
}

fn nanoseconds(seconds: i64, nanoseconds: i64) -> i128 {
    i128::from(seconds) * SECOND + i128::from(nanoseconds)
}
