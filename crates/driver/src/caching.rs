//! Puts the cache between the executor and its jobs, and answers `--offload-explain`.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Result;
use cache::{Cache, Settings};
use exec::{Executor, Plan, Work};
use options::{Goal, Opt, Request};
use reuse::Reuse;
use toolchain::{ConfigProbe, Environment, Task};

use crate::replay::Replay;
use crate::{console, settings};

pub(crate) struct Caching {
    /// Or why there is none.
    reuse: Result<Arc<Reuse>, String>,
    explains: bool,
    /// Whether the command is one plan, of which nobody wants to see the jobs.
    is_opaque: bool,
}

impl Caching {
    pub(crate) fn start(
        request: &Request,
        environment: &Environment,
        executor: &mut Executor,
    ) -> Result<Self> {
        let (cache, explains) = (open(request)?, settings::explains(request)?);
        let is_incremental = settings::is_incremental(request)?;
        let (scratch, base) = (executor.scratch(), environment.base_folder());
        let reuse = cache.map(|cache| {
            Arc::new(Reuse::new(cache, scratch, base, explains).incremental(is_incremental))
        });
        if let Ok(reuse) = &reuse {
            executor.use_shortcut(reuse.clone());
        }
        let shows_jobs = request.has(Opt::Verbose) || request.has(Opt::TraceFile);
        Ok(Self { reuse, explains, is_opaque: request.goal != Goal::Link && !shows_jobs })
    }

    /// The way to recall or keep all of `plan` at once.
    pub(crate) fn replay(&self, executor: &Executor, plan: &Plan<Task>) -> Option<Replay<'_>> {
        Replay::new(self.reuse.as_ref().ok().filter(|_| self.is_opaque)?, executor, plan)
    }

    pub(crate) fn finish(&self) {
        self.reuse.iter().filter_map(|reuse| reuse.finish()).for_each(console::warning);
    }

    /// Says how the command with these words has fared.
    pub(crate) fn explain(&self, label: &str, words: &[OsString]) {
        let Some(program) = words.first().filter(|_| self.explains) else { return };
        let verdict = match &self.reuse {
            Ok(reuse) => reuse.verdict(words),
            Err(reason) => Some(format!("not cached, {reason}")),
        };
        if let Some(verdict) = verdict {
            say(label, program.as_ref(), &verdict);
        }
    }

    /// Says that every command of a plan has hit.
    pub(crate) fn explain_replay(&self, plan: &Plan<Task>) {
        for job in plan.jobs().iter().filter(|_| self.explains) {
            if let Work::Command(command) = &job.work {
                say(&job.label, &command.program, "hit");
            }
        }
    }
}

fn say(label: &str, program: &Path, verdict: &str) {
    let tool = program.file_name().unwrap_or_default().display();
    console::note(format_args!("{label} ({tool}): {verdict}"));
}

/// Clang's configuration files, which are needed before there is a request to plan.
pub(crate) fn config_files(probe: &ConfigProbe, outline: &Request) -> Vec<PathBuf> {
    let printed = match (&probe.folders, open(outline)) {
        (Some(folders), Ok(Ok(cache))) => {
            reuse::probe(&cache, &probe.words, folders, || probe.run())
        }
        _ => probe.run(),
    };
    ConfigProbe::files(&printed.unwrap_or_default())
}

/// Counts a command that goes to clang whole. A count that cannot be written stops no build.
pub(crate) fn count_handover(reason: &str, outline: &Request) -> Result<()> {
    if let Ok(cache) = open(outline)?
        && let Err(error) = cache.store().count_handover(reason)
    {
        tracing::debug!(%error, "cannot count the hand-over");
    }
    Ok(())
}

/// The cache or why there is none. Only a setting that makes no sense is an error.
fn open(request: &Request) -> Result<Result<Cache, String>> {
    // A dry run shows what clang says now, and leaves nothing behind.
    let is_enabled = request.switch(Opt::Cache).map_or_else(Settings::is_enabled, Ok)?;
    if !is_enabled || request.report.is_some() {
        return Ok(Err("the cache is off".into()));
    }
    let Some(settings) = Settings::from_env()? else {
        return Ok(Err("there is no home folder, and OFFLOAD_CACHE_DIR is not set".into()));
    };
    let folder = settings.folder.display();
    Ok(Cache::open(&settings).map_err(|cause| format!("'{folder}' cannot be used: {cause}")))
}
