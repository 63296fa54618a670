//! Turns the signals that end a build into errors, so that there is time to clean up.

use std::mem::MaybeUninit;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, LazyLock, mpsc};
use std::{io, process, ptr, thread};

use signal_hook::consts::{SIGHUP, SIGINT, SIGQUIT, SIGTERM};
use signal_hook::iterator::{Handle, Signals};
use signal_hook::{flag, low_level};

use crate::Error;
use crate::error::Kind;

/// Handlers cannot be uninstalled, so they act as the default does while this is set.
static UNGUARDED: LazyLock<Arc<AtomicBool>> = LazyLock::new(Arc::default);

/// Ends the process by `signal`, so that its parent sees why. Drop the executor first.
pub fn die_by(signal: i32) -> ! {
    if let Err(error) = low_level::emulate_default_handler(signal) {
        tracing::debug!(%error, signal, "cannot raise");
    }
    process::exit(128 + signal)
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
        let signals =
            [SIGINT, SIGTERM, SIGHUP, SIGQUIT].into_iter().filter(|&s| !is_ignored(s)).collect();
        let interrupts = Self { signals, received: Arc::default() };
        UNGUARDED.store(false, Ordering::SeqCst);
        for &signal in &interrupts.signals {
            flag::register_usize(signal, Arc::clone(&interrupts.received), signal as usize)
                .and_then(|_| flag::register_conditional_default(signal, Arc::clone(&UNGUARDED)))
                .map_err(Kind::Signals)?;
        }
        Ok(interrupts)
    }

    /// Fails once a signal has come.
    pub(crate) fn check(&self) -> Result<(), Error> {
        match self.received.load(Ordering::SeqCst) {
            0 => Ok(()),
            signal => Err(Kind::Interrupted(signal as i32).into()),
        }
    }

    /// Calls `wake` on the next signal. For earlier ones, [`check`](Self::check) afterwards.
    pub(crate) fn subscribe(
        &self,
        wake: impl FnOnce(i32) + Send + 'static,
    ) -> Result<Subscription, Error> {
        let mut signals = Signals::new(&self.signals).map_err(Kind::Signals)?;
        let subscription = Subscription(signals.handle());
        let listen = move || signals.forever().next().map(wake);
        thread::Builder::new().spawn(listen).map_err(Kind::Signals)?;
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
            interrupted.send(Err(Kind::Interrupted(signal).into())).ok();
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
#[expect(unsafe_code, reason = "no safe call reads a signal's disposition")]
pub(crate) fn is_ignored(signal: i32) -> bool {
    let mut action = MaybeUninit::<libc::sigaction>::zeroed();
    // SAFETY: with no new action the call only fills `action`, for which zeroes are valid too.
    let action = unsafe {
        libc::sigaction(signal, ptr::null(), action.as_mut_ptr());
        action.assume_init()
    };
    action.sa_sigaction == libc::SIG_IGN
}
