//! Runs a graph of jobs in parallel, and shows the user what a serial run would have shown.
//!
//! A [`Plan`] is plain data: [`Job`]s, and the [`File`]s that they read and write. An [`Executor`]
//! starts each job as soon as its inputs exist and a slot is free. Jobs finish in any order, but
//! they *retire* in plan order: only then are their messages reported and their outputs put in
//! place.

mod batch;
mod command;
mod edges;
mod error;
mod executor;
mod family;
mod memory;
mod output;
mod pipes;
mod plan;
mod pool;
mod process;
mod response_file;
mod schedule;
mod scratch;
mod shortcut;
mod signals;
mod slots;
mod stage;
#[cfg(test)]
mod tests;

pub use command::{Arg, Command};
pub use error::Error;
pub use executor::Executor;
pub use plan::{File, FileId, Job, Paths, Plan, Task, Work};
pub use process::Leash;
pub use shortcut::{Call, Shortcut};
pub use signals::{before_dying, die_by};
#[doc(hidden)]
pub use slots::count_as_a_job;
pub use stage::Finished;
