//! Runs the toolchain's jobs, or prints them for `-###` and `-ccc-print-bindings`.

use std::ffi::OsString;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::Output;

use anyhow::{Context, Result};
use exec::{Executor, FileId, Finished, Job, Work};
use options::{Opt, Report, Request};
use target::Triple;
use toolchain::{Jobs, Task};

use crate::console;

pub(crate) struct Runner {
    executor: Executor,
    report: Option<Report>,
    is_verbose: bool,
    /// How many jobs a dry run has printed.
    printed: usize,
    /// How passing on the jobs' standard output has gone.
    stdout: io::Result<()>,
    /// The messages of the job that ended last.
    last_messages: Vec<u8>,
}

impl Runner {
    pub(crate) fn new(executor: Executor, request: &Request) -> Self {
        let is_verbose = request.has(Opt::Verbose);
        Self {
            executor,
            report: request.report,
            is_verbose,
            printed: 0,
            stdout: Ok(()),
            last_messages: Vec::new(),
        }
    }

    pub(crate) fn last_said(&self, text: &[u8]) -> bool {
        self.last_messages.windows(text.len()).any(|window| window == text)
    }

    pub(crate) fn finish(self) -> Result<()> {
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
        self.executor.capture(commands)
    }

    fn announce(&mut self, banner: &[u8], warnings: &[String]) {
        if self.is_verbose || self.report == Some(Report::Commands) {
            console::write(banner);
        }
        warnings.iter().for_each(console::warning);
    }

    fn run(&mut self, jobs: &Jobs) -> Result<(), exec::Error> {
        if let Some(report) = self.report {
            for (triple, job) in jobs.bindings().skip(self.printed) {
                console::write(&match report {
                    Report::Bindings => self.binding(jobs, triple, job),
                    _ => console::dry_line(&self.words(jobs, job)),
                });
            }
            self.printed = jobs.plan().jobs().len();
            return Ok(());
        }
        self.executor.run(jobs.plan(), &mut |finished: Finished<'_, Task>| {
            if self.is_verbose && !finished.words.is_empty() {
                console::write(&console::verbose_line(finished.words));
            }
            if self.stdout.is_ok() {
                self.stdout = io::stdout().write_all(finished.stdout);
            }
            console::write(finished.stderr);
            finished.stderr.clone_into(&mut self.last_messages);
        })
    }

    fn is_dry(&self) -> bool {
        self.report.is_some()
    }
}
