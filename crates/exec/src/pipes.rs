//! Reads what a child prints, and answers its watch, on one thread.

use std::io;
use std::os::fd::OwnedFd;

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::{Errno, read, retry_on_intr};

use crate::watch::Watch;

/// Reads each pipe to its end.
pub(crate) fn read_all(
    mut pipes: [Option<OwnedFd>; 2],
    mut watch: Option<&mut Watch>,
) -> io::Result<[Vec<u8>; 2]> {
    const PAUSE: Timespec = Timespec { tv_sec: 0, tv_nsec: 5_000_000 };
    let (mut texts, mut buffer) = ([Vec::new(), Vec::new()], [0; 8192]);
    let mut is_trickling = false;
    while pipes.iter().any(Option::is_some) {
        // Pause, or a tool that writes line by line wakes us for each. Its exit ends the pause.
        if std::mem::take(&mut is_trickling) {
            wait_for(&pipes, PollFlags::empty(), &mut watch, Some(&PAUSE))?;
        }
        let Some(index) = wait_for(&pipes, PollFlags::IN, &mut watch, None)? else { continue };
        let Some(pipe) = &pipes[index] else { continue };
        let count = retry_on_intr(|| read(pipe, &mut buffer))?;
        texts[index].extend(&buffer[..count]);
        is_trickling = (1..buffer.len()).contains(&count);
        pipes[index].take_if(|_| count == 0);
    }
    Ok(texts)
}

/// The first of the open pipes that has `events`, or has ended. A call to the watch ends the wait too.
fn wait_for(
    pipes: &[Option<OwnedFd>],
    events: PollFlags,
    watch: &mut Option<&mut Watch>,
    timeout: Option<&Timespec>,
) -> Result<Option<usize>, Errno> {
    let open = pipes.iter().enumerate().filter_map(|(index, pipe)| Some((index, pipe.as_ref()?)));
    let (indices, mut polled): (Vec<_>, Vec<_>) =
        open.map(|(index, pipe)| (index, PollFd::new(pipe, events))).unzip();
    polled.extend(watch.as_deref().map(|watch| PollFd::new(watch, PollFlags::IN)));
    retry_on_intr(|| poll(&mut polled, timeout))?;
    let ready = indices.iter().zip(&polled).find(|(_, pipe)| !pipe.revents().is_empty());
    let (ready, of_watch) = (ready.map(|it| *it.0), polled.get(indices.len()).map(PollFd::revents));
    match (watch.as_deref_mut(), of_watch) {
        (Some(watch), Some(events)) if events.contains(PollFlags::IN) => watch.answer(),
        // The child has ended.
        (_, Some(events)) if !events.is_empty() => *watch = None,
        _ => {}
    }
    Ok(ready)
}
