//! Reads what a child prints, on one thread.

use std::io;
use std::os::fd::OwnedFd;

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::{Errno, read, retry_on_intr};

/// Reads each pipe to its end.
pub(crate) fn read_all(mut pipes: [Option<OwnedFd>; 2]) -> io::Result<[Vec<u8>; 2]> {
    const PAUSE: Timespec = Timespec { tv_sec: 0, tv_nsec: 5_000_000 };
    let (mut texts, mut buffer) = ([Vec::new(), Vec::new()], [0; 8192]);
    let mut is_trickling = false;
    while pipes.iter().any(Option::is_some) {
        // Pause, or a tool that writes line by line wakes us for each. Its exit ends the pause.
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
