//! Starts, watches and stops one child process.

use std::ffi::OsString;
use std::fs::File;
use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStderr, ChildStdout, Command, Output, Stdio};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::{Errno, read, retry_on_intr};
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
        let [stdout, stderr] =
            read_all([self.stdout.map(Into::into), self.stderr.map(Into::into)])?;
        let exited = WaitIdOptions::EXITED | WaitIdOptions::NOWAIT;
        retry_on_intr(|| waitid(WaitId::Pid(self.pid), exited))?;
        Ok((stdout, stderr))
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

/// Reads each pipe to its end.
fn read_all(mut pipes: [Option<OwnedFd>; 2]) -> io::Result<[Vec<u8>; 2]> {
    const PAUSE: Timespec = Timespec { tv_sec: 0, tv_nsec: 5_000_000 };
    let (mut texts, mut buffer) = ([Vec::new(), Vec::new()], [0; 8192]);
    let mut is_trickling = false;
    while pipes.iter().any(Option::is_some) {
        // A tool that writes line by line would wake us for each. Only its end cuts this short.
        if is_trickling {
            wait_for(&pipes, PollFlags::empty(), Some(&PAUSE))?;
        }
        let index = wait_for(&pipes, PollFlags::IN, None)?.unwrap_or_default();
        let Some(pipe) = &pipes[index] else { continue };
        let count = retry_on_intr(|| read(pipe, &mut buffer))?;
        texts[index].extend(&buffer[..count]);
        is_trickling = (1..buffer.len()).contains(&count);
        pipes[index].take_if(|_| count == 0);
    }
    Ok(texts)
}

/// The first of the open pipes that has `events`, or has ended.
fn wait_for(
    pipes: &[Option<OwnedFd>],
    events: PollFlags,
    timeout: Option<&Timespec>,
) -> Result<Option<usize>, Errno> {
    let open = pipes.iter().enumerate().filter_map(|(index, pipe)| Some((index, pipe.as_ref()?)));
    let (indices, mut polled): (Vec<_>, Vec<_>) =
        open.map(|(index, pipe)| (index, PollFd::new(pipe, events))).unzip();
    retry_on_intr(|| poll(&mut polled, timeout))?;
    Ok(polled.iter().position(|pipe| !pipe.revents().is_empty()).map(|found| indices[found]))
}
