//! Command lines in which files stay typed until the job starts.

use std::ffi::{OsStr, OsString};
use std::iter;
use std::path::{Path, PathBuf};

use crate::job_graph::FileId;

/// One argument of a command line.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum Arg {
    /// An argument that is passed as it is.
    Text(OsString),
    /// The path of a file.
    File(FileId),
    /// A prefix joined to the path of a file, such as `-fx=PATH`.
    Joined(OsString, FileId),
}

macro_rules! text_from {
    ($($text:ty),*) => {$(
        impl From<$text> for Arg {
            fn from(text: $text) -> Self {
                Self::Text(text.into())
            }
        }
    )*};
}

text_from!(&str, String, &String, &OsStr, OsString, &OsString, &Path, PathBuf, &PathBuf);

impl From<FileId> for Arg {
    fn from(file: FileId) -> Self {
        Self::File(file)
    }
}

/// A program and its arguments.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Command {
    /// What to start.
    pub program: PathBuf,
    /// The arguments after the program.
    pub args: Vec<Arg>,
    /// A file that takes the standard output. Only the deprecated `Executor::run` heeds it.
    pub stdout: Option<FileId>,
}

impl Command {
    /// A command with no arguments.
    pub fn new(program: impl Into<PathBuf>) -> Self {
        Self { program: program.into(), args: Vec::new(), stdout: None }
    }

    /// The command whose program is the first of `args`.
    #[doc(hidden)]
    pub fn from_arguments(args: &[OsString]) -> Self {
        Self::new(args.first().cloned().unwrap_or_default()).args(args.iter().skip(1))
    }

    /// Adds one argument.
    #[must_use]
    pub fn arg(mut self, arg: impl Into<Arg>) -> Self {
        self.args.push(arg.into());
        self
    }

    /// Adds several arguments.
    #[must_use]
    pub fn args(mut self, args: impl IntoIterator<Item = impl Into<Arg>>) -> Self {
        self.args.extend(args.into_iter().map(Into::into));
        self
    }

    /// The files among its arguments.
    #[doc(hidden)]
    pub fn files(&self) -> impl Iterator<Item = FileId> {
        self.args.iter().filter_map(|arg| match arg {
            Arg::File(file) | Arg::Joined(_, file) => Some(*file),
            Arg::Text(_) => None,
        })
    }

    /// The program and its arguments, with each file at the path that `locate` gives.
    #[doc(hidden)]
    pub fn resolve(&self, locate: impl Fn(FileId) -> PathBuf) -> Vec<OsString> {
        let args = self.args.iter().map(|arg| match arg {
            Arg::Text(text) => text.clone(),
            Arg::File(file) => locate(*file).into(),
            Arg::Joined(prefix, file) => {
                let mut joined = prefix.clone();
                joined.push(locate(*file));
                joined
            }
        });
        iter::once(self.program.clone().into()).chain(args).collect()
    }
}
