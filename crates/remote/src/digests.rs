//! The digests of files. Each is computed once, and then kept in the cache until its file changes.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};
use std::{io, thread};

use borsh::{BorshDeserialize, BorshSerialize};
use cache::{Key, Stamp, Store, Uncacheable};
use reapi::{Blob, Digest};
use reuse::hermetic;

/// No source is larger.
const LARGEST_TEXT: u64 = 8 << 20;

/// How long to wait for another driver that is hashing the same large file.
const PATIENCE: Duration = Duration::from_secs(10);

/// What a file has that would mean something else on a worker.
#[derive(Clone, Copy, Default, BorshSerialize, BorshDeserialize)]
pub(crate) struct Hazards {
    pub(crate) may_read_files: bool,
    pub(crate) names_the_clock: bool,
    pub(crate) compares_file_times: bool,
}

#[derive(Clone, Copy, BorshSerialize, BorshDeserialize)]
struct Summary {
    hash: [u8; 32],
    hazards: Hazards,
}

pub(crate) struct Digests {
    store: Option<Arc<Store>>,
    known: Mutex<HashMap<Stamp, Summary>>,
}

pub(crate) struct Hashed {
    pub(crate) blob: Blob,
    pub(crate) hazards: Hazards,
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
        let Summary { hash, hazards } = summary.map_err(Uncacheable::unreadable(path))?;
        let blob = Blob::of_file(path, Digest { hash, size: stamp.size() });
        Ok(Hashed { blob, hazards, seen: (path.into(), stamp) })
    }

    fn recall(&self, path: &Path, stamp: Stamp) -> io::Result<Summary> {
        let mut known = self.known();
        if let Some(summary) = known.get(&stamp) {
            return Ok(*summary);
        }
        let summary = match &self.store {
            Some(store) => stored(store, path, stamp)?,
            None => summarize(path, stamp)?,
        };
        known.insert(stamp, summary);
        Ok(summary)
    }

    fn known(&self) -> MutexGuard<'_, HashMap<Stamp, Summary>> {
        self.known.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn stored(store: &Store, path: &Path, stamp: Stamp) -> io::Result<Summary> {
    let (name, since) = (
        Key::new("SHA-256 and hazards").with("the stamp", stamp.to_bytes()).digest(),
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
    let (Digest { hash, size }, hazards) = match stamp.size() > LARGEST_TEXT || start == b"\x7fELF"
    {
        true => (Digest::of_file(path)?, Hazards { may_read_files: true, ..Hazards::default() }),
        false => fs::read(path).map(|text| (Digest::of(&text), hazards_of(&text)))?,
    };
    match Stamp::of(path) == Some(stamp) && size == stamp.size() {
        true => Ok(Summary { hash, hazards }),
        false => Err(io::Error::other("it has just changed")),
    }
}

fn hazards_of(text: &[u8]) -> Hazards {
    let [names_the_clock, compares_file_times] = hermetic::reads_times(text);
    Hazards { may_read_files: hermetic::reads_files(text), names_the_clock, compares_file_times }
}
