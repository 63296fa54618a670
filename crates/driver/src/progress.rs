//! A line on the terminal that says which jobs a long build is running.

use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::Duration;

use crate::console;
use crate::timeline::Timeline;

/// A build that is over sooner shows nothing.
const PATIENCE: Duration = Duration::from_secs(1);
const REFRESH: Duration = Duration::from_millis(200);

/// Shows the line while `build` runs, and then takes it away.
pub(crate) fn shown_during<T>(timeline: &Timeline, build: impl FnOnce() -> T) -> T {
    thread::scope(|scope| {
        // The painter stops when the sender is dropped.
        let (_sender, receiver) = mpsc::channel::<()>();
        scope.spawn(move || {
            let mut wait = PATIENCE;
            while receiver.recv_timeout(wait) == Err(RecvTimeoutError::Timeout) {
                let jobs = timeline.running();
                console::set_status(&format!("[{} running] {}", jobs.len(), jobs.join(", ")));
                wait = REFRESH;
            }
            console::write(b"");
        });
        build()
    })
}
