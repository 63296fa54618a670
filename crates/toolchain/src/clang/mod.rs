//! Asking clang, with `-###`, what it would run.

mod command;
mod job_list;
pub(crate) mod linker_wrapper;
pub(crate) mod packer;
mod query;

pub(crate) use command::{ToolCommand, with_files};
pub use job_list::without_colours;
pub(crate) use job_list::{JobList, JobLists};
pub(crate) use query::{Queries, Query, QueryId};

/// Stands for a link's inputs in a query, so that clang never opens them.
pub(crate) const INPUTS_MARKER: &str = "offload-cc-inputs";
