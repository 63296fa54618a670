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
use crate::{family, pipes, response_file};

/// A compiler faults in hundreds of megabytes. With huge pages it takes less CPU time.
const MALLOC_TUNABLES: (&str, &str) =
    ("GLIBC_TUNABLES", "glibc.malloc.hugetlb=1:glibc.malloc.top_pad=4194304");

/// Starts the programs of one job, so that they can be stopped with it.
#[derive(Debug)]
pub struct Leash<'a> {
    scratch: &'a Path,
    state: Mutex<State>,
}

#[derive(Debug, Default)]
struct State {
    /// It has not been reaped, so its ID cannot have passed to another process.
    child: Option<Pid>,
    is_cancelled: bool,
}

impl<'a> Leash<'a> {
    pub(crate) fn new(scratch: &'a Path) -> Self {
        Self { scratch, state: Mutex::default() }
    }

    /// Runs the program that is the first of `words`, unless it cannot start or the job is cancelled.
    pub fn run(&self, words: &[OsString]) -> Option<Output> {
        self.run_into(words, None).ok()
    }

    pub(crate) fn run_into(
        &self,
        words: &[OsString],
        stdout: Option<&Path>,
    ) -> Result<Output, Failure> {
        let program = Path::new(words.first().map_or("".as_ref(), OsString::as_os_str));
        let mut child = self.start(program, words.get(1..).unwrap_or_default(), stdout)?;
        let pipes = [child.stdout.take().map(Into::into), child.stderr.take().map(Into::into)];
        let streams = pipes::read_all(pipes).and_then(|streams| {
            let exited = WaitIdOptions::EXITED | WaitIdOptions::NOWAIT;
            retry_on_intr(|| waitid(WaitId::Pid(Pid::from_child(&child)), exited))?;
            Ok(streams)
        });
        if streams.is_err() {
            self.cancel(Signal::KILL);
        }
        self.state().child = None;
        family::release(&child);
        match (child.wait(), streams) {
            (Ok(status), Ok([stdout, stderr])) => Ok(Output { status, stdout, stderr }),
            (_, Err(cause)) | (Err(cause), _) => Err(Failure::Wait(program.into(), cause)),
        }
    }

    /// Whether the job has been stopped, so that a program's failure says nothing about its input.
    pub fn is_cancelled(&self) -> bool {
        self.state().is_cancelled
    }

    /// Signals the program that is running, and lets no other start.
    pub(crate) fn cancel(&self, signal: Signal) {
        let mut state = self.state();
        state.is_cancelled = true;
        if let Some(child) = state.child {
            family::signal(child, signal);
        }
    }

    fn start(
        &self,
        program: &Path,
        args: &[OsString],
        stdout: Option<&Path>,
    ) -> Result<Child, Failure> {
        let mut state = self.state();
        if state.is_cancelled {
            return Err(Failure::Start(program.into(), io::ErrorKind::Interrupted.into()));
        }
        let child = match spawn(program, args, stdout, self.scratch) {
            Err(Failure::Start(_, cause)) if cause.kind() == io::ErrorKind::ArgumentListTooLong => {
                let args = response_file::shorten(program, args, self.scratch)
                    .map_err(|cause| Failure::Write(self.scratch.into(), cause))?;
                spawn(program, &args, stdout, self.scratch)
            }
            spawned => spawned,
        }?;
        state.child = Some(Pid::from_child(&child));
        Ok(child)
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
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
    let mut command = Command::new(program);
    command
        .args(args)
        .env("TMPDIR", scratch)
        .envs(std::env::var_os(MALLOC_TUNABLES.0).is_none().then_some(MALLOC_TUNABLES))
        .stdin(Stdio::null())
        .stdout(stdout)
        .stderr(Stdio::piped());
    family::spawn(&mut command).map_err(|cause| Failure::Start(program.to_owned(), cause))
}
