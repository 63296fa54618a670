//! Restores the results of a build's jobs from the cache, or reuses parts of earlier work.
//!
//! The `cache` crate stores results with their dependencies. This crate knows what each tool
//! depends on, and which jobs an incremental build can split. When in doubt, the job runs uncached.

mod accesses;
mod agreement;
mod assembly;
mod cached_job;
mod compat;
mod compile;
mod contents;
mod locking;
mod lookup;
mod mode;
mod portable;
mod program;
mod query;
mod replay;
mod scan;
mod step;
mod symbols;
mod whole;

use std::collections::HashMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock};

use cache::Cache;
use exec::{Failure, Outcome, Paths, Runner};
use job::{Job, Local, ProgramKind, Role};

use agreement::Agreement;
use cached_job::{Context, JobResult, Resolved, Shared};
#[cfg(feature = "fuzzing")]
#[doc(hidden)]
pub use compile::fuzzing;
use locking::lock;
use lookup::Lookup;
#[doc(hidden)]
pub use mode::Mode;
pub use query::probe;
#[doc(hidden)]
pub use replay::Replay;
use whole::gather;
pub use whole::{Recalled, Whole};

/// What a job must be like to read no file that it is not given, here or on a farm.
#[doc(hidden)]
pub mod hermetic {
    pub use crate::assembly::{READS_FILES, reads_files};
    pub use crate::contents::is_self_contained;
    pub use crate::program::{Loaded, loaded};
    pub use crate::scan::reads_times;
    pub use crate::step::admit as admit_step;
}

/// The cache of one command.
pub struct Reuse {
    shared: Shared,
    /// Whether anyone wants to know why a job has missed.
    explains: bool,
    agreement: Agreement,
    doubt: OnceLock<String>,
    /// By command. They serve only the released interface.
    verdicts: Mutex<HashMap<Vec<OsString>, String>>,
}

impl Reuse {
    /// `scratch` holds the jobs' temporaries. Paths below `base` are keyed relative to it.
    pub fn new(cache: Cache, scratch: &Path, base: Option<PathBuf>, explains: bool) -> Self {
        let (agreement, doubt, verdicts) = Default::default();
        Self { shared: Shared::new(cache, scratch, base), explains, agreement, doubt, verdicts }
    }

    #[doc(hidden)]
    #[must_use]
    pub fn in_mode(mut self, mode: Mode) -> Self {
        self.shared.mode = mode;
        self
    }

    /// Why the build has failed, if a preamble may be to blame. An exact build must then decide.
    #[doc(hidden)]
    pub fn doubt(&self) -> Option<&str> {
        self.doubt.get().map(String::as_str)
    }

    /// Lets results be stored where the kernel does not report what a tool looks up.
    #[doc(hidden)]
    #[must_use]
    pub fn trusting_scan(mut self, trusts_scan: bool) -> Self {
        self.shared.trusts_scan = trusts_scan;
        self
    }

    /// Has `farm` run the jobs that miss. It must report their lookups as [`job::Watched`] does.
    #[doc(hidden)]
    #[must_use]
    pub fn with_farm(mut self, farm: Option<Arc<dyn Runner<Job> + Send>>) -> Self {
        self.shared.farm = farm;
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

    fn restore(&self, lookup: &Lookup<'_>) -> Option<JobResult> {
        let (result, stats, job_deps) = lookup.replay()?;
        gather(&self.shared, job_deps);
        *lock(&self.shared.stats) += stats;
        let verdict = if stats.remote_hits > 0 { "hit, shared" } else { "hit" };
        Some(JobResult { remarks: vec![verdict.into()], ..result })
    }

    /// Runs the job and stores its result. After an error, the job must still be run as it is; the
    /// error has the remarks on that.
    fn perform(
        &self,
        resolved: &Resolved<'_>,
        context: &Context<'_>,
    ) -> Result<JobResult, Vec<String>> {
        // The key has the source in it, so tracking starts first.
        let tracker = self.shared.cache.track_dependencies();
        let lookup = Lookup::new(&self.shared, resolved).map_err(|reason| {
            gather(&self.shared, None);
            vec![format!("not cached, {reason}")]
        })?;
        // Another build may have done it while this one waited for a slot.
        if let Some(result) = self.restore(&lookup) {
            return Ok(result);
        }
        lock(&self.shared.stats).misses += 1;
        let reason = if self.explains { lookup.explain_miss() } else { String::new() };
        let (result, job_deps) = lookup.run(tracker, context).unzip();
        gather(&self.shared, job_deps.flatten());
        let mut result = result.ok_or(Vec::new())?;
        result.remarks.insert(0, format!("miss, {reason}"));
        Ok(result)
    }

    /// Fails if a preamble has harmed the result, or may have.
    fn accept(&self, resolved: &Resolved<'_>, result: JobResult) -> Result<Outcome, Failure> {
        let JobResult { output, remarks, symbols, difference, .. } = result;
        if let Some(difference) = difference {
            return Err(Failure::Task(difference.into()));
        }
        let Resolved { job, program, .. } = resolved;
        let is_later_step = job.role == Role::Compile && program.kind != ProgramKind::Cc1;
        let doubt = match output.status.code() {
            _ if self.shared.mode == Mode::Exact => None,
            Some(0) => self.agreement.add(resolved, symbols).err(),
            // A function in a preamble, or assembly that names one in another piece, may fail only here.
            Some(_) if is_later_step && self.agreement.is_inexact(job) => {
                Some(format!("{} failed", job.label))
            }
            _ => None,
        };
        if let Some(doubt) = doubt {
            return Err(Failure::Task(self.doubt.get_or_init(|| doubt).clone().into()));
        }
        Ok(Outcome { explanation: explanation(&remarks), ..output.into() })
    }
}

fn explanation(remarks: &[String]) -> Option<String> {
    (!remarks.is_empty()).then(|| remarks.join("; "))
}

impl Runner<Job> for Reuse {
    fn looks_up_remotely(&self, job: &Job) -> bool {
        job.command().is_some() && self.shared.cache.has_server()
    }

    fn look_up(&self, job: &Job, paths: &Paths) -> Option<Outcome> {
        let resolved = Resolved::new(job, paths)?;
        self.accept(&resolved, self.restore(&Lookup::new(&self.shared, &resolved).ok()?)?).ok()
    }

    fn run(&self, job: &Job, context: &Context<'_>) -> Result<Outcome, Failure> {
        let resolved = Resolved::new(job, context.paths).filter(|_| !job.role.follows_a_check());
        let Some(resolved) = resolved else {
            return Local.run(job, context);
        };
        // A subjob is not cached here: its parent compile stores whatever is worth keeping.
        if job.role.is_subjob() {
            return self.shared.watcher().run(job, context);
        }
        let result = self.perform(&resolved, context).or_else(|mut remarks| {
            let runner = self.shared.farm.as_deref().unwrap_or(&Local);
            let Outcome { output, explanation, .. } = runner.run(job, context)?;
            remarks.extend(explanation);
            Ok::<_, Failure>(JobResult { remarks, ..JobResult::new(output, Ok(())) })
        })?;
        self.accept(&resolved, result)
    }
}
