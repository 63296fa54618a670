//! Telling that a file is unchanged without reading it.

use std::fs::{File, Metadata};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use borsh::{BorshDeserialize, BorshSerialize};
use rustix::time::{ClockId, clock_gettime};

const SECOND: i128 = 1_000_000_000;

/// FAT counts in steps of two seconds, and no file system in longer ones.
const COARSEST_TICK: i128 = 2 * SECOND;

/// The state of what `path` leads to. NFS may answer `stat` from its cache, but asks the server when
/// a file is opened. Opening a pipe or a device could have an effect.
pub(crate) fn fresh_metadata(path: &Path) -> io::Result<Metadata> {
    let cached = path.metadata()?;
    if !cached.is_file() && !cached.is_dir() {
        return Ok(cached);
    }
    match File::open(path) {
        Err(cause) if cause.kind() == io::ErrorKind::PermissionDenied => Ok(cached),
        opened => opened?.metadata(),
    }
}

/// What the file system says about a file. Any change to the file changes it, unless that falls in
/// the same tick of the clock as the change before.
#[derive(
    Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, BorshSerialize, BorshDeserialize,
)]
pub struct Stamp {
    device: u64,
    inode: u64,
    size: u64,
    modified: i128,
    /// Unlike `modified`, no program can set it back.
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

    /// The stamp of what `path` leads to.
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

    pub(crate) fn is_before(&self, moment: Moment) -> bool {
        let tick = if self.changed % SECOND == 0 { COARSEST_TICK } else { 0 };
        self.changed + tick < moment.0
    }

    /// Itself, if it was old enough at `moment` that every later change will show in it.
    pub(crate) fn settled(self, moment: Moment) -> Option<Self> {
        (self.changed + COARSEST_TICK < moment.0).then_some(self)
    }
}

/// A time that can be compared with stamps.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Moment(i128);

impl Moment {
    /// No earlier than the stamp of any change so far.
    pub(crate) fn after_past_changes() -> Self {
        Self::by(ClockId::Realtime)
    }

    /// No later than the stamp of any change to come. The kernel stamps files by a clock that lags.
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
