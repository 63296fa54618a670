//! Keeps the store's statistics and total size, and trims it to its limit.
//!
//! Each command updates one small file, the ledger, so the store is scanned only when it is full.

use std::fs::{self, File};
use std::io::{self, Read};
use std::ops::AddAssign;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;
use std::sync::atomic::Ordering;
use std::time::{Duration, SystemTime};

use borsh::{BorshDeserialize, BorshSerialize};
use walkdir::WalkDir;

use crate::costs::COSTS;
use crate::handovers::HANDOVERS;
use crate::store::{FORMAT, TEMPORARIES};
use crate::{Digest, Store};

/// A temporary file of this age was left by a process that was killed.
const ABANDONED: Duration = Duration::from_secs(3600);

/// A cost of this age is of a build that is over.
const OUTDATED: Duration = Duration::from_secs(30 * 24 * 3600);

/// Counts of hits and misses.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, BorshSerialize, BorshDeserialize)]
pub struct Statistics {
    /// Jobs whose result came from the cache.
    pub hits: u64,
    /// Hits that came from the server.
    pub remote_hits: u64,
    /// Jobs that had to run.
    pub misses: u64,
    /// The total time that the hits took when they first ran.
    pub milliseconds_saved: u64,
}

impl AddAssign for Statistics {
    fn add_assign(&mut self, more: Self) {
        self.hits += more.hits;
        self.remote_hits += more.remote_hits;
        self.misses += more.misses;
        self.milliseconds_saved = self.milliseconds_saved.saturating_add(more.milliseconds_saved);
    }
}

#[derive(Default, BorshSerialize, BorshDeserialize)]
struct Ledger {
    statistics: Statistics,
    /// An upper bound: a replaced entry counts twice until the next scan.
    bytes: u64,
}

/// The state of a store.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Usage {
    /// The version of its format.
    pub format: u32,
    /// How many files it holds.
    pub entries: usize,
    /// Their size.
    pub bytes: u64,
    /// The statistics since the store was last cleared.
    pub tally: Statistics,
}

impl Store {
    /// Adds a command's statistics and bytes to the ledger, and trims the store if it is full.
    pub(crate) fn update_ledger(&self, statistics: Statistics) -> io::Result<()> {
        let added = self.added.swap(0, Ordering::Relaxed);
        let is_full = self.edit_ledger(|ledger| {
            ledger.statistics += statistics;
            ledger.bytes += added;
            ledger.bytes > self.limit
        })?;
        if is_full && let Some(_alone) = self.lock(&crate::digest(b"trim"))? {
            // Trim to 80%, so that the next scan is a long way off.
            self.trim(self.limit / 10 * 8)?;
        }
        Ok(())
    }

    /// Removes the entries that were used longest ago, until at most `bytes` are left.
    pub fn trim(&self, bytes: u64) -> io::Result<()> {
        let counted = self.edit_ledger(|ledger| ledger.bytes)?;
        // Scan twice, to avoid holding every path in memory.
        let mut ages: Vec<_> = self.entries().map(|(used, size, _)| (used, size)).collect();
        ages.sort_unstable_by(|a, b| b.cmp(a));
        let mut room = Some(bytes);
        let newest_to_go = ages.iter().find(|(_, size)| {
            room = room.and_then(|room| room.checked_sub(*size));
            room.is_none()
        });
        let mut left = 0;
        for (used, size, path) in self.entries() {
            match newest_to_go.filter(|&&newest| (used, size) <= newest) {
                Some(_) => remove(path)?,
                None => left += size,
            }
        }
        for (directory, limit) in [(TEMPORARIES, ABANDONED), (COSTS, OUTDATED)] {
            for (used, _, path) in files(self.root.join(directory)) {
                if used.elapsed().is_ok_and(|age| age > limit) {
                    remove(path)?;
                }
            }
        }
        self.edit_ledger(|ledger| ledger.bytes = left + ledger.bytes.saturating_sub(counted))
    }

    /// Removes every entry, and zeroes the statistics.
    pub fn clear(&self) -> io::Result<()> {
        self.trim(0)?;
        remove(self.root.join(HANDOVERS))?;
        files(self.root.join(COSTS)).try_for_each(|(_, _, path)| remove(path))?;
        self.edit_ledger(|ledger| ledger.statistics = Statistics::default())
    }

    /// Scans the store for its size, and reads its statistics.
    pub fn usage(&self) -> Usage {
        let (entries, bytes) =
            self.entries().fold((0, 0), |(count, sum), (_, size, _)| (count + 1, sum + size));
        let ledger = File::open(self.root.join("ledger")).ok().and_then(|file| read(&file));
        Usage { format: FORMAT, entries, bytes, tally: ledger.unwrap_or_default().statistics }
    }

    fn entries(&self) -> impl Iterator<Item = (SystemTime, u64, PathBuf)> {
        (0..=u8::MAX).flat_map(|shard| files(self.root.join(format!("{shard:02x}"))))
    }

    fn edit_ledger<T>(&self, edit: impl FnOnce(&mut Ledger) -> T) -> io::Result<T> {
        let file = self.open_locked("ledger")?;
        let recount = || Ledger { bytes: self.usage().bytes, ..Ledger::default() };
        let mut ledger = read(&file).unwrap_or_else(recount);
        let result = edit(&mut ledger);
        let bytes = borsh::to_vec(&ledger)?;
        file.write_all_at(&[&crate::digest(&bytes), &bytes[..]].concat(), 0)?;
        Ok(result)
    }
}

/// The file holds a checksum and then the ledger.
fn read(mut file: &File) -> Option<Ledger> {
    let (mut sum, mut ledger) = (Digest::default(), [0; size_of::<Ledger>()]);
    file.read_exact(&mut sum).and_then(|()| file.read_exact(&mut ledger)).ok()?;
    borsh::from_slice(&ledger).ok().filter(|_| crate::digest(&ledger) == sum)
}

/// Each file's time of last use, size and path. Skips files that another process has just removed.
fn files(directory: PathBuf) -> impl Iterator<Item = (SystemTime, u64, PathBuf)> {
    WalkDir::new(directory).into_iter().flatten().filter_map(|entry| {
        let file = entry.metadata().ok().filter(fs::Metadata::is_file)?;
        Some((file.modified().ok()?, file.len(), entry.into_path()))
    })
}

fn remove(path: PathBuf) -> io::Result<()> {
    match fs::remove_file(path) {
        Err(cause) if cause.kind() == io::ErrorKind::NotFound => Ok(()),
        removed => removed,
    }
}
