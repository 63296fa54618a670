//! The processes that descend from a case's own.
//!
//! A process group or a session would not hold them all: the driver gives each job a group, and
//! `script` starts a session. So the case's process adopts every orphan, and its tree stays whole.

use std::fs;
use std::thread;
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process};

/// A process that has not ended.
struct Process {
    id: Pid,
    parent: Option<Pid>,
}

impl Process {
    fn read(directory: fs::DirEntry) -> Option<Self> {
        let id = Pid::from_raw(directory.file_name().to_str()?.parse().ok()?)?;
        let stat = fs::read(directory.path().join("stat")).ok()?;
        // The line is `ID (NAME) STATE PARENT ...`, and a name may hold anything.
        let stat = String::from_utf8_lossy(&stat);
        let mut fields = stat.rsplit_once(") ")?.1.split(' ');
        fields.next().filter(|&state| state != "Z")?;
        Some(Self { id, parent: Pid::from_raw(fields.next()?.parse().ok()?) })
    }
}

fn descendants(ancestor: Pid) -> Vec<Pid> {
    let all = Vec::from_iter(fs::read_dir("/proc").unwrap().flatten().filter_map(Process::read));
    let (mut found, mut parents) = (Vec::new(), vec![ancestor]);
    while let Some(parent) = parents.pop() {
        for child in all.iter().filter(|process| process.parent == Some(parent)) {
            found.push(child.id);
            parents.push(child.id);
        }
    }
    found
}

/// The command line of each process below `ancestor`.
pub(super) fn command_lines(ancestor: Pid) -> Vec<String> {
    let read = |id: Pid| fs::read(format!("/proc/{}/cmdline", id.as_raw_pid())).ok();
    let lines = descendants(ancestor).into_iter().filter_map(read);
    lines.map(|line| String::from_utf8_lossy(&line).replace('\0', " ")).collect()
}

/// Kills every process below `ancestor`, and those that they start meanwhile.
pub(super) fn kill(ancestor: Pid) {
    // A process that is stuck in the kernel must not hold up the run.
    for _ in 0..1000 {
        let living = descendants(ancestor);
        if living.is_empty() {
            return;
        }
        for id in living {
            // It may have just ended by itself.
            kill_process(id, Signal::KILL).ok();
        }
        thread::sleep(Duration::from_millis(10));
    }
}
