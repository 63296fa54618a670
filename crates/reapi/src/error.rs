//! Why a call has failed.

use std::io;

use bazel_remote_apis::google::rpc;
use tonic::{Code, Status};

/// Its text has no secret in it once it has left the crate.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error("it was cancelled")]
    Cancelled,
    #[error("it has not finished within the time limit")]
    TimeLimit,
    /// What the server or the connection has reported.
    #[error("{1}")]
    Status(Code, String),
    #[error("{0}")]
    Other(String),
}

impl Error {
    pub(crate) fn code(&self) -> Option<Code> {
        if let Self::Status(code, _) = self { Some(*code) } else { None }
    }

    /// Whether the same request may succeed a moment later. A broken stream has one of the last three.
    pub(crate) fn is_transient(&self) -> bool {
        use Code::*;
        matches!(
            self.code(),
            Some(Unavailable | Aborted | ResourceExhausted | Cancelled | Internal | Unknown)
        )
    }

    pub(crate) fn stalled() -> Self {
        Self::Status(Code::DeadlineExceeded, "it does not answer".into())
    }

    /// Checks the status of one part of a reply.
    pub(crate) fn check(status: Option<rpc::Status>) -> Result<(), Self> {
        match status.filter(|it| it.code != 0) {
            Some(status) => Err(Status::new(status.code.into(), status.message).into()),
            None => Ok(()),
        }
    }
}

impl From<Status> for Error {
    fn from(status: Status) -> Self {
        // A proxy may answer with a page of HTML, of which only the status is of use.
        if let Some((_, page)) = status.message().split_once("response with status: ") {
            let code =
                if page.starts_with('4') { Code::PermissionDenied } else { Code::Unavailable };
            return Self::Status(code, format!("it answered {page}"));
        }
        // A failure of the connection says little until its last cause.
        let causes = std::iter::successors(std::error::Error::source(&status), |it| it.source());
        let text = causes.last().map(ToString::to_string);
        let text = text
            .unwrap_or_else(|| format!("it answered {:?}: {}", status.code(), status.message()));
        let hint = text.contains("InvalidContentType").then_some("; if it has no TLS, use grpc://");
        Self::Status(status.code(), text + hint.unwrap_or_default())
    }
}

impl From<io::Error> for Error {
    fn from(cause: io::Error) -> Self {
        Self::Other(cause.to_string())
    }
}
