//! The place for a cache: between a job and its program.

use std::ffi::OsString;
use std::path::PathBuf;
use std::process::Output;

use crate::Leash;

/// A command that is about to run, with its files at their paths.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Call {
    /// What the job is called in messages.
    pub label: String,
    /// The program and its arguments.
    pub words: Vec<OsString>,
    /// The files that it reads and that earlier jobs have written.
    pub inputs: Vec<PathBuf>,
    /// The files that it writes.
    pub outputs: Vec<PathBuf>,
    /// The one of them that takes its standard output.
    pub stdout: Option<PathBuf>,
}

/// Gives commands their results in some cheaper way than running them.
pub trait Shortcut: Sync {
    /// Whether [`recall`](Self::recall) may wait for a server, and so is worth a thread. It is then
    /// asked about many commands at once.
    fn is_distant(&self) -> bool;

    /// Writes the outputs without starting a program, if it can. This takes no slot.
    fn recall(&self, call: &Call) -> Option<Output>;

    /// Does the work of `call`, with one program at a time. `None` has it run as it is.
    fn perform(&self, call: &Call, leash: &Leash<'_>) -> Option<Output>;
}
