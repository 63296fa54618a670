//! The jobs that one call runs: their paths, their messages and their outputs.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::ffi::OsString;
use std::mem;
use std::path::{Path, PathBuf};
use std::process::ExitStatus;
use std::sync::Arc;

use crate::batch::{Batch, Launch, Outcome};
use crate::edges::{self, JobGraph};
use crate::error::{Failure, Kind};
use crate::output::{self, Destination, Draft};
use crate::scratch::Scratch;
use crate::signals::Interrupts;
use crate::{Call, Error, File, FileId, Job, Paths, Plan, Task, Work};

/// A job that has ended, well or not, and what it printed.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Finished<'a, T> {
    /// The job.
    pub job: &'a Job<T>,
    /// The program and arguments as run, before any response file. Empty for a task.
    pub words: &'a [OsString],
    /// Where its files are. An output is not in place yet.
    pub paths: &'a Paths,
    /// Its standard output, unless that went to a file.
    pub stdout: &'a [u8],
    /// Its standard error.
    pub stderr: &'a [u8],
}

/// The jobs of a plan from some index on. Dropping it discards the undelivered outputs.
pub(crate) struct Stage<'a, T> {
    plan: &'a Plan<T>,
    jobs: &'a [Job<T>],
    settled: Arc<[PathBuf]>,
    /// The outputs that are not in place yet, each with the last job that uses it.
    drafts: BTreeMap<FileId, (Draft, usize)>,
    /// The command line of each job that has started and not retired.
    words: Vec<Vec<OsString>>,
    scratch: &'a Path,
    interrupts: &'a Interrupts,
    report: &'a mut dyn FnMut(Finished<'_, T>),
    /// How many jobs of the whole plan have succeeded and delivered their outputs.
    pub(crate) completed: usize,
}

impl<'a, T> Stage<'a, T> {
    /// Prepares the jobs after the `completed` ones, and fails if an output cannot be written.
    pub(crate) fn new(
        plan: &'a Plan<T>,
        completed: usize,
        scratch: &'a Scratch,
        interrupts: &'a Interrupts,
        report: &'a mut dyn FnMut(Finished<'_, T>),
    ) -> Result<Self, Error> {
        let jobs = plan.jobs().get(completed..).unwrap_or_default();
        let settled: Arc<[_]> = plan.file_ids().map(|file| settle(plan, file, scratch)).collect();
        let mut drafts = BTreeMap::new();
        for (index, job) in jobs.iter().enumerate() {
            for file in job.written() {
                if let (File::Output(destination), Entry::Vacant(entry)) =
                    (&plan[file], drafts.entry(file))
                {
                    entry.insert((Draft::new(destination, &settled[file.0])?, index));
                }
            }
            for file in job.inputs.iter().copied().chain(job.written()) {
                drafts.entry(file).and_modify(|(_, last_user)| *last_user = index);
            }
        }
        let words = vec![Vec::new(); jobs.len()];
        Ok(Self {
            plan,
            jobs,
            settled,
            drafts,
            words,
            scratch: scratch.path(),
            interrupts,
            report,
            completed,
        })
    }

    pub(crate) fn graph(&self) -> JobGraph {
        edges::from_files(self.jobs, &self.settled)
    }

    fn paths(&self, job: &Job<T>) -> Paths {
        let files = job.inputs.iter().copied().chain(job.written());
        let staged = files.filter_map(|file| Some((file, self.drafts.get(&file)?.0.path.clone())));
        Paths { settled: Arc::clone(&self.settled), staged: staged.collect() }
    }

    /// After a failure, no file of an earlier build may pass for a result of this one.
    pub(crate) fn remove_stale_outputs(&self) {
        let plan = self.plan;
        let produced = plan.jobs().iter().take(self.completed).flat_map(Job::written);
        let produced = produced.filter(|file| !self.drafts.contains_key(file));
        let sources = plan.file_ids().filter(|&file| matches!(plan[file], File::Existing(_)));
        let real_path = |file: FileId| self.settled[file.0].canonicalize().ok();
        let spare: Vec<_> = produced.chain(sources).filter_map(real_path).collect();
        for file in plan.file_ids() {
            if let File::Output(path) = &plan[file] {
                output::remove_stale(path, &spare);
            }
        }
    }
}

/// Where jobs read a file. A stream cannot be read back, so its draft stands in for it.
fn settle<T>(plan: &Plan<T>, file: FileId, scratch: &Scratch) -> PathBuf {
    match &plan[file] {
        File::Temporary(name) => scratch.place(file, name),
        File::Output(path) if Destination::of(path) != Destination::Regular => {
            scratch.place(file, path.as_os_str())
        }
        File::Existing(path) | File::Kept(path) | File::Output(path) => path.clone(),
    }
}

impl<'a, T: Task> Batch<'a> for Stage<'a, T> {
    fn accepts(&self, index: usize, status: ExitStatus) -> bool {
        let earlier = self.plan.jobs().len() - self.jobs.len();
        status.success() || (status.code().is_some() && self.plan.allows_failure(earlier + index))
    }

    fn label(&self, index: usize) -> String {
        self.jobs[index].label.clone()
    }

    fn is_long(&self, index: usize) -> bool {
        self.jobs[index].is_long
    }

    fn launch(&mut self, index: usize) -> Launch<'a> {
        let job = &self.jobs[index];
        let paths = self.paths(job);
        match &job.work {
            Work::Command(command) => {
                let locate = |file| paths[file].to_owned();
                self.words[index] = command.words(locate);
                let is_made = |&file: &FileId| match &self.plan[file] {
                    File::Existing(path) => path.starts_with(self.scratch),
                    _ => true,
                };
                Launch::Program(Call {
                    label: job.label.clone(),
                    words: self.words[index].clone(),
                    inputs: job.inputs.iter().copied().filter(is_made).map(locate).collect(),
                    outputs: job.written().into_iter().map(locate).collect(),
                    stdout: command.stdout.map(locate),
                })
            }
            Work::Task(task) => Launch::Task(task, paths),
        }
    }

    fn retire(&mut self, index: usize, outcome: Outcome) -> Result<(), Error> {
        let job = &self.jobs[index];
        let words = mem::take(&mut self.words[index]);
        let (stdout, stderr) = match &outcome {
            Ok(output) => (&output.stdout[..], &output.stderr[..]),
            Err(_) => Default::default(),
        };
        let paths = &self.paths(job);
        (self.report)(Finished { job, words: &words, paths, stdout, stderr });

        let failed = |failure| Kind::Job { label: job.label.clone(), failure };
        let status = outcome.map_err(failed)?.status;
        if let Work::Command(command) = &job.work
            && !self.accepts(index, status)
        {
            return Err(failed(Failure::Status(command.program.clone(), status)).into());
        }
        for (_, (draft, _)) in self.drafts.extract_if(.., |_, (_, last_user)| *last_user == index) {
            draft.deliver(self.interrupts)?;
        }
        self.completed += 1;
        Ok(())
    }
}
