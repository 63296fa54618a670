//! A line on the terminal that says which jobs a long build is running.

use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use crate::console;
use crate::timeline::Timeline;

/// A build that is over sooner shows nothing.
const PATIENCE: Duration = Duration::from_secs(1);
const REFRESH: Duration = Duration::from_millis(200);

/// Dropping it takes the line away.
pub(crate) struct Progress(Option<(Sender<()>, JoinHandle<()>)>);

pub(crate) fn show(timeline: &Timeline) -> Progress {
    let (stop, stopped) = mpsc::channel();
    let timeline = timeline.clone();
    let painter = thread::spawn(move || {
        let mut wait = PATIENCE;
        while stopped.recv_timeout(wait) == Err(RecvTimeoutError::Timeout) {
            let jobs = timeline.running();
            console::set_status(&format!("[{} running] {}", jobs.len(), jobs.join(", ")));
            wait = REFRESH;
        }
        console::write(b"");
    });
    Progress(Some((stop, painter)))
}

impl Drop for Progress {
    fn drop(&mut self) {
        if let Some((stop, painter)) = self.0.take() {
            drop(stop);
            painter.join().ok();
        }
    }
}
