//! What the scheduler is given to run, and how a worker carries out one job of it.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::process::{ExitStatus, Output};

use crate::error::Failure;
use crate::{Call, Error, Leash, Paths, Shortcut, Task};

/// The jobs of one run, known by their indices.
pub(crate) trait Batch<'a> {
    /// Whether the jobs that follow may run after this one has ended so.
    fn accepts(&self, index: usize, status: ExitStatus) -> bool;

    fn label(&self, index: usize) -> String;

    fn is_long(&self, _index: usize) -> bool {
        false
    }

    fn launch(&mut self, index: usize) -> Launch<'a>;

    /// Takes the outcomes in order. An error ends the run.
    fn retire(&mut self, index: usize, outcome: Outcome) -> Result<(), Error>;
}

/// A job whose paths are known.
pub(crate) enum Launch<'a> {
    Program(Call),
    Task(&'a dyn Task, Paths),
}

pub(crate) type Outcome = Result<Output, Failure>;

/// A panic becomes a failure, or the loop would wait for this job for ever.
pub(crate) fn perform(
    launch: &Launch<'_>,
    shortcut: Option<&dyn Shortcut>,
    leash: &Leash<'_>,
) -> Outcome {
    let work = || match launch {
        Launch::Program(call) => match shortcut.and_then(|it| it.perform(call, leash)) {
            Some(output) => Ok(output),
            None => leash.run_into(&call.words, call.stdout.as_deref()),
        },
        Launch::Task(task, paths) => {
            task.run(paths).map_err(Failure::Task)?;
            Ok(Output { status: ExitStatus::default(), stdout: vec![], stderr: vec![] })
        }
    };
    catch_unwind(AssertUnwindSafe(work)).unwrap_or(Err(Failure::Panic))
}
