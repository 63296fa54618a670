//! Restores the results of a build's jobs from the cache, or reuses parts of earlier work.
//!
//! The `cache` crate stores results with their dependencies. This crate knows what each tool
//! depends on, and which jobs an incremental build can split. When in doubt, the job runs uncached.

mod accesses;
mod assembly;
mod cached_job;
mod compat;
mod compile;
mod contents;
mod locking;
mod lookup;
mod portable;
mod program;
mod query;
mod replay;
mod scan;
mod step;
mod whole;

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Output;

use cache::Cache;
use exec::{Failure, Outcome, Paths, Runner};
use job::{Job, Local};

use cached_job::{Context, Resolved, Shared};
#[cfg(feature = "fuzzing")]
#[doc(hidden)]
pub use compile::fuzzing;
use locking::lock;
use lookup::Lookup;
pub use query::probe;
#[doc(hidden)]
pub use replay::Replay;
use whole::gather;
pub use whole::{Recalled, Whole};

/// The cache of one command.
pub struct Reuse {
    shared: Shared,
    /// Whether anyone wants to know why a job has missed.
    explains: bool,
    verdicts: compat::Verdicts,
}

impl Reuse {
    /// `scratch` holds the jobs' temporaries. Paths below `base` are keyed relative to it.
    pub fn new(cache: Cache, scratch: &Path, base: Option<PathBuf>, explains: bool) -> Self {
        Self { shared: Shared::new(cache, scratch, base), explains, verdicts: Default::default() }
    }

    /// Lets compiles be taken apart and use preambles, so that their bytes may differ from clang's.
    #[doc(hidden)]
    #[must_use]
    pub fn incremental(mut self, is_incremental: bool) -> Self {
        self.shared.is_incremental = is_incremental;
        self
    }

    /// Lets results be stored where the kernel does not report what a tool looks up.
    #[doc(hidden)]
    #[must_use]
    pub fn trusting_scan(mut self, trusts_scan: bool) -> Self {
        self.shared.trusts_scan = trusts_scan;
        self
    }

    /// The entry for a plan that runs `jobs`, each given as its arguments, on `sources`.
    pub fn whole(&self, sources: &[&Path], jobs: Vec<Vec<OsString>>) -> Option<Whole<'_>> {
        Whole::new(&self.shared, sources, &jobs)
    }

    /// Finishes uploads, saves statistics and trims. Returns a warning if the server has failed.
    pub fn finish(&self) -> Option<String> {
        self.shared.cache.finish(std::mem::take(&mut lock(&self.shared.stats)))
    }

    fn restore(&self, lookup: &Lookup<'_>) -> Option<Outcome> {
        let (output, stats, job_deps) = lookup.replay()?;
        gather(&self.shared, job_deps);
        *lock(&self.shared.stats) += stats;
        let explanation = if stats.remote_hits > 0 { "hit, shared" } else { "hit" };
        Some(Outcome { explanation: Some(explanation.into()), ..output.into() })
    }

    /// Runs the job and stores its result. Without an output, the job must still be run as it is.
    fn perform(
        &self,
        resolved: &Resolved<'_>,
        context: &Context<'_>,
    ) -> (Option<Output>, Option<String>) {
        // The key has the source in it, so tracking starts first.
        let tracker = self.shared.cache.track_dependencies();
        let lookup = match Lookup::new(&self.shared, resolved) {
            Ok(lookup) => lookup,
            Err(reason) => {
                gather(&self.shared, None);
                return (None, Some(format!("not cached, {reason}")));
            }
        };
        // Another build may have done it while this one waited for a slot.
        if let Some(Outcome { output, explanation, .. }) = self.restore(&lookup) {
            return (Some(output), explanation);
        }
        lock(&self.shared.stats).misses += 1;
        let reason = if self.explains { lookup.explain_miss() } else { String::new() };
        let mut run = lookup.run(tracker, context);
        gather(&self.shared, run.as_mut().and_then(|(_, _, job_deps)| job_deps.take()));
        let explained = |remarks| [vec![format!("miss, {reason}")], remarks].concat().join("; ");
        run.map(|(output, remarks, _)| (output, explained(remarks))).unzip()
    }
}

impl Runner<Job> for Reuse {
    fn looks_up_remotely(&self, job: &Job) -> bool {
        job.command().is_some() && self.shared.cache.has_server()
    }

    fn look_up(&self, job: &Job, paths: &Paths) -> Option<Outcome> {
        self.restore(&Lookup::new(&self.shared, &Resolved::new(job, paths)?).ok()?)
    }

    fn run(&self, job: &Job, context: &Context<'_>) -> Result<Outcome, Failure> {
        let (output, explanation) = match Resolved::new(job, context.paths) {
            // A subjob is not cached here: its parent compile stores whatever is worth keeping.
            Some(subjob) if job.role.is_subjob() => {
                return subjob.run_watched(&subjob.args, context);
            }
            Some(resolved) => self.perform(&resolved, context),
            None => (None, None),
        };
        let output = output.map_or_else(|| Local.run(job, context).map(|it| it.output), Ok)?;
        Ok(Outcome { explanation, ..output.into() })
    }
}
