//! Runs a graph of jobs in parallel.

mod command;
mod plan;

pub use command::{Arg, Command};
pub use plan::{File, FileId, Job, Paths, Plan, Task, Work};
