//! Why a run stopped.

use std::io;
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::ExitStatus;

use signal_hook::consts::{SIGBUS, SIGKILL, SIGXFSZ};
use signal_hook::low_level::signal_name;

/// Why a run stopped, as one whole message for the user.
#[derive(Debug, thiserror::Error)]
#[error(transparent)]
pub struct Error(#[from] Cause);

impl Error {
    /// The signal that interrupted this process, if that is why the run stopped.
    pub fn signal(&self) -> Option<i32> {
        match self.0 {
            Cause::Interrupted(signal) => Some(signal),
            _ => None,
        }
    }

    pub(crate) fn output(path: &Path, cause: io::Error) -> Self {
        Cause::Output(path.to_owned(), cause).into()
    }
}

#[derive(Debug, thiserror::Error)]
pub(crate) enum Cause {
    #[error("{label} failed: {failure}")]
    Job { label: String, failure: Failure },
    #[error("{0}")]
    Query(Failure),
    #[error("cannot write output '{}': {}", .0.display(), reason(.1))]
    Output(PathBuf, io::Error),
    #[error("cannot make a temporary directory in '{}': {}; set TMPDIR to a writable directory", .0.display(), reason(.1))]
    Scratch(PathBuf, io::Error),
    #[error("cannot watch for signals: {}", reason(.0))]
    Signals(io::Error),
    #[error("interrupted by {}", describe_signal(*.0))]
    Interrupted(i32),
}

/// What went wrong with one job.
#[derive(Debug, thiserror::Error)]
#[expect(missing_docs, reason = "the messages say it all")]
pub enum Failure {
    #[error("cannot start '{}': {}", .0.display(), reason(.1))]
    Start(PathBuf, io::Error),
    #[error("'{}' {}", .0.display(), describe_status(*.1))]
    Status(PathBuf, ExitStatus),
    #[error("cannot wait for '{}': {}", .0.display(), reason(.1))]
    Wait(PathBuf, io::Error),
    #[error("cannot write '{}': {}", .0.display(), reason(.1))]
    Write(PathBuf, io::Error),
    #[error("cannot start a thread: {}", reason(.0))]
    Thread(io::Error),
    #[error("{}", with_causes(.0.as_ref()))]
    Task(Box<dyn std::error::Error + Send + Sync>),
    #[error("internal error (a panic)")]
    Panic,
}

/// The system's text for an error, in lower case and without its number.
fn reason(error: &io::Error) -> String {
    let text = error.to_string();
    text.split_once(" (os error").map_or(text.clone(), |(it, _)| it.to_lowercase())
}

fn describe_signal(signal: i32) -> String {
    signal_name(signal).map_or_else(|| format!("signal {signal}"), str::to_owned)
}

fn describe_status(status: ExitStatus) -> String {
    let Some(signal) = status.signal() else {
        return format!("exited with code {}", status.code().unwrap_or_default());
    };
    let usual_cause = match signal {
        SIGKILL => ", as when memory runs out",
        // A tool that writes through a memory map gets this signal in place of an error.
        SIGBUS => ", as when there is no space left on the disk",
        SIGXFSZ => ", since a file has passed the limit on size",
        _ => "",
    };
    format!("was killed by {}{usual_cause}", describe_signal(signal))
}

/// An error and those of its causes that it does not quote already.
fn with_causes(error: &(dyn std::error::Error + 'static)) -> String {
    let causes = std::iter::successors(error.source(), |cause| cause.source());
    causes.map(ToString::to_string).fold(error.to_string(), |text, cause| {
        if text.contains(&cause) { text } else { format!("{text}: {cause}") }
    })
}
