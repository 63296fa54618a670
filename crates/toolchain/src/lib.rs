//! Turns actions into jobs, and finds the tools that the jobs run.
//!
//! Clang's internal flags change with every release, so we never write them. We state our
//! decisions in a clang command for one target, ask clang with `-###` what it would run, and wire
//! the files of those commands into our own plan. Jobs are plain data, which the driver runs.

#[doc(hidden)]
pub mod arguments;
mod build;
#[doc(hidden)]
pub mod cc1;
mod clang;
mod compat;
mod compile;
mod doctor;
mod error;
#[cfg(feature = "fuzzing")]
#[doc(hidden)]
pub mod fuzzing;
mod handover;
mod input_format;
mod install;
mod linking;
mod planner;
mod programs;
mod purpose;
#[doc(hidden)]
pub mod searches;
#[cfg(test)]
mod tests;
mod vendor;

pub use build::Build;
pub use clang::without_colours;
#[expect(deprecated)]
pub use compat::{Jobs, Purpose, Runner, Task};
pub use doctor::diagnose;
pub use error::Error;
pub use install::{Compiler, ConfigProbe, Environment};
pub use linking::survey_request;
#[doc(hidden)]
pub use {
    build::Driver,
    compat::job_of,
    handover::Handover,
    input_format::{is_bundle, is_compiled},
    planner::Planner,
};
