//! Turns the signals that end a build into errors, so that there is time to clean up.

use std::mem::MaybeUninit;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, LazyLock, mpsc};
use std::{io, process, ptr, thread};

use signal_hook::consts::{SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGTSTP};
use signal_hook::iterator::{Handle, Signals};
use signal_hook::{flag, low_level};

use crate::Error;
use crate::error::Cause;

/// Handlers cannot be uninstalled, so they act as the default does while this is set.
static UNGUARDED: LazyLock<Arc<AtomicBool>> = LazyLock::new(Arc::default);

/// Ends the process by `signal`, so that its parent sees why. Drop the executor first.
pub fn die_by(signal: i32) -> ! {
    if let Err(error) = low_level::emulate_default_handler(signal) {
        tracing::debug!(%error, signal, "cannot raise");
    }
    process::exit(128 + signal)
}

/// For a program without an executor: calls `clean_up` when a signal is about to end the process.
pub fn before_dying(clean_up: fn()) {
    let listen = move |mut signals: Signals| {
        if let Some(signal) = signals.forever().next() {
            clean_up();
            die_by(signal)
        }
    };
    in_background(&ending_signals(), listen);
}

/// Hands `signals` to `listen` on a thread of its own, or else leaves them as they are.
pub(crate) fn in_background(signals: &[i32], listen: impl FnOnce(Signals) + Send + 'static) {
    let start = || {
        let queue = Signals::new([0; 0])?;
        let handle = queue.handle();
        thread::Builder::new().spawn(move || listen(queue))?;
        signals.iter().try_for_each(|&signal| handle.add_signal(signal))
    };
    if let Err(error) = start() {
        tracing::debug!(%error, ?signals, "cannot listen");
    }
}

fn ending_signals() -> Vec<i32> {
    [SIGINT, SIGTERM, SIGHUP, SIGQUIT].into_iter().filter(|&it| !is_ignored(it)).collect()
}

/// While this lives, SIGINT, SIGTERM, SIGHUP and SIGQUIT are recorded and do not end the process.
#[derive(Debug)]
pub(crate) struct Interrupts {
    signals: Vec<i32>,
    /// The signal that came, or zero.
    received: Arc<AtomicUsize>,
}

/// Stops a callback of [`Interrupts::subscribe`] when dropped.
pub(crate) struct Subscription(Handle);

impl Interrupts {
    pub(crate) fn install() -> Result<Self, Error> {
        let interrupts = Self { signals: ending_signals(), received: Arc::default() };
        UNGUARDED.store(false, Ordering::SeqCst);
        for &signal in &interrupts.signals {
            flag::register_usize(signal, Arc::clone(&interrupts.received), signal as usize)
                .and_then(|_| flag::register_conditional_default(signal, Arc::clone(&UNGUARDED)))
                .map_err(Cause::Signals)?;
        }
        Ok(interrupts)
    }

    /// Fails once a signal has come.
    pub(crate) fn check(&self) -> Result<(), Error> {
        match self.received.load(Ordering::SeqCst) {
            0 => Ok(()),
            signal => Err(Cause::Interrupted(signal as i32).into()),
        }
    }

    /// Calls `wake` on the next signal. For earlier ones, [`check`](Self::check) afterwards.
    pub(crate) fn subscribe(
        &self,
        wake: impl FnOnce(i32) + Send + 'static,
    ) -> Result<Subscription, Error> {
        let mut signals = Signals::new(&self.signals).map_err(Cause::Signals)?;
        let subscription = Subscription(signals.handle());
        let listen = move || signals.forever().next().map(wake);
        thread::Builder::new().spawn(listen).map_err(Cause::Signals)?;
        Ok(subscription)
    }

    /// Does `work` that may block for ever, and abandons it if a signal comes first.
    pub(crate) fn race(
        &self,
        work: impl FnOnce() -> io::Result<()> + Send + 'static,
    ) -> Result<io::Result<()>, Error> {
        let (done, first) = mpsc::channel();
        let interrupted = done.clone();
        let _subscription = self.subscribe(move |signal| {
            interrupted.send(Err(Cause::Interrupted(signal).into())).ok();
        })?;
        self.check()?;
        match thread::Builder::new().spawn(move || done.send(Ok(work()))) {
            Ok(_) => first.recv().expect("the subscription holds a sender"),
            Err(cause) => Ok(Err(cause)),
        }
    }
}

impl Drop for Interrupts {
    fn drop(&mut self) {
        UNGUARDED.store(true, Ordering::SeqCst);
    }
}

impl Drop for Subscription {
    fn drop(&mut self) {
        self.0.close();
    }
}

/// Whether our parent, such as `nohup`, asked that `signal` be ignored.
pub(crate) fn is_ignored(signal: i32) -> bool {
    exchange_action(signal, None).sa_sigaction == libc::SIG_IGN
}

/// Stops as SIGTSTP would without our handler: not at all, where no shell could make us go on.
pub(crate) fn suspend() {
    let ours = exchange_action(SIGTSTP, None);
    exchange_action(SIGTSTP, Some(libc::sigaction { sa_sigaction: libc::SIG_DFL, ..ours }));
    low_level::raise(SIGTSTP).ok();
    exchange_action(SIGTSTP, Some(ours));
}

#[expect(unsafe_code, reason = "no safe call reads or restores a signal's disposition")]
fn exchange_action(signal: i32, new: Option<libc::sigaction>) -> libc::sigaction {
    let mut old = MaybeUninit::zeroed();
    // SAFETY: zeroes are a valid action, and a new one is the default or was installed before.
    unsafe {
        libc::sigaction(signal, new.as_ref().map_or(ptr::null(), ptr::from_ref), old.as_mut_ptr());
        old.assume_init()
    }
}
