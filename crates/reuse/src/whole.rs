//! The result of all of a command's jobs at once.
//!
//! When every job hits, most of the time goes into temporaries and into checking the same headers
//! for each target. This entry has only the final files, with the dependencies of all jobs.

use std::env;
use std::ffi::OsString;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use borsh::{BorshDeserialize, BorshSerialize};
use cache::{Entry, Key, PathMap, Stamp, Statistics};

use crate::cached_job::Shared;
use crate::locking::lock;
use crate::lookup::JobDeps;
use toolchain::arguments::{bytes_of, contains};

/// A plan that is to be recalled or recorded whole.
pub struct Whole<'a> {
    shared: &'a Shared,
    key: Key,
}

/// A whole plan's result, still to be written.
pub struct Recalled<'a> {
    shared: &'a Shared,
    entry: Entry<Note>,
}

#[derive(BorshSerialize, BorshDeserialize)]
struct Note {
    messages: Vec<u8>,
    /// As if every job had hit.
    stats: Statistics,
}

/// Adds a job's dependencies. `None` means that the plan cannot be cached as a whole.
pub(crate) fn gather(shared: &Shared, job_deps: Option<JobDeps>) {
    let mut gathered = lock(&shared.gathered);
    *gathered = gathered.take().zip(job_deps).map(|((mut deps, mut stats), job_deps)| {
        deps.extend(job_deps.deps);
        stats += Statistics {
            hits: 1,
            milliseconds_saved: job_deps.milliseconds,
            ..Statistics::default()
        };
        (deps, stats)
    });
}

impl<'a> Whole<'a> {
    pub(crate) fn new(
        shared: &'a Shared,
        sources: &[&Path],
        jobs: &[Vec<OsString>],
    ) -> Option<Self> {
        let Shared { scratch, dir, mode, .. } = shared;
        let ourselves = borsh::to_vec(&Stamp::of(&env::current_exe().ok()?)?).ok()?;
        let key = Key::new("plan").with("the kind of build", mode.name());
        let mut key = shared.with_settings(key).with("the driver", ourselves);
        for name in ["PATH", "LD_LIBRARY_PATH"] {
            key = key.with(name, env::var_os(name).unwrap_or_default().as_bytes());
        }
        for source in sources {
            // Reading a pipe would take the source away.
            let digest = source.is_file().then(|| cache::digest_of_file(source))?;
            key = key.with("a source", digest.ok()?);
        }
        let path_map = PathMap::default().with("scratch", scratch);
        let key = jobs.iter().fold(key.with("the directory", bytes_of(dir)), |key, args| {
            key.with("a job", "").with_arguments(args.iter().map(|it| path_map.hide(it.as_bytes())))
        });
        Some(Self { shared, key })
    }

    /// Its result, if nothing has changed.
    pub fn recall(&self) -> Option<Recalled<'a>> {
        let entry = self.shared.cache.local().lookup(&self.key)?;
        Some(Recalled { shared: self.shared, entry })
    }

    /// Call this before its jobs run.
    pub fn begin(&self) {
        *lock(&self.shared.gathered) = Some(Default::default());
    }

    /// Keeps what the jobs have printed and written.
    pub fn record(&self, messages: Vec<u8>, outputs: &[PathBuf]) {
        if let Some((mut deps, stats)) = lock(&self.shared.gathered).take() {
            // Their temporaries would have other names next time.
            if contains(&messages, bytes_of(&self.shared.scratch)) {
                return;
            }
            let (view, note) = (self.shared.cache.local(), Note { messages, stats });
            deps.sort_unstable();
            deps.dedup();
            view.store(&self.key, deps, &note, outputs).ok();
        }
    }
}

impl Recalled<'_> {
    /// What the jobs printed.
    pub fn messages(&self) -> &[u8] {
        &self.entry.note.messages
    }

    /// Writes the outputs.
    pub fn restore(self, outputs: &[&Path]) -> std::io::Result<()> {
        let Note { stats, .. } = self.entry.restore(outputs)?;
        *lock(&self.shared.stats) += stats;
        Ok(())
    }
}
