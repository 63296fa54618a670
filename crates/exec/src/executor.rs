//! The executor: what lasts from one run to the next.

use std::ffi::OsString;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::process::{ExitStatus, Output};
use std::sync::Arc;

use crate::batch::{Batch, Launch, Outcome};
use crate::edges::{self, JobGraph};
use crate::error::Kind;
use crate::schedule::{self, Setting};
use crate::scratch::Scratch;
use crate::signals::Interrupts;
use crate::slots::{self, Limits};
use crate::stage::Stage;
use crate::{Call, Command, Error, File, FileId, Finished, Plan, Shortcut, Task};

/// Runs one [`Plan`], which may grow between calls. Dropping it removes the temporaries.
///
/// While it lives, SIGINT, SIGTERM, SIGHUP and SIGQUIT do not end the process. They stop all
/// children, and the current or next call returns an error with [`Error::signal`], for
/// [`die_by`](crate::die_by).
pub struct Executor {
    limits: Limits,
    // Dropped before `interrupts`, so that no signal cuts its removal short.
    scratch: Scratch,
    interrupts: Interrupts,
    shortcut: Option<Arc<dyn Shortcut>>,
    completed: usize,
}

impl Executor {
    /// An executor that runs at most `limit` jobs at once, within the build system's jobserver.
    ///
    /// Call this before opening any pipe, which could be mistaken for the jobserver's.
    pub fn new(limit: NonZeroUsize) -> Result<Self, Error> {
        Self::within(Limits::from_env(limit, 0))
    }

    /// Like [`Self::new`], with a job for each core, and a few more where that spares a last round
    /// in which most cores would idle.
    pub fn on_all_cores() -> Result<Self, Error> {
        let cores = slots::cores();
        Self::within(Limits::from_env(cores, cores.get() / 2))
    }

    pub(crate) fn within(limits: Limits) -> Result<Self, Error> {
        let interrupts = Interrupts::install()?;
        Ok(Self { limits, scratch: Scratch::new()?, interrupts, shortcut: None, completed: 0 })
    }

    /// Offers every command to `shortcut` first.
    pub fn use_shortcut(&mut self, shortcut: Arc<dyn Shortcut>) {
        self.shortcut = Some(shortcut);
    }

    /// The private folder for temporaries, which is also the children's `TMPDIR`.
    pub fn scratch(&self) -> &Path {
        self.scratch.path()
    }

    /// A temporary's place in the scratch folder, or any other file's own path.
    pub fn path<T>(&self, plan: &Plan<T>, file: FileId) -> PathBuf {
        match &plan[file] {
            File::Temporary(name) => self.scratch.place(file, name),
            File::Existing(path) | File::Kept(path) | File::Output(path) => path.clone(),
        }
    }

    /// A command's program and arguments with each file at its [`path`](Self::path), for dry runs.
    pub fn words<T>(&self, plan: &Plan<T>, command: &Command) -> Vec<OsString> {
        command.words(|file| self.path(plan, file))
    }

    /// Runs `commands` in parallel and returns their outputs in order, whatever their exit codes.
    pub fn capture(&mut self, commands: &[Vec<OsString>]) -> Result<Vec<Output>, Error> {
        let mut capture = Capture { commands, outputs: Vec::new() };
        self.schedule(&mut capture, &edges::independent(commands.len()))?;
        Ok(capture.outputs)
    }

    /// Runs the jobs that no earlier call completed, and calls `report` for each in plan order.
    ///
    /// The first job in that order that fails is the last one reported, and the cause of the error.
    /// Later jobs are stopped or never started. Files that an earlier build left at the outputs
    /// that were not produced are then removed.
    pub fn run<T: Task>(
        &mut self,
        plan: &Plan<T>,
        report: &mut dyn FnMut(Finished<'_, T>),
    ) -> Result<(), Error> {
        self.interrupts.check()?;
        let mut stage = Stage::new(plan, self.completed, &self.scratch, &self.interrupts, report)?;
        let graph = stage.graph();
        let result = self.schedule(&mut stage, &graph);
        self.completed = stage.completed;
        result.inspect_err(|_| stage.remove_stale_outputs())
    }

    fn schedule<'a>(&self, batch: &mut impl Batch<'a>, graph: &JobGraph) -> Result<(), Error> {
        let (limits, interrupts) = (&self.limits, &self.interrupts);
        let (scratch, shortcut) = (self.scratch(), self.shortcut.as_deref());
        schedule::run(batch, graph, Setting { limits, interrupts, scratch, shortcut })
    }
}

/// Commands that are run for what they print.
struct Capture<'a> {
    commands: &'a [Vec<OsString>],
    outputs: Vec<Output>,
}

impl<'a> Batch<'a> for Capture<'a> {
    fn accepts(&self, _: usize, _: ExitStatus) -> bool {
        true
    }

    fn label(&self, index: usize) -> String {
        let program = self.commands[index].first().and_then(|word| Path::new(word).file_name());
        format!("asking {}", program.unwrap_or_default().display())
    }

    fn launch(&mut self, index: usize) -> Launch<'a> {
        let words = self.commands[index].clone();
        Launch::Program(Call { label: self.label(index), words, ..Call::default() })
    }

    fn retire(&mut self, _: usize, outcome: Outcome) -> Result<(), Error> {
        self.outputs.push(outcome.map_err(Kind::Capture)?);
        Ok(())
    }
}
