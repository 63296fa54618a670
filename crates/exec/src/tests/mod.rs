//! Runs real processes and tasks. They meet at fifos and channels, so no test depends on timing.

#![expect(deprecated, reason = "most go through the released interface, and so test both")]

mod commands;
mod growth;
mod jobserver;
mod order;
mod outputs;
mod signals;
mod watch;

use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::sync::{Condvar, Mutex};
use std::time::Duration;
use std::{env, fs, process, thread};

use rustix::fs::{CWD, Mode, mkfifoat};
use tempfile::TempDir;

use crate::slots::{Company, Limits};
use crate::{Command, Error, Executor, File, FileId, Job, Paths, Plan, Task, Work};

type TaskResult = Result<(), Box<dyn std::error::Error + Send + Sync>>;
type Closure<'a> = Box<dyn Fn(&Paths) -> TaskResult + Sync + 'a>;
type TestPlan<'a> = Plan<Closure<'a>>;

impl Task for Closure<'_> {
    fn run(&self, paths: &Paths) -> TaskResult {
        self(paths)
    }
}

fn jobs(count: usize) -> NonZeroUsize {
    NonZeroUsize::new(count).unwrap()
}

/// An executor that ignores any jobserver under which the tests run.
fn executor(limit: usize) -> Executor {
    Executor::within(Limits { jobs: jobs(limit), overlap: 0, company: Company::Unknown }).unwrap()
}

fn command<'a>(label: &str, command: Command) -> Job<Closure<'a>> {
    Job {
        label: label.into(),
        work: Work::Command(command),
        is_long: false,
        inputs: vec![],
        outputs: vec![],
    }
}

fn task<'a>(label: &str, run: impl Fn(&Paths) -> TaskResult + Sync + 'a) -> Job<Closure<'a>> {
    Job {
        label: label.into(),
        work: Work::Task(Box::new(run)),
        is_long: false,
        inputs: vec![],
        outputs: vec![],
    }
}

fn write<'a>(file: FileId, text: &'a str) -> Job<Closure<'a>> {
    task("write", move |paths| Ok(fs::write(&paths[file], text)?)).writes(file)
}

fn cat<'a>(file: FileId) -> Job<Closure<'a>> {
    command("cat", Command::new("cat").arg(file)).reads(file)
}

impl<T> Job<T> {
    fn reads(mut self, file: FileId) -> Self {
        self.inputs.push(file);
        self
    }

    fn writes(mut self, file: FileId) -> Self {
        self.outputs.push(file);
        self
    }
}

/// Runs `plan`, and gives "label:stdout" for each report.
fn run(executor: &mut Executor, plan: &TestPlan) -> (Vec<String>, Result<(), Error>) {
    let mut reports = Vec::new();
    let result = executor.run(plan, &mut |finished| {
        reports.push(format!("{}:{}", finished.job.label, String::from_utf8_lossy(finished.stdout)))
    });
    (reports, result)
}

fn succeed(executor: &mut Executor, plan: &TestPlan) -> Vec<String> {
    let (reports, result) = run(executor, plan);
    result.unwrap();
    reports
}

fn fail(executor: &mut Executor, plan: &TestPlan) -> (Vec<String>, String) {
    let (reports, result) = run(executor, plan);
    (reports, result.unwrap_err().to_string())
}

/// A directory for one test's files.
struct TestDir(TempDir);

impl TestDir {
    fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn file(&self, name: &str, text: &str) -> PathBuf {
        fs::write(self.path(name), text).unwrap();
        self.path(name)
    }

    fn fifo(&self, name: &str) -> PathBuf {
        mkfifoat(CWD, self.path(name), Mode::RWXU).unwrap();
        self.path(name)
    }

    fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    fn names(&self) -> Vec<String> {
        let entries = fs::read_dir(&self.0).unwrap();
        let mut names: Vec<_> =
            entries.map(|e| e.unwrap().file_name().into_string().unwrap()).collect();
        names.sort();
        names
    }
}

/// Returns once a child reads `fifo`, and keeps that child waiting while the result lives.
fn hold(fifo: &Path) -> fs::File {
    fs::OpenOptions::new().write(true).open(fifo).unwrap()
}

/// A count for which threads can wait.
#[derive(Default)]
struct Counter(Mutex<usize>, Condvar);

impl Counter {
    fn add(&self) {
        *self.0.lock().unwrap() += 1;
        self.1.notify_all();
    }

    fn get(&self) -> usize {
        *self.0.lock().unwrap()
    }

    /// The deadline only turns a hang into a failure.
    fn reach(&self, goal: usize) {
        let deadline = Duration::from_secs(60);
        let waited = self.1.wait_timeout_while(self.0.lock().unwrap(), deadline, |n| *n < goal);
        assert!(!waited.unwrap().1.timed_out(), "the count never reached {goal}");
    }
}

/// Asserts that `executor` runs exactly `width` jobs at once, the lowest first.
fn assert_width(executor: &mut Executor, width: usize) {
    let (started, ended) = (Counter::default(), Counter::default());
    let mut plan = Plan::default();
    for index in 0..4 * width {
        let (started, ended) = (&started, &ended);
        plan.push(task("meet", move |_| {
            assert!(index < ended.get() + width, "job {index} started too early");
            started.add();
            started.reach((index / width + 1) * width);
            ended.add();
            Ok(())
        }));
    }
    assert_eq!(succeed(executor, &plan).len(), 4 * width);
}

/// Carries a path to the copy of a test that [`alone`] starts.
const ALONE: &str = "EXEC_TEST_ALONE";

/// Starts the current test again in a process of its own, for what affects a whole process.
/// `env_args` are options and variables for `env`.
fn alone(env_args: &[&str], path: &Path) -> process::Command {
    let mut command = process::Command::new("env");
    command.args(env_args).arg(env::current_exe().unwrap());
    command.args(["--exact", thread::current().name().unwrap()]);
    command.env(ALONE, path).env_remove("CARGO_MAKEFLAGS").env_remove("MAKEFLAGS");
    command.env_remove("MFLAGS");
    command
}

/// The path that was given to [`alone`], if this process is that copy.
fn if_alone() -> Option<PathBuf> {
    env::var_os(ALONE).map(PathBuf::from)
}

fn assert_passes(command: &mut process::Command) {
    let output = command.output().unwrap();
    let text = String::from_utf8_lossy(&output.stdout);
    assert!(output.status.success() && text.contains("1 passed"), "{output:?}");
}
