//! Runs the toolchain's jobs, through the cache, and passes on what they print.

use std::ffi::OsString;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::Output;

use anyhow::{Context, Result, bail};
use exec::{Executor, FileId, Finished};
use options::{Opt, Report, Request};
use toolchain::{Environment, Jobs, Task};

use crate::caching::Caching;
use crate::console;
use crate::diagnostics::Messages;
use crate::dry_run::DryRun;
use crate::quoting::verbose_line;

pub(crate) struct Runner {
    caching: Caching,
    executor: Executor,
    report: Option<Report>,
    is_verbose: bool,
    is_upstream_sycl: bool,
    /// How many jobs have been reported, or printed by a dry run.
    shown: usize,
    /// How passing on the jobs' standard output has gone.
    stdout: io::Result<()>,
    lacks_sycl_headers: bool,
}

impl Runner {
    pub(crate) fn new(
        mut executor: Executor,
        request: &Request,
        environment: &Environment,
    ) -> Result<Self> {
        Ok(Self {
            caching: Caching::start(request, environment, &mut executor)?,
            executor,
            report: request.report,
            is_verbose: request.has(Opt::Verbose),
            is_upstream_sycl: request.is_upstream_sycl,
            shown: 0,
            stdout: Ok(()),
            lacks_sycl_headers: false,
        })
    }

    /// Removes the temporaries, and adds what the jobs' messages tell about the build's `result`.
    pub(crate) fn finish(self, result: Result<(), toolchain::Error>) -> Result<()> {
        self.caching.finish();
        if result.is_err() && self.is_upstream_sycl && self.lacks_sycl_headers {
            bail!(
                "upstream clang has no SYCL headers or runtime; \
                 this program needs DPC++, named with '--offload-clang=' or OFFLOAD_CLANG"
            );
        }
        result?;
        self.stdout.and_then(|()| io::stdout().flush()).context("cannot write to standard output")
    }
}

impl toolchain::Runner for Runner {
    fn scratch(&self) -> &Path {
        self.executor.scratch()
    }

    fn path(&self, jobs: &Jobs, file: FileId) -> PathBuf {
        self.executor.path(jobs.plan(), file)
    }

    fn ask(&mut self, commands: &[Vec<OsString>]) -> Result<Vec<Output>, exec::Error> {
        for words in commands {
            tracing::debug!("asking{}", String::from_utf8_lossy(&verbose_line(words)).trim_end());
        }
        let outputs = self.executor.capture(commands)?;
        commands.iter().for_each(|words| self.caching.explain("asking", words));
        Ok(outputs)
    }

    fn announce(&mut self, banner: &[u8], warnings: &[String]) {
        if self.is_verbose || self.report == Some(Report::Commands) {
            console::write(banner);
        }
        warnings.iter().for_each(console::warning);
    }

    fn run(&mut self, jobs: &Jobs) -> Result<(), exec::Error> {
        let mut bindings = jobs.bindings().skip(self.shown);
        self.shown = jobs.plan().jobs().len();
        if let Some(report) = self.report {
            let dry_run = DryRun { executor: &self.executor, plan: jobs.plan() };
            bindings.for_each(|(purpose, job)| dry_run.show(report, &purpose.triple, job));
            return Ok(());
        }

        let mut replay = self.caching.replay(&self.executor, jobs.plan());
        if let Some(said) =
            replay.as_ref().and_then(|it| it.recall(&mut self.executor, jobs.plan()))
        {
            self.caching.explain_replay(jobs.plan());
            console::write(&said);
            return Ok(());
        }
        let mut said = replay.as_ref().map(|_| Vec::new());
        let mut say = |text: &[u8]| {
            console::write(text);
            said.iter_mut().for_each(|said| said.extend(text));
        };

        // A source's messages wait until all its sides have spoken.
        let (mut unit, mut messages) = (None, Messages::default());
        let result = self.executor.run(jobs.plan(), &mut |finished: Finished<'_, Task>| {
            let Some((purpose, _)) = bindings.next() else { return };
            if std::mem::replace(&mut unit, purpose.unit) != unit {
                say(&std::mem::take(&mut messages).merged(true));
            }
            self.caching.explain(&finished.job.label, finished.words);
            if self.is_verbose && !finished.words.is_empty() {
                console::write(&verbose_line(finished.words));
            }
            if self.stdout.is_ok() {
                self.stdout = io::stdout().write_all(finished.stdout);
            }
            match purpose.side.as_ref().filter(|_| !self.is_verbose) {
                Some(side) => messages.add(side, finished.stderr),
                None => say(finished.stderr),
            }
            replay.iter_mut().for_each(|replay| replay.add(&finished));
            self.lacks_sycl_headers = self.is_upstream_sycl && lacks_sycl_headers(finished.stderr);
        });
        say(&messages.merged(result.is_ok()));
        if let Some((replay, said)) = replay.zip(said).filter(|_| result.is_ok()) {
            replay.record(said);
        }
        result
    }

    fn is_dry(&self) -> bool {
        self.report.is_some()
    }
}

fn lacks_sycl_headers(messages: &[u8]) -> bool {
    let text = toolchain::without_colours(&String::from_utf8_lossy(messages));
    text.contains("fatal error: 'sycl/") || text.contains("fatal error: 'CL/sycl")
}
