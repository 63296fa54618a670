//! Answers the jobs of a build from the cache, or does less than all of their work.
//!
//! The `cache` crate keeps results under what they depend on. This one knows what that is for each
//! tool, and which jobs an incremental build can take apart. Whenever it is unsure, the job runs as
//! it is.

mod assembly;
mod compile;
mod contents;
mod installation;
mod job;
mod portable;
mod program;
mod question;
mod step;
mod whole;
mod words;

use std::collections::HashMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Output;
use std::sync::{Mutex, MutexGuard, PoisonError};

use cache::{Cache, Tally};
use exec::{Call, Leash, Shortcut};

#[cfg(feature = "fuzzing")]
#[doc(hidden)]
pub use compile::fuzzing;
use job::{Job, Session};
pub use question::probe;
use whole::Gathered;
pub use whole::{Recalled, Whole};

/// The cache of one command.
pub struct Reuse {
    session: Session,
    tally: Mutex<Tally>,
    gathered: Mutex<Gathered>,
    /// What became of each command, if anyone wants to know.
    verdicts: Option<Mutex<HashMap<Vec<OsString>, String>>>,
}

impl Reuse {
    /// `scratch` is the folder of the jobs' temporaries. Paths below `base` count without it.
    pub fn new(cache: Cache, scratch: &Path, base: Option<PathBuf>, explains: bool) -> Self {
        let (session, tally) = (Session::new(cache, scratch, base), Mutex::default());
        Self { session, tally, gathered: Mutex::default(), verdicts: explains.then(Mutex::default) }
    }

    /// Lets compiles be taken apart and use preambles, so that their bytes may differ from clang's.
    #[doc(hidden)]
    #[must_use]
    pub fn incremental(mut self, is_incremental: bool) -> Self {
        self.session.is_incremental = is_incremental;
        self
    }

    /// Finishes sending, counts, and trims. Returns a warning about the server, if it has failed.
    pub fn finish(&self) -> Option<String> {
        self.session.cache.finish(std::mem::take(&mut lock(&self.tally)))
    }

    /// Whether the command with these words hit, and if not, why.
    pub fn verdict(&self, words: &[OsString]) -> Option<String> {
        lock(self.verdicts.as_ref()?).get(words).cloned()
    }

    fn judge(&self, call: &Call, verdict: impl FnOnce() -> String) {
        if let Some(verdicts) = &self.verdicts {
            lock(verdicts).insert(call.words.clone(), verdict());
        }
    }

    fn replay(&self, job: &Job<'_>) -> Option<Output> {
        let (output, tally, basis) = job.replay()?;
        self.gather(basis);
        *lock(&self.tally) += tally;
        self.judge(job.call, || if tally.remote_hits > 0 { "hit, shared" } else { "hit" }.into());
        Some(output)
    }
}

impl Shortcut for Reuse {
    fn is_distant(&self) -> bool {
        self.session.cache.has_server()
    }

    fn recall(&self, call: &Call) -> Option<Output> {
        self.replay(&Job::new(&self.session, call).ok()?)
    }

    fn perform(&self, call: &Call, leash: &Leash<'_>) -> Option<Output> {
        // The key has the source in it, so the watch comes first.
        let watch = self.session.cache.watch();
        let job = Job::new(&self.session, call)
            .inspect_err(|reason| self.judge(call, || format!("not cached, {reason}")))
            .inspect_err(|_| self.gather(None))
            .ok()?;
        // Another build may have done it while this one waited for a slot.
        if let Some(output) = self.replay(&job) {
            return Some(output);
        }
        lock(&self.tally).misses += 1;
        let reason = self.verdicts.as_ref().map(|_| job.explain_miss()).unwrap_or_default();
        let mut run = job.run(watch, leash);
        self.gather(run.as_mut().and_then(|(_, _, basis)| basis.take()));
        let (output, remarks, _) = run?;
        self.judge(call, || [vec![format!("miss, {reason}")], remarks].concat().join("; "));
        Some(output)
    }
}

fn lock<T>(shared: &Mutex<T>) -> MutexGuard<'_, T> {
    shared.lock().unwrap_or_else(PoisonError::into_inner)
}
