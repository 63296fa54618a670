//! The digests of files. Each is computed once, and then kept in the cache until its file changes.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};
use std::{io, thread};

use cache::{Key, Stamp, Store, Uncacheable};
use reapi::{Blob, Digest};
use reuse::hermetic;

use crate::traps;

/// No source is larger.
const LARGEST_TEXT: u64 = 8 << 20;

/// How long to wait for another driver that is hashing the same large file.
const PATIENCE: Duration = Duration::from_secs(10);

/// A digest's hash and size, whether the file may have assembly that reads another, which times it
/// reads, and the names in its directives.
type Summary = ([u8; 32], u64, bool, [bool; 2], Vec<Vec<u8>>);

pub(crate) struct Digests {
    store: Option<Arc<Store>>,
    known: Mutex<HashMap<Stamp, Summary>>,
}

pub(crate) struct Hashed {
    pub(crate) blob: Blob,
    pub(crate) may_read_files: bool,
    pub(crate) names_the_clock: bool,
    pub(crate) compares_file_times: bool,
    pub(crate) mentioned: Vec<Vec<u8>>,
    pub(crate) seen: (PathBuf, Stamp),
}

impl Digests {
    pub(crate) fn new(store: Option<Arc<Store>>) -> Self {
        Self { store, known: Mutex::default() }
    }

    pub(crate) fn of(&self, path: &Path) -> Result<Hashed, Uncacheable> {
        let stamp = Stamp::of(path).ok_or_else(|| Uncacheable::about(path, "has vanished"))?;
        let summary = match stamp.is_settled() {
            true => self.recall(path, stamp),
            false => summarize(path, stamp),
        };
        let (hash, size, may_read_files, [names_the_clock, compares_file_times], mentioned) =
            summary.map_err(Uncacheable::unreadable(path))?;
        let blob = Blob::of_file(path, Digest { hash, size });
        Ok(Hashed {
            blob,
            may_read_files,
            names_the_clock,
            compares_file_times,
            mentioned,
            seen: (path.into(), stamp),
        })
    }

    fn recall(&self, path: &Path, stamp: Stamp) -> io::Result<Summary> {
        let mut known = self.known();
        if let Some(summary) = known.get(&stamp) {
            return Ok(summary.clone());
        }
        let summary = match &self.store {
            Some(store) => stored(store, path, stamp)?,
            None => summarize(path, stamp)?,
        };
        known.insert(stamp, summary.clone());
        Ok(summary)
    }

    fn known(&self) -> MutexGuard<'_, HashMap<Stamp, Summary>> {
        self.known.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn stored(store: &Store, path: &Path, stamp: Stamp) -> io::Result<Summary> {
    let (name, since) = (
        Key::new("SHA-256, hazards and names").with("the stamp", stamp.to_bytes()).digest(),
        Instant::now(),
    );
    let _lock = loop {
        let lock = (stamp.size() > LARGEST_TEXT).then(|| store.lock(&name));
        match (store.get(&name), &lock) {
            (Some(summary), _) => return Ok(summary),
            (None, Some(Ok(None))) if since.elapsed() < PATIENCE => {
                thread::sleep(Duration::from_millis(20));
            }
            (None, _) => break lock,
        }
    };
    let summary = summarize(path, stamp)?;
    store.put(&name, &summary).ok();
    Ok(summary)
}

fn summarize(path: &Path, stamp: Stamp) -> io::Result<Summary> {
    let mut start = Vec::new();
    File::open(path)?.take(4).read_to_end(&mut start)?;
    // A program is not held in memory, which a waiting driver would keep.
    let (Digest { hash, size }, may_read_files, times, mentioned) =
        match stamp.size() > LARGEST_TEXT || start == b"\x7fELF" {
            true => (Digest::of_file(path)?, true, [false; 2], Vec::new()),
            false => fs::read(path).map(|text| {
                let (files, times) = (hermetic::reads_files(&text), hermetic::reads_times(&text));
                (Digest::of(&text), files, times, traps::mentioned_in(&text))
            })?,
        };
    match Stamp::of(path) == Some(stamp) {
        true => Ok((hash, size, may_read_files, times, mentioned)),
        false => Err(io::Error::other("it has just changed")),
    }
}
