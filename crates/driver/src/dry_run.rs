//! Shows jobs in place of running them: `-###` and `-ccc-print-bindings`.

use std::ffi::OsString;
use std::path::PathBuf;

use exec::{Executor, FileId, Job, Plan, Work};
use options::Report;
use target::Triple;
use toolchain::Task;

use crate::console;
use crate::quoting::{dry_line, quoted};

pub(crate) struct DryRun<'a> {
    pub(crate) executor: &'a Executor,
    pub(crate) plan: &'a Plan<Task>,
}

impl DryRun<'_> {
    pub(crate) fn show(&self, report: Report, triple: &Triple, job: &Job<Task>) {
        console::write(&match report {
            Report::Bindings => self.binding(triple, job),
            _ => dry_line(&self.words(job)),
        });
    }

    fn paths(&self, files: &[FileId]) -> impl Iterator<Item = PathBuf> {
        files.iter().map(|&file| self.executor.path(self.plan, file))
    }

    /// A job as a command. Our own steps read like one, with a verb after our name.
    fn words(&self, job: &Job<Task>) -> Vec<OsString> {
        match &job.work {
            Work::Command(command) => self.executor.words(self.plan, command),
            Work::Task(task) => ([console::NAME, task.verb()].map(OsString::from).into_iter())
                .chain(task.details().into_iter().map(OsString::from))
                .chain(self.paths(&job.inputs).map(OsString::from))
                .chain(self.paths(&job.outputs).flat_map(|path| ["-o".into(), path.into()]))
                .collect(),
        }
    }

    fn binding(&self, triple: &Triple, job: &Job<Task>) -> Vec<u8> {
        let tool = match &job.work {
            Work::Command(command) => command.program.file_name().unwrap_or_default().into(),
            Work::Task(task) => OsString::from(format!("{} {}", console::NAME, task.verb())),
        };
        let inputs: Vec<Vec<u8>> = self.paths(&job.inputs).map(quoted).collect();
        let output = self.paths(&job.outputs).next().map_or(b"(nothing)".into(), quoted);
        let start = format!("# \"{triple}\" - ");
        [
            start.as_bytes(),
            &quoted(tool),
            b", inputs: [",
            &inputs.join(&b", "[..]),
            b"], output: ",
            &output,
            b"\n",
        ]
        .concat()
    }
}
