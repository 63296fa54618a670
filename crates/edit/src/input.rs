//! A file to edit, and what becomes of it.

use files::Bytes;

use crate::{Findings, Request, Rope};

#[derive(Debug, Default)]
pub struct Edited {
    pub change: Change,
    pub findings: Findings,
}

#[derive(Debug, Default)]
pub enum Change {
    #[default]
    None,
    Rewritten(Rope),
    /// Only for a file of a directory or wheel.
    Removed,
}

#[derive(Clone, Copy)]
pub(crate) struct Input<'a> {
    pub(crate) bytes: &'a Bytes,
    /// The same file of another build, whose processors are to be added.
    pub(crate) other: Option<&'a Bytes>,
    pub(crate) request: &'a Request,
    /// How many archives and wheels it is in.
    pub(crate) depth: usize,
    /// Whether it is in a directory or wheel.
    pub(crate) is_collected: bool,
    /// Whether some build that is merged has no such file.
    pub(crate) is_lacked: bool,
    /// Whether it is what an edit has written, and is read back.
    pub(crate) is_output: bool,
}
