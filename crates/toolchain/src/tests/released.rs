//! Plans a build through the interface of the first release.
#![expect(deprecated)]

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Output;

use exec::FileId;
use link::Scanner;

use super::snapshot::DryRun;
use crate::{Build, Jobs, Runner};

/// The labels of the jobs that a runner is given.
pub(super) fn labels(build: &Build<'_>, dry_run: &mut DryRun<'_, '_>) -> Vec<String> {
    let mut runner = Labels { dry_run, labels: Vec::new() };
    build.run(&mut Scanner::default(), &mut runner).unwrap();
    runner.labels
}

struct Labels<'d, 'a, 'm> {
    dry_run: &'d mut DryRun<'a, 'm>,
    labels: Vec<String>,
}

impl Runner for Labels<'_, '_, '_> {
    fn scratch(&self) -> &Path {
        &self.dry_run.scratch
    }

    fn path(&self, jobs: &Jobs, file: FileId) -> PathBuf {
        self.dry_run.path_of(&jobs.plan()[file])
    }

    fn ask(&mut self, commands: &[Vec<OsString>]) -> Result<Vec<Output>, exec::Error> {
        Ok(commands.iter().map(|command| self.dry_run.reply(command)).collect())
    }

    fn announce(&mut self, _: &[u8], _: &[String]) {}

    fn run(&mut self, jobs: &Jobs) -> Result<(), exec::Error> {
        self.labels = jobs.bindings().map(|(_, job)| job.label.clone()).collect();
        Ok(())
    }

    fn is_dry(&self) -> bool {
        true
    }
}
