//! Starts, watches and stops one child process.

use std::ffi::OsString;
use std::fs::File;
use std::io::{self, Read};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStderr, ChildStdout, Command, Output, Stdio};
use std::thread;

use rustix::io::retry_on_intr;
use rustix::process::{Pid, Signal, WaitId, WaitIdOptions, kill_process_group, waitid};

use crate::error::Failure;
use crate::response_file;

/// A child that has not been reaped, so that its ID cannot have passed to another process.
///
/// It leads a process group of its own, so that stopping it also stops what it started.
pub(crate) struct Process {
    program: PathBuf,
    child: Child,
}

/// The part of a [`Process`] on which a worker thread blocks.
pub(crate) struct Watcher {
    pid: Pid,
    stdout: Option<ChildStdout>,
    stderr: Option<ChildStderr>,
}

/// What a child wrote to standard output and to standard error.
pub(crate) type Streams = (Vec<u8>, Vec<u8>);

impl Process {
    /// Starts the program that is the first of `words`.
    pub(crate) fn start(
        words: &[OsString],
        stdout: Option<&Path>,
        scratch: &Path,
    ) -> Result<(Self, Watcher), Failure> {
        let program = words.first().map(PathBuf::from).unwrap_or_default();
        let args = words.get(1..).unwrap_or_default();
        let mut child = match spawn(&program, args, stdout, scratch) {
            Err(Failure::Start(_, cause)) if cause.kind() == io::ErrorKind::ArgumentListTooLong => {
                let args = response_file::shorten(args, scratch)
                    .map_err(|cause| Failure::Write(scratch.to_owned(), cause))?;
                spawn(&program, &args, stdout, scratch)
            }
            spawned => spawned,
        }?;
        let pid = Pid::from_child(&child);
        let watcher = Watcher { pid, stdout: child.stdout.take(), stderr: child.stderr.take() };
        Ok((Self { program, child }, watcher))
    }

    pub(crate) fn signal(&self, signal: Signal) {
        if let Err(error) = kill_process_group(Pid::from_child(&self.child), signal) {
            tracing::debug!(%error, program = %self.program.display(), "cannot signal");
        }
    }

    /// Reaps the child, given what its [`Watcher`] returned.
    pub(crate) fn reap(mut self, streams: io::Result<Streams>) -> Result<Output, Failure> {
        if streams.is_err() {
            self.signal(Signal::KILL);
        }
        match (self.child.wait(), streams) {
            (Ok(status), Ok((stdout, stderr))) => Ok(Output { status, stdout, stderr }),
            (_, Err(cause)) | (Err(cause), _) => Err(Failure::Wait(self.program, cause)),
        }
    }
}

impl Watcher {
    /// Blocks until the child has exited, and leaves it to be reaped.
    pub(crate) fn wait(self) -> io::Result<Streams> {
        let streams = thread::scope(|scope| {
            let stdout = thread::Builder::new().spawn_scoped(scope, || read_all(self.stdout))?;
            let stderr = read_all(self.stderr)?;
            let stdout = stdout.join().unwrap_or_else(|_| Err(io::ErrorKind::Other.into()))?;
            io::Result::Ok((stdout, stderr))
        })?;
        let exited = WaitIdOptions::EXITED | WaitIdOptions::NOWAIT;
        retry_on_intr(|| waitid(WaitId::Pid(self.pid), exited))?;
        Ok(streams)
    }
}

fn spawn(
    program: &Path,
    args: &[OsString],
    stdout: Option<&Path>,
    scratch: &Path,
) -> Result<Child, Failure> {
    let stdout = match stdout {
        Some(path) => File::create(path).map_err(|e| Failure::Write(path.to_owned(), e))?.into(),
        None => Stdio::piped(),
    };
    Command::new(program)
        .args(args)
        .env("TMPDIR", scratch)
        .stdin(Stdio::null())
        .stdout(stdout)
        .stderr(Stdio::piped())
        .process_group(0)
        .spawn()
        .map_err(|cause| Failure::Start(program.to_owned(), cause))
}

fn read_all(pipe: Option<impl Read>) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    if let Some(mut pipe) = pipe {
        pipe.read_to_end(&mut bytes)?;
    }
    Ok(bytes)
}
