//! Answers the jobs of a build from the cache, or does less than all of their work.
//!
//! The `cache` crate keeps results under what they depend on. This one knows what that is for each
//! tool, and which jobs an incremental build can take apart. Whenever it is unsure, the job runs as
//! it is.

mod assembly;
mod cached_job;
mod compat;
mod compile;
mod contents;
mod lookup;
mod portable;
mod program;
mod query;
mod replay;
mod scan;
mod step;
mod whole;

use std::path::{Path, PathBuf};
use std::process::Output;
use std::sync::{Mutex, MutexGuard, PoisonError};

use cache::{Cache, Statistics};
use exec::{Failure, Outcome, Paths, Runner};
use job::{Job, Local};

use cached_job::{Context, Resolved, Shared};
#[cfg(feature = "fuzzing")]
#[doc(hidden)]
pub use compile::fuzzing;
use lookup::Lookup;
pub use query::probe;
#[doc(hidden)]
pub use replay::Replay;
use whole::Gathered;
pub use whole::{Recalled, Whole};

/// The cache of one command.
pub struct Reuse {
    shared: Shared,
    tally: Mutex<Statistics>,
    gathered: Mutex<Gathered>,
    /// Whether anyone wants to know why a job has missed.
    explains: bool,
    verdicts: compat::Verdicts,
}

impl Reuse {
    /// `scratch` is the folder of the jobs' temporaries. Paths below `base` count without it.
    pub fn new(cache: Cache, scratch: &Path, base: Option<PathBuf>, explains: bool) -> Self {
        let (shared, tally) = (Shared::new(cache, scratch, base), Mutex::default());
        Self { shared, tally, gathered: Mutex::default(), explains, verdicts: Mutex::default() }
    }

    /// Lets compiles be taken apart and use preambles, so that their bytes may differ from clang's.
    #[doc(hidden)]
    #[must_use]
    pub fn incremental(mut self, is_incremental: bool) -> Self {
        self.shared.is_incremental = is_incremental;
        self
    }

    /// Finishes sending, counts, and trims. Returns a warning about the server, if it has failed.
    pub fn finish(&self) -> Option<String> {
        self.shared.cache.finish(std::mem::take(&mut lock(&self.tally)))
    }

    fn restore(&self, lookup: &Lookup<'_>) -> Option<Outcome> {
        let (output, tally, basis) = lookup.replay()?;
        self.gather(basis);
        *lock(&self.tally) += tally;
        let explanation = if tally.remote_hits > 0 { "hit, shared" } else { "hit" };
        Some(Outcome { output, explanation: Some(explanation.into()) })
    }

    /// Runs the job and stores its result. Without an output, the job must still be run as it is.
    fn perform(
        &self,
        call: &Resolved<'_>,
        context: &Context<'_>,
    ) -> (Option<Output>, Option<String>) {
        // The key has the source in it, so tracking starts first.
        let watch = self.shared.cache.track_dependencies();
        let lookup = match Lookup::new(&self.shared, call) {
            Ok(lookup) => lookup,
            Err(reason) => {
                self.gather(None);
                return (None, Some(format!("not cached, {reason}")));
            }
        };
        // Another build may have done it while this one waited for a slot.
        if let Some(Outcome { output, explanation }) = self.restore(&lookup) {
            return (Some(output), explanation);
        }
        lock(&self.tally).misses += 1;
        let reason = if self.explains { lookup.explain_miss() } else { String::new() };
        let mut run = lookup.run(watch, context);
        self.gather(run.as_mut().and_then(|(_, _, basis)| basis.take()));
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
        // The compilation that hands a subjob out keeps what is worth keeping of it.
        let call = Resolved::new(job, context.paths).filter(|_| !job.role.is_subjob());
        let (output, explanation) =
            call.map(|call| self.perform(&call, context)).unwrap_or_default();
        let output = output.map_or_else(|| Local.run(job, context).map(|it| it.output), Ok)?;
        Ok(Outcome { output, explanation })
    }
}

fn lock<T>(shared: &Mutex<T>) -> MutexGuard<'_, T> {
    shared.lock().unwrap_or_else(PoisonError::into_inner)
}
