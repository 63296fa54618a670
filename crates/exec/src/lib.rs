//! Runs a graph of jobs in parallel, and shows the user what a serial run would have shown.
//!
//! A [`JobGraph`] is plain data: jobs, and the [`File`]s that they read and write. An [`Executor`]
//! gives each job to a [`Runner`] as soon as its inputs exist and a slot is free. Jobs end in any
//! order, but they *retire* in the order of the graph: only then are their messages reported and
//! their outputs put in place.
//!
//! The graph can grow while it runs. A job that has retired may add jobs to its end, through the
//! [`Observer`], and a running job may hand parts of its work out as jobs, through its [`Context`].

mod command;
mod compat;
mod edges;
mod error;
mod executor;
mod job_graph;
mod lock_file;
mod memory;
mod outcome;
mod output;
mod pipes;
mod pool;
mod process;
mod process_group;
mod response_file;
mod runner;
mod schedule;
mod scratch;
mod seats;
mod shortcut;
mod signals;
mod slots;
mod staging;
#[cfg(test)]
mod tests;
mod watch;

pub use command::{Arg, Command};
pub use error::Error;
pub use executor::Executor;
pub use job_graph::{File, FileId, Paths};
#[cfg(feature = "fuzzing")]
#[doc(hidden)]
pub use memory::check_reports;
#[doc(hidden)]
pub use process::MALLOC_TUNABLES;
pub use process::Processes;
pub use signals::{before_dying, die_by};
#[expect(deprecated)]
pub use {
    compat::{Finished, Job, Leash, Plan, Task, Work},
    shortcut::{Call, Shortcut},
};
#[doc(hidden)]
pub use {
    error::Failure,
    executor::{Observer, Report},
    job_graph::{JobGraph, Schedulable},
    outcome::Outcome,
    process::can_watch,
    runner::{Context, Runner},
    seats::{SEAT_VARIABLE, take_a_seat},
    slots::count_as_a_job,
    watch::{Access, Intent},
};
