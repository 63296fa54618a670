//! Turns actions into jobs, and finds the tools that the jobs run.
//!
//! Clang's internal flags change with every release, so we never write them. We state our
//! decisions in a clang command for one target, ask clang with `-###` what it would run, and wire
//! the files of its answer into our own plan. Jobs are plain data: how they run is the business of
//! a [`Runner`].

mod clang;
mod compile;
mod error;
#[cfg(feature = "fuzzing")]
#[doc(hidden)]
pub mod fuzzing;
mod handover;
mod install;
mod jobs;
mod linking;
mod task;
#[cfg(test)]
mod tests;
mod vendor;

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Output;

use exec::FileId;
use graph::Graph;
use link::Scanner;
use options::{Goal, Request};

pub use clang::without_colours;
pub use error::Error;
#[doc(hidden)]
pub use handover::Handover;
pub use install::{Compiler, ConfigProbe, Environment, diagnose};
pub use jobs::{Jobs, Purpose};
pub use linking::survey_request;
pub use task::Task;

use clang::{Answers, Questions};

/// Whatever carries out a plan, or only shows it.
pub trait Runner {
    /// A private folder that is removed afterwards.
    fn scratch(&self) -> &Path;

    /// Where a file of the plan is.
    fn path(&self, jobs: &Jobs, file: FileId) -> PathBuf;

    /// Runs commands for what they print, even in a dry run.
    fn ask(&mut self, commands: &[Vec<OsString>]) -> Result<Vec<Output>, exec::Error>;

    /// Shows what clang says about itself and about the command line.
    fn announce(&mut self, banner: &[u8], warnings: &[String]);

    /// Runs the jobs that were added since the last call.
    fn run(&mut self, jobs: &Jobs) -> Result<(), exec::Error>;

    /// Whether [`run`](Self::run) only shows the jobs, so that their outputs never exist.
    fn is_dry(&self) -> bool;
}

/// One command's worth of work.
pub struct Build<'a> {
    /// What was asked for.
    pub request: &'a Request,
    /// The actions that do it.
    pub graph: &'a Graph,
    /// The compiler to drive.
    pub compiler: &'a Compiler,
    /// Where to look for everything else.
    pub environment: &'a Environment,
    /// Standard input, if it is a source.
    pub stdin: &'a [u8],
    /// Whether messages end up on a terminal that shows colours.
    pub has_colours: bool,
}

impl Build<'_> {
    /// Plans the jobs and hands them to `runner`, in as many stages as it takes: what a link needs
    /// is known only once its objects exist.
    pub fn run(&self, scanner: &mut Scanner, runner: &mut dyn Runner) -> Result<(), Error> {
        self.compiler.check_release()?;
        let kits = install::Kits::find(self, runner)?;
        if self.request.goal == Goal::Link && !runner.is_dry() {
            vendor::check_sycl_tools(self, &kits, self.request.targets(target::Model::Sycl))?;
        }
        let mut questions = Questions::default();
        let asked = compile::Asked::new(self, &kits, &mut questions)?;
        let host_link = (self.request.goal == Goal::Link)
            .then(|| linking::HostQuestion::new(self, &mut questions));
        let mut answers = Answers::get(questions, &kits, runner)?;
        clang::wrapper::replace_by_its_steps(self, &mut answers, &kits, runner)?;
        clang::record::put_the_users_command(self, &mut answers, runner)?;
        // Which flags a link uses depends on its objects, so only a compile can call one unused.
        let warnings = answers.warnings(self.request.sources().next().is_some())?;
        runner.announce(answers.banner(), &warnings);

        let mut jobs = Jobs::default();
        let objects = compile::lower(self, &asked, &answers, &mut jobs)?;
        jobs.run(runner)?;
        match host_link {
            Some(question) => {
                let host = question.answered(&answers, &objects, &mut jobs)?;
                linking::Linker { build: self, kits: &kits, host, jobs, runner }.link(scanner)
            }
            None => Ok(()),
        }
    }
}
