//! The interface of the first release, on top of today's.
#![expect(deprecated)]

use std::cell::{Ref, RefCell};
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Output;

use exec::{Command, FileId, Paths, Schedulable, Work};
use job::{Job, Plan, Role, Tool};
use link::Scanner;
use options::Request;
use target::{Processor, Triple};

use crate::{Build, Compiler, ConfigProbe, Driver, Environment, Error, Planner, programs, vendor};

/// Whatever carries out a plan, or only shows it.
#[deprecated]
pub trait Runner {
    /// A private directory that is removed afterwards.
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

/// A plan, with what each of its jobs is for.
#[deprecated]
#[derive(Debug, Default)]
pub struct Jobs {
    plan: exec::Plan<Task>,
    purposes: Vec<Purpose>,
    files: usize,
}

impl Jobs {
    /// The jobs and their files.
    pub fn plan(&self) -> &exec::Plan<Task> {
        &self.plan
    }

    /// Each job with its purpose.
    pub fn bindings(&self) -> impl Iterator<Item = (&Purpose, &exec::Job<Task>)> {
        self.purposes.iter().zip(self.plan.jobs())
    }
}

/// What a job is for.
#[deprecated]
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Purpose {
    /// The triple that it works for.
    pub triple: Triple,
    /// The source that it belongs to, counted among the request's.
    pub unit: Option<usize>,
    /// What messages call the host or the target, if the job compiles for it.
    pub side: Option<String>,
}

/// Work that is done in this process.
#[deprecated]
#[derive(Debug, Clone)]
pub struct Task(job::Task);

impl Task {
    /// What the task does, in a word.
    pub fn verb(&self) -> &'static str {
        self.0.verb()
    }

    /// Text that differs between tasks which would do different things.
    pub fn fingerprint(&self) -> String {
        self.0.digest()
    }

    /// The labels that the task gives its inputs, as options.
    pub fn details(&self) -> Vec<String> {
        self.0.details()
    }
}

impl exec::Task for Task {
    fn run(&self, paths: &Paths) -> Result<(), Box<dyn std::error::Error + Send + Sync>> {
        self.0.run(paths)
    }
}

impl Environment {
    /// This process's environment.
    #[deprecated]
    pub fn current() -> Self {
        Self::of_this_process(job::capture)
    }
}

impl Default for Environment {
    fn default() -> Self {
        Self::below(PathBuf::new(), job::capture)
    }
}

impl Compiler {
    /// The machine's GPUs. A tool that is missing or fails has found none.
    #[deprecated]
    pub fn gpus(&self, request: &Request) -> Vec<Processor> {
        self.find_gpus(request, &Environment::default())
    }
}

impl ConfigProbe {
    /// What it prints, if it succeeds.
    #[deprecated]
    pub fn run(&self) -> Option<Vec<u8>> {
        Environment::default().stdout_of(&self.words, &[])
    }
}

impl Build<'_> {
    /// Plans the jobs and hands them to `runner`, in as many stages as it takes.
    #[deprecated]
    pub fn run(&self, scanner: &mut Scanner, runner: &mut dyn Runner) -> Result<(), Error> {
        let driver = &mut Adapter { runner, host: &self.request.host, jobs: RefCell::default() };
        let mut plan = Plan::default();
        let mut planner = Planner::start(self, scanner, &mut plan, driver)?;
        let mut finished = 0;
        while finished < plan.jobs().len() {
            drop(driver.jobs(&plan));
            let result = driver.runner.run(driver.jobs.get_mut());
            result.map_err(|error| planner.explain(error.into(), &plan, driver))?;
            for index in std::mem::replace(&mut finished, plan.jobs().len())..finished {
                planner.add_jobs(&plan.jobs()[index].clone(), &mut plan, driver)?;
            }
        }
        Ok(())
    }
}

struct Adapter<'a> {
    runner: &'a mut dyn Runner,
    host: &'a Triple,
    jobs: RefCell<Jobs>,
}

impl Adapter<'_> {
    /// Brings the copy of `plan` up to date.
    fn jobs(&self, plan: &Plan) -> Ref<'_, Jobs> {
        let mut copy = self.jobs.borrow_mut();
        for (_, file) in plan.files().skip(copy.files) {
            copy.plan.file(file.clone());
            copy.files += 1;
        }
        for job in &plan.jobs()[copy.purposes.len()..] {
            let Job { label, tool, inputs, outputs, unit, .. } = Job::clone(job);
            let work = match tool {
                Tool::Program(_, command) => Work::Command(command),
                Tool::Builtin(task) => Work::Task(Task(task)),
            };
            copy.plan.push(exec::Job { label, work, is_long: job.is_long(), inputs, outputs });
            job.may_fail.then(|| copy.plan.allow_failure());
            let triple = job.target.as_ref().map_or(self.host, |it| it.triple()).clone();
            copy.purposes.push(Purpose { triple, unit, side: job.compilation().map(Into::into) });
        }
        drop(copy);
        self.jobs.borrow()
    }
}

impl Driver for Adapter<'_> {
    fn scratch(&self) -> &Path {
        self.runner.scratch()
    }

    fn path(&self, plan: &Plan, file: FileId) -> PathBuf {
        self.runner.path(&self.jobs(plan), file)
    }

    fn query(&mut self, jobs: Vec<Job>) -> Result<Vec<Output>, exec::Error> {
        self.runner.ask(&Vec::from_iter(jobs.iter().map(|job| job.arguments(|_| PathBuf::new()))))
    }

    fn announce(&mut self, banner: &[u8], warnings: &[String]) {
        self.runner.announce(banner, warnings)
    }

    fn is_dry(&self) -> bool {
        self.runner.is_dry()
    }
}

/// The job that a call of the released interface probably stands for.
pub fn job_of(call: &exec::Call) -> Job {
    let (command, has) = (Command::from_arguments(&call.words), |it| call.words.iter().any(it));
    let is_query = call.outputs.is_empty() && call.words.iter().take(3).any(|arg| arg == "-###");
    let is_for_amd =
        has(|it: &OsString| it == "elf64_amdgpu" || it.to_string_lossy().contains("mcpu=gfx"));
    let vendor = vendor::properties(&Triple::new(if is_for_amd { "amdgcn" } else { "nvptx64" }));
    let known = call.stdout.is_none().then(|| programs::identify(&command, vendor.programs));
    let tool = Tool::Program(known.unwrap_or(programs::OTHER), command);
    let role = match call.words.last() {
        _ if !is_query => Role::Compile,
        Some(source) if source == "/dev/null" && call.words[1] == "-v" => Role::Discovery,
        _ => Role::Query,
    };
    Job::new(role, call.label.clone(), tool)
}
