//! Runs the toolchain's jobs, or prints them for `-###` and `-ccc-print-bindings`.

use std::ffi::OsString;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::Output;

use anyhow::{Context, Result, bail};
use exec::{Executor, FileId, Finished, Job, Work};
use options::{Opt, Report, Request};
use target::Triple;
use toolchain::{Environment, Jobs, Task};

use crate::caching::Caching;
use crate::console;
use crate::diagnostics::Messages;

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

    fn paths(&self, jobs: &Jobs, files: &[FileId]) -> impl Iterator<Item = PathBuf> {
        files.iter().map(|&file| self.executor.path(jobs.plan(), file))
    }

    /// A job as a command. Our own steps read like one, with a verb after our name.
    fn words(&self, jobs: &Jobs, job: &Job<Task>) -> Vec<OsString> {
        match &job.work {
            Work::Command(command) => self.executor.words(jobs.plan(), command),
            Work::Task(task) => ([console::NAME, task.verb()].map(OsString::from).into_iter())
                .chain(task.details().into_iter().map(OsString::from))
                .chain(self.paths(jobs, &job.inputs).map(OsString::from))
                .chain(self.paths(jobs, &job.outputs).flat_map(|path| ["-o".into(), path.into()]))
                .collect(),
        }
    }

    fn binding(&self, jobs: &Jobs, triple: &Triple, job: &Job<Task>) -> Vec<u8> {
        let tool = match &job.work {
            Work::Command(command) => command.program.file_name().unwrap_or_default().into(),
            Work::Task(task) => OsString::from(format!("{} {}", console::NAME, task.verb())),
        };
        let inputs: Vec<Vec<u8>> = self.paths(jobs, &job.inputs).map(console::quoted).collect();
        let output =
            self.paths(jobs, &job.outputs).next().map_or(b"(nothing)".into(), console::quoted);
        let start = format!("# \"{triple}\" - ");
        [
            start.as_bytes(),
            &console::quoted(tool),
            b", inputs: [",
            &inputs.join(&b", "[..]),
            b"], output: ",
            &output,
            b"\n",
        ]
        .concat()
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
            tracing::debug!(
                "asking{}",
                String::from_utf8_lossy(&console::verbose_line(words)).trim_end()
            );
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
            for (purpose, job) in bindings {
                console::write(&match report {
                    Report::Bindings => self.binding(jobs, &purpose.triple, job),
                    _ => console::dry_line(&self.words(jobs, job)),
                });
            }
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
                console::write(&console::verbose_line(finished.words));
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
