//! The interface between the scheduler and whatever does the work of a job.

use std::error::Error;
use std::process::{ExitStatus, Output};

use crate::error::Failure;
use crate::job_graph::Paths;
use crate::process::Processes;

/// Does the work of jobs: on this machine, from a cache, or elsewhere.
pub trait Runner<J>: Sync {
    /// Whether [`look_up`](Self::look_up) may wait for a server, and so is worth a thread.
    fn looks_up_remotely(&self, _job: &J) -> bool {
        false
    }

    /// Writes the job's outputs without doing its work, if it can. This takes no slot.
    fn look_up(&self, _job: &J, _paths: &Paths) -> Option<Outcome> {
        None
    }

    /// Does the job's work in one slot.
    fn run(&self, job: &J, context: &Context<'_, J>) -> Result<Outcome, Failure>;
}

/// How a job has ended.
#[derive(Debug)]
pub struct Outcome {
    /// Its exit status, and what it printed.
    pub output: Output,
    /// Why it ran or did not, if the runner has something to say.
    pub explanation: Option<String>,
}

impl Outcome {
    /// The outcome of work that was done in this process and printed nothing.
    pub fn of_task(result: Result<(), Box<dyn Error + Send + Sync>>) -> Result<Self, Failure> {
        result.map_err(Failure::Task)?;
        Ok(Output { status: ExitStatus::default(), stdout: Vec::new(), stderr: Vec::new() }.into())
    }
}

impl From<Output> for Outcome {
    fn from(output: Output) -> Self {
        Self { output, explanation: None }
    }
}

/// What a running job may use.
pub struct Context<'a, J> {
    /// Where its files are.
    pub paths: &'a Paths,
    /// Starts its programs.
    pub processes: &'a Processes<'a>,
    /// Schedules independent subjobs, and returns their results in order. They take over the job's
    /// slot until then, and run in parallel if more slots are free. Their failure stops no build.
    pub run_subjobs: &'a dyn Fn(Vec<J>) -> Vec<Result<Outcome, Failure>>,
}
