//! Makes children stop, go on and die with this process.
//!
//! Each leads a process group of its own, so that cancelling it reaches what it started. The price
//! is that signals for our group, such as the terminal's, miss them.

use std::io;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command};
use std::sync::{Mutex, MutexGuard, Once, PoisonError};

use rustix::process::{self, Pid, Signal};
use signal_hook::consts::SIGTSTP;
use signal_hook::iterator::Signals;

use crate::signals::{in_background, is_ignored, suspend};

/// The children that have not been reaped, so that their IDs cannot have passed to others.
static CHILDREN: Mutex<Vec<Pid>> = Mutex::new(Vec::new());

fn children() -> MutexGuard<'static, Vec<Pid>> {
    CHILDREN.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Starts a child, which dies if the calling thread does. [`release`] it before reaping it.
pub(crate) fn spawn(command: &mut Command) -> io::Result<Child> {
    static LISTENER: Once = Once::new();
    LISTENER.call_once(pass_on_suspension);
    let parent = process::getpid();
    let die_with_parent = move || {
        process::set_parent_process_death_signal(Some(Signal::KILL))?;
        // It may have died before we asked.
        (process::getppid() == Some(parent)).then_some(()).ok_or(io::ErrorKind::Other.into())
    };
    // SAFETY: the closure makes two system calls, and neither allocates nor takes a lock.
    #[expect(unsafe_code, reason = "only the child itself can ask for this signal")]
    let command = unsafe { command.process_group(0).pre_exec(die_with_parent) };

    // One at a time, so that no child holds the pipes of another that is being started.
    let mut children = children();
    command.spawn().inspect(|child| children.push(Pid::from_child(child)))
}

pub(crate) fn release(child: &Child) {
    children().retain(|&known| known != Pid::from_child(child));
}

/// Signals a child and all that it has started.
pub(crate) fn signal(child: Pid, signal: Signal) {
    if let Err(error) = process::kill_process_group(child, signal) {
        tracing::debug!(%error, "cannot signal");
    }
}

/// Ctrl-Z stops the children and then this process, and they go on when it does.
fn pass_on_suspension() {
    let listen = |mut requests: Signals| {
        for _ in &mut requests {
            let children = children();
            children.iter().for_each(|&child| signal(child, Signal::STOP));
            suspend();
            children.iter().for_each(|&child| signal(child, Signal::CONT));
        }
    };
    if !is_ignored(SIGTSTP) {
        in_background(&[SIGTSTP], listen);
    }
}
