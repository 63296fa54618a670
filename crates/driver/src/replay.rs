//! Keeps the outputs of a whole compile, and puts them back without running its jobs.

use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use exec::{Executor, File, FileId, Finished, Job, Paths, Plan, Work};
use reuse::{Recalled, Reuse, Whole};
use toolchain::Task;

/// For larger outputs, a second copy costs more than the jobs' own hits do.
const LARGEST_OUTPUT: u64 = 8 << 20;

pub(crate) struct Replay<'a> {
    whole: Whole<'a>,
    /// Each of the user's outputs, and where a copy of it is kept meanwhile.
    outputs: Vec<(FileId, PathBuf)>,
    is_copied: bool,
}

impl<'a> Replay<'a> {
    /// `None` if the plan leaves files besides its outputs.
    pub(crate) fn new(reuse: &'a Reuse, executor: &Executor, plan: &Plan<Task>) -> Option<Self> {
        let (mut sources, mut outputs, mut jobs) = (Vec::new(), Vec::new(), Vec::new());
        for job in plan.jobs() {
            let files = job.inputs.iter().chain(&job.outputs);
            let mut words = match &job.work {
                Work::Command(command) => executor.words(plan, command),
                Work::Task(task) => vec![task.fingerprint().into()],
            };
            words.extend(files.clone().map(|&file| OsString::from(executor.path(plan, file))));
            jobs.push(words);
            for &file in files {
                match &plan[file] {
                    File::Existing(path) if !sources.contains(&&**path) => sources.push(&**path),
                    File::Output(_) if job.outputs.contains(&file) => {
                        outputs.push((
                            file,
                            executor.scratch().join(format!("output{}", outputs.len())),
                        ));
                    }
                    File::Kept(_) => return None,
                    _ => {}
                }
            }
        }
        Some(Self { whole: reuse.whole(&sources, jobs)?, outputs, is_copied: true })
    }

    /// Writes the outputs of `plan` and returns its messages, or else gets ready to keep them.
    pub(crate) fn recall(&self, executor: &mut Executor, plan: &Plan<Task>) -> Option<Vec<u8>> {
        let restored = self.whole.recall().and_then(|recalled| {
            let mut restoring = Plan::default();
            let outputs = Vec::from_iter(
                self.outputs.iter().map(|(it, _)| restoring.file(plan[*it].clone())),
            );
            let messages = recalled.messages().to_vec();
            let work = Work::Task(Restore {
                recalled: Mutex::new(Some(recalled)),
                outputs: outputs.clone(),
            });
            let label = "restoring from the cache".into();
            restoring.push(Job { label, work, is_long: false, inputs: Vec::new(), outputs });
            executor.run(&restoring, &mut |_| {}).ok().map(|()| messages)
        });
        if restored.is_none() {
            self.whole.begin();
        }
        restored
    }

    /// Copies a job's outputs while they are drafts, which no other build can have replaced.
    pub(crate) fn add(&mut self, finished: &Finished<'_, Task>) {
        self.is_copied &= finished.stdout.is_empty();
        for (file, copy) in self.outputs.iter().filter(|(it, _)| finished.job.outputs.contains(it))
        {
            let draft = &finished.paths[*file];
            let is_small = draft.metadata().is_ok_and(|found| found.len() <= LARGEST_OUTPUT);
            self.is_copied = self.is_copied && is_small && fs::copy(draft, copy).is_ok();
        }
    }

    pub(crate) fn record(self, messages: Vec<u8>) {
        if self.is_copied {
            self.whole.record(messages, &Vec::from_iter(self.outputs.into_iter().map(|it| it.1)));
        }
    }
}

struct Restore<'a> {
    recalled: Mutex<Option<Recalled<'a>>>,
    outputs: Vec<FileId>,
}

impl exec::Task for Restore<'_> {
    fn run(&self, paths: &Paths) -> Result<(), Box<dyn std::error::Error + Send + Sync>> {
        let recalled = self.recalled.lock().unwrap_or_else(PoisonError::into_inner).take();
        let outputs: Vec<&Path> = self.outputs.iter().map(|&file| &paths[file]).collect();
        Ok(recalled.ok_or("it has run before")?.restore(&outputs)?)
    }
}
