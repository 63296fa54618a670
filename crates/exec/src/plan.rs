//! A plan: jobs and the files between them, as plain data.

use std::collections::BTreeSet;
use std::error::Error;
use std::ffi::OsString;
use std::ops::Index;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::Command;

/// Names a [`File`] within its [`Plan`].
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct FileId(pub(crate) usize);

/// A file that jobs read or write.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum File {
    /// A file that is only read.
    Existing(PathBuf),
    /// A file in the scratch folder, whose name ends with this one.
    Temporary(OsString),
    /// A file that is written in place, and stays even if a later job fails.
    Kept(PathBuf),
    /// The user's result, which appears whole or not at all, once every job that writes or reads
    /// it has succeeded. `-` is standard output.
    Output(PathBuf),
}

/// What a job does.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Work<T> {
    /// Starts a program.
    Command(Command),
    /// Runs a [`Task`] in this process.
    Task(T),
}

/// Work that is done in this process, on a thread of its own.
pub trait Task: Sync {
    /// Reads the job's inputs and writes its outputs, which are at `paths`.
    fn run(&self, paths: &Paths) -> Result<(), Box<dyn Error + Send + Sync>>;
}

/// Where each file of the plan is for the running job.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Paths {
    /// Where each file is once it has been written.
    pub(crate) settled: Arc<[PathBuf]>,
    /// The outputs of which this job uses a draft.
    pub(crate) staged: Vec<(FileId, PathBuf)>,
}

impl Index<FileId> for Paths {
    type Output = Path;

    fn index(&self, file: FileId) -> &Path {
        let staged = self.staged.iter().find(|(id, _)| *id == file);
        staged.map_or(&self.settled[file.0], |(_, path)| path)
    }
}

/// One step of a plan. Its files decide which other jobs it waits for.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Job<T> {
    /// What the job is called in messages, such as "compiling a.c".
    pub label: String,
    /// What it does.
    pub work: Work<T>,
    /// Whether it is likely to take most of the build's time, as a compile does.
    pub is_long: bool,
    /// The files that it reads.
    pub inputs: Vec<FileId>,
    /// The files that it writes.
    pub outputs: Vec<FileId>,
}

impl<T> Job<T> {
    /// The outputs, and the file that takes a command's standard output.
    pub(crate) fn written(&self) -> BTreeSet<FileId> {
        let redirected = match &self.work {
            Work::Command(command) => command.stdout,
            Work::Task(_) => None,
        };
        self.outputs.iter().copied().chain(redirected).collect()
    }
}

/// Jobs in an order in which they could run one by one, and their files.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Plan<T> {
    files: Vec<File>,
    jobs: Vec<Job<T>>,
    /// The jobs whose exit codes do not count.
    fallible: Vec<usize>,
}

impl<T> Plan<T> {
    /// Adds a file.
    pub fn file(&mut self, file: File) -> FileId {
        self.files.push(file);
        FileId(self.files.len() - 1)
    }

    /// Adds a job, after those that write its inputs.
    pub fn push(&mut self, job: Job<T>) {
        self.jobs.push(job);
    }

    /// Lets the run go on if the last job, which is a command, exits with an error.
    #[doc(hidden)]
    pub fn allow_failure(&mut self) {
        self.fallible.extend(self.jobs.len().checked_sub(1));
    }

    pub(crate) fn allows_failure(&self, job: usize) -> bool {
        self.fallible.contains(&job)
    }

    /// The jobs, in the order in which they were added.
    pub fn jobs(&self) -> &[Job<T>] {
        &self.jobs
    }

    pub(crate) fn file_ids(&self) -> impl Iterator<Item = FileId> {
        (0..self.files.len()).map(FileId)
    }
}

impl<T> Default for Plan<T> {
    fn default() -> Self {
        Self { files: Vec::new(), jobs: Vec::new(), fallible: Vec::new() }
    }
}

impl<T> Index<FileId> for Plan<T> {
    type Output = File;

    fn index(&self, file: FileId) -> &File {
        &self.files[file.0]
    }
}
