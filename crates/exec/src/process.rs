//! Starts, watches and stops a job's child processes.

use std::ffi::OsString;
use std::fs::File;
use std::io;
use std::path::Path;
use std::process::{Child, Command, Output, Stdio};
use std::sync::{Mutex, MutexGuard, PoisonError};

use rustix::io::retry_on_intr;
use rustix::process::{Pid, Signal, WaitId, WaitIdOptions, waitid};

use crate::error::Failure;
use crate::outcome::Outcome;
use crate::seats::{SEAT_VARIABLE, Seats};
use crate::watch::{self, Watch};
use crate::{pipes, process_group, response_file};

/// A compiler faults in hundreds of megabytes. With huge pages it takes less CPU time, and only
/// its heap gets them, so large blocks are taken from there too.
#[doc(hidden)]
pub const MALLOC_TUNABLES: (&str, &str) = (
    "GLIBC_TUNABLES",
    "glibc.malloc.hugetlb=1:glibc.malloc.top_pad=4194304:glibc.malloc.mmap_threshold=33554432:glibc.malloc.trim_threshold=67108864",
);

/// Starts the programs of one job, so that they can be stopped with it.
#[derive(Debug)]
pub struct Processes<'a> {
    scratch: &'a Path,
    seats: Option<&'a Seats>,
    state: Mutex<State>,
}

#[derive(Debug, Default)]
struct State {
    /// They have not been reaped, so their IDs cannot have passed to other processes.
    children: Vec<Pid>,
    is_cancelled: bool,
}

/// How to start a program.
#[derive(Clone, Copy)]
pub(crate) struct Start<'a> {
    pub(crate) response_file_option: &'a str,
    pub(crate) stdout: Option<&'a Path>,
    pub(crate) is_watched: bool,
}

impl<'a> Processes<'a> {
    pub(crate) fn new(scratch: &'a Path, seats: Option<&'a Seats>) -> Self {
        Self { scratch, seats, state: Mutex::default() }
    }

    /// Runs the program that is the first of `command`. Arguments that are too long for the system go
    /// into a file, which the program takes after `response_file_option`.
    #[doc(hidden)]
    pub fn output(
        &self,
        command: &[OsString],
        response_file_option: &str,
    ) -> Result<Output, Failure> {
        let how = Start { response_file_option, stdout: None, is_watched: false };
        Ok(self.run_with(command, how)?.output)
    }

    /// Like [`output`](Self::output), and learns which paths the program looks up.
    #[doc(hidden)]
    pub fn watch(
        &self,
        command: &[OsString],
        response_file_option: &str,
    ) -> Result<Outcome, Failure> {
        self.run_with(command, Start { response_file_option, stdout: None, is_watched: true })
    }

    pub(crate) fn run_with(
        &self,
        command: &[OsString],
        how: Start<'_>,
    ) -> Result<Outcome, Failure> {
        let program = Path::new(command.first().map_or("".as_ref(), OsString::as_os_str));
        let args = command.get(1..).unwrap_or_default();
        let _seat = self.seats.and_then(|seats| seats.take(|| self.is_cancelled()));
        let (mut child, mut watch) = self.start(program, args, how)?;
        let pipes = [child.stdout.take().map(Into::into), child.stderr.take().map(Into::into)];
        let streams = pipes::read_all(pipes, watch.as_mut());
        let accesses = watch.and_then(Watch::finish);
        let streams = streams.and_then(|streams| {
            let exited = WaitIdOptions::EXITED | WaitIdOptions::NOWAIT;
            retry_on_intr(|| waitid(WaitId::Pid(Pid::from_child(&child)), exited))?;
            Ok(streams)
        });
        if streams.is_err() {
            self.cancel(Signal::KILL);
        }
        self.state().children.retain(|&it| it != Pid::from_child(&child));
        process_group::release(&child);
        match (child.wait(), streams) {
            (Ok(status), Ok([stdout, stderr])) => {
                Ok(Outcome { accesses, ..Output { status, stdout, stderr }.into() })
            }
            (_, Err(cause)) | (Err(cause), _) => Err(Failure::Wait(program.into(), cause)),
        }
    }

    /// Whether the job has been stopped, so that a program's failure says nothing about its input.
    pub fn is_cancelled(&self) -> bool {
        self.state().is_cancelled
    }

    /// Signals the programs that are running, and lets no other start.
    pub(crate) fn cancel(&self, signal: Signal) {
        let mut state = self.state();
        state.is_cancelled = true;
        state.children.iter().for_each(|&child| process_group::signal(child, signal));
    }

    fn start(
        &self,
        program: &Path,
        args: &[OsString],
        how: Start<'_>,
    ) -> Result<(Child, Option<Watch>), Failure> {
        let mut state = self.state();
        if state.is_cancelled {
            return Err(Failure::Start(program.into(), io::ErrorKind::Interrupted.into()));
        }
        let (child, watch) = match spawn(program, args, how, self) {
            Err(Failure::Start(_, cause)) if cause.kind() == io::ErrorKind::ArgumentListTooLong => {
                let args = response_file::shorten(args, how.response_file_option, self.scratch)
                    .map_err(|cause| Failure::Write(self.scratch.into(), cause))?;
                spawn(program, &args, how, self)
            }
            spawned => spawned,
        }?;
        state.children.push(Pid::from_child(&child));
        Ok((child, watch))
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn spawn(
    program: &Path,
    args: &[OsString],
    how: Start<'_>,
    processes: &Processes<'_>,
) -> Result<(Child, Option<Watch>), Failure> {
    let stdout = match how.stdout {
        Some(path) => File::create(path).map_err(|e| Failure::Write(path.to_owned(), e))?.into(),
        None => Stdio::piped(),
    };
    let mut command = Command::new(program);
    command
        .args(args)
        .env("TMPDIR", processes.scratch)
        .envs(processes.seats.map(|_| (SEAT_VARIABLE, "1")))
        .envs(std::env::var_os(MALLOC_TUNABLES.0).is_none().then_some(MALLOC_TUNABLES))
        .stdin(Stdio::null())
        .stdout(stdout)
        .stderr(Stdio::piped());
    let spawned = match how.is_watched {
        true => watch::spawn(&mut command),
        false => process_group::spawn(&mut command).map(|child| (child, None)),
    };
    spawned.map_err(|cause| Failure::Start(program.to_owned(), cause))
}

/// Whether the kernel reports the lookups of this program, when it is run with `argument`.
pub fn can_watch(program: &Path, argument: &str) -> bool {
    let (scratch, command) = (std::env::temp_dir(), [program.into(), argument.into()]);
    Processes::new(&scratch, None).watch(&command, "@").is_ok_and(|it| it.accesses.is_some())
}
