//! The growing plan of a build.

use std::ffi::{OsStr, OsString};
use std::path::Path;

use exec::{Command, File, FileId, Job, Plan, Work};
use target::Triple;

use crate::task::Step;
use crate::{Error, Runner, Task};

/// A plan, with what each of its jobs is for.
#[derive(Debug, Default)]
pub struct Jobs {
    plan: Plan<Task>,
    purposes: Vec<Purpose>,
    checked: usize,
}

/// What a job is for.
#[derive(Debug, Clone)]
pub struct Purpose {
    /// Such as "compiling a.c for gfx90a".
    pub(crate) label: String,
    /// The triple that it works for.
    pub triple: Triple,
    /// The source that it belongs to, counted among the request's.
    pub unit: Option<usize>,
    /// What messages call the side that it compiles, if it compiles one.
    pub side: Option<String>,
}

impl Purpose {
    pub(crate) fn new(label: String, triple: &Triple) -> Self {
        Self { label, triple: triple.clone(), unit: None, side: None }
    }
}

impl Jobs {
    /// The jobs and their files.
    pub fn plan(&self) -> &Plan<Task> {
        &self.plan
    }

    /// Each job with its purpose.
    pub fn bindings(&self) -> impl Iterator<Item = (&Purpose, &Job<Task>)> {
        self.purposes.iter().zip(self.plan.jobs())
    }

    pub(crate) fn file(&mut self, file: File) -> FileId {
        self.plan.file(file)
    }

    pub(crate) fn temporary(&mut self, name: impl Into<OsString>) -> FileId {
        self.file(File::Temporary(name.into()))
    }

    /// Adds a command. The files among its arguments that are not `outputs` are its inputs.
    pub(crate) fn command(&mut self, purpose: &Purpose, command: Command, outputs: &[FileId]) {
        let mut inputs = Vec::from_iter(command.files().filter(|file| !outputs.contains(file)));
        inputs.dedup();
        self.push(purpose, Work::Command(command), inputs, outputs.to_vec());
    }

    /// Lets the build go on if the last command fails.
    pub(crate) fn allow_failure(&mut self) {
        self.plan.allow_failure();
    }

    pub(crate) fn task(&mut self, purpose: &Purpose, step: Step) {
        let (inputs, outputs) = step.files();
        self.push(purpose, Work::Task(Task(step)), inputs, outputs);
    }

    fn push(
        &mut self,
        purpose: &Purpose,
        work: Work<Task>,
        inputs: Vec<FileId>,
        outputs: Vec<FileId>,
    ) {
        let is_long = matches!(&work, Work::Command(it) if it.args.first() == Some(&"-cc1".into()));
        self.plan.push(Job { label: purpose.label.clone(), work, is_long, inputs, outputs });
        self.purposes.push(purpose.clone());
    }

    /// Runs the new jobs, but none of them if a tool is missing.
    pub(crate) fn run(&mut self, runner: &mut dyn Runner) -> Result<(), Error> {
        for job in &self.plan.jobs()[self.checked..] {
            if let Work::Command(Command { program, .. }) = &job.work
                && !runner.is_dry()
                && which::which(program).is_err()
            {
                let name = format!("'{}'", program.display());
                let (purpose, advice) = (job.label.clone(), advice(program).into());
                return Err(Error::Missing { name, purpose, advice });
            }
        }
        self.checked = self.plan.jobs().len();
        Ok(runner.run(self)?)
    }
}

pub(crate) fn advice(program: &Path) -> &'static str {
    match program.file_name().and_then(OsStr::to_str) {
        Some("ptxas" | "nvlink") => "install the CUDA toolkit, or name it with '--cuda-path='",
        Some("lld" | "ld.lld") => {
            "install the lld of clang's release (Debian: 'lld-19' for clang 19)"
        }
        Some("opt" | "llc" | "llvm-link" | "llvm-ar") => {
            "install the LLVM tools of clang's release (Debian: 'llvm-19' for clang 19)"
        }
        Some("ocloc") => "install Intel's offline compiler (Debian: 'intel-opencl-icd')",
        Some("sycl-post-link" | "llvm-spirv" | "opencl-aot") => {
            "install DPC++ whole, or name another with '--offload-clang='"
        }
        _ => "install it, or put it on PATH",
    }
}
