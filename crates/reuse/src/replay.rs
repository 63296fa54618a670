//! Keeps the outputs of a whole compile, and puts them back without running its jobs.

use std::ffi::OsString;
use std::fs;
use std::path::PathBuf;

use exec::{Executor, File, FileId, Report};
use job::{Job, Plan, Tool};

use crate::{Reuse, Whole};

/// For larger outputs, a second copy costs more than the jobs' own hits do.
const LARGEST_OUTPUT: u64 = 8 << 20;

/// The cache entry for a whole plan.
pub struct Replay<'a> {
    whole: Whole<'a>,
    /// Each of the user's outputs, and where a copy of it is kept meanwhile.
    outputs: Vec<(FileId, PathBuf)>,
    is_copied: bool,
}

impl<'a> Replay<'a> {
    /// `None` if the plan leaves files besides its outputs.
    pub fn new(reuse: &'a Reuse, executor: &Executor, plan: &Plan) -> Option<Self> {
        let (mut sources, mut outputs, mut jobs) = (Vec::new(), Vec::new(), Vec::new());
        for job in plan.jobs() {
            let files = job.inputs.iter().chain(&job.outputs);
            let mut args = match &job.tool {
                Tool::Program(_, command) => command.resolve(|file| executor.path_of(plan, file)),
                Tool::Builtin(task) => vec![task.digest().into()],
            };
            args.extend(files.clone().map(|&file| OsString::from(executor.path_of(plan, file))));
            jobs.push(args);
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
    pub fn recall(&self, executor: &Executor, plan: &Plan) -> Option<Vec<u8>> {
        let outputs =
            Vec::from_iter(self.outputs.iter().filter_map(|&(file, _)| match &plan[file] {
                File::Output(path) => Some((file, path.as_path())),
                _ => None,
            }));
        let restored = self.whole.recall().and_then(|recalled| {
            let messages = recalled.messages().to_vec();
            executor.write_outputs(&outputs, |paths| recalled.restore(paths)).map(|()| messages)
        });
        if restored.is_none() {
            self.whole.begin();
        }
        restored
    }

    /// Copies a job's outputs before they are in place, where another build could replace them.
    pub fn add(&mut self, finished: &Report<'_, Job>) {
        self.is_copied &= finished.outcome.is_some_and(|it| it.output.stdout.is_empty());
        for (file, copy) in self.outputs.iter().filter(|(it, _)| finished.job.outputs.contains(it))
        {
            let staged = &finished.paths[*file];
            let is_small = staged.metadata().is_ok_and(|found| found.len() <= LARGEST_OUTPUT);
            self.is_copied = self.is_copied && is_small && fs::copy(staged, copy).is_ok();
        }
    }

    /// Keeps the outputs, and what the jobs have printed.
    pub fn record(self, messages: Vec<u8>) {
        if self.is_copied {
            self.whole.record(messages, &Vec::from_iter(self.outputs.into_iter().map(|it| it.1)));
        }
    }
}
