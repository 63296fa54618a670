//! Interruptions. Each test runs in a process of its own.

use std::io::Write;
use std::os::unix::process::ExitStatusExt;

use rustix::process::{Pid, Signal, kill_process};
use signal_hook::consts::{SIGHUP, SIGTERM};
use signal_hook::low_level::raise;

use super::*;

/// Runs `plan` as a program would, and ends by the signal that interrupts it.
fn run_until_interrupted(plan: &TestPlan) -> ! {
    let mut executor = Executor::new(jobs(2)).unwrap();
    let signal = run(&mut executor, plan).1.unwrap_err().signal().unwrap();
    drop(executor);
    crate::die_by(signal)
}

fn start_alone(dir: &TestDir) -> process::Command {
    let mut command = alone(&["--default-signal"], dir.0.path());
    command.env("TMPDIR", dir.0.path()).stdout(process::Stdio::null());
    command
}

#[test]
fn a_signal_stops_the_children_and_leaves_nothing_behind() {
    if let Some(dir) = if_alone() {
        let mut plan = Plan::default();
        for name in ["a", "b"] {
            let stdout = Some(plan.file(File::Output(dir.join(format!("{name}.o")))));
            let blocked = Command::new("cat").arg(dir.join(name));
            plan.push(command(name, Command { stdout, ..blocked }));
        }
        run_until_interrupted(&plan);
    }
    for signal in [Signal::INT, Signal::TERM, Signal::HUP] {
        let (dir, server) = (TestDir::new(), ::jobserver::Client::new(1).unwrap());
        let (fifos, mut command) = ([dir.fifo("a"), dir.fifo("b")], start_alone(&dir));
        server.configure_make(&mut command);
        let mut child = command.spawn().unwrap();
        let held = fifos.map(|fifo| hold(&fifo));
        assert_eq!(server.available().unwrap(), 0);

        kill_process(Pid::from_child(&child), signal).unwrap();
        assert_eq!(child.wait().unwrap().signal(), Some(signal.as_raw()));
        assert!(held.iter().all(|mut fifo| fifo.write_all(b"anyone?").is_err()));
        assert_eq!(dir.names(), ["a", "b"]);
        assert_eq!(server.available().unwrap(), 1);
    }
}

#[test]
fn a_signal_ends_the_wait_for_an_outputs_reader() {
    if let Some(dir) = if_alone() {
        let (mut plan, text) = (Plan::default(), "x".repeat(4 << 20));
        let output = plan.file(File::Output(dir.join("out")));
        plan.push(write(output, text.leak()));
        run_until_interrupted(&plan);
    }
    let dir = TestDir::new();
    let fifo = dir.fifo("out");
    let mut child = start_alone(&dir).spawn().unwrap();
    let _idle_reader = fs::File::open(fifo).unwrap();
    kill_process(Pid::from_child(&child), Signal::TERM).unwrap();
    assert_eq!(child.wait().unwrap().signal(), Some(SIGTERM));
    assert_eq!(dir.names(), ["out"]);
}

#[test]
fn a_signal_between_calls_is_noticed_by_the_next() {
    if if_alone().is_none() {
        return assert_passes(&mut alone(&["--default-signal"], Path::new("")));
    }
    let mut executor = executor(1);
    raise(SIGTERM).unwrap();
    let error = executor.capture(&[vec!["true".into()]]).unwrap_err();
    assert_eq!(error.to_string(), "interrupted by SIGTERM");
    assert_eq!(run(&mut executor, &Plan::default()).1.unwrap_err().signal(), Some(SIGTERM));
}

#[test]
fn a_signal_that_was_ignored_stays_ignored() {
    if if_alone().is_none() {
        return assert_passes(&mut alone(&["--ignore-signal=HUP"], Path::new("")));
    }
    let mut executor = executor(1);
    raise(SIGHUP).unwrap();
    assert!(executor.capture(&[vec!["true".into()]]).unwrap()[0].status.success());
}

#[test]
fn signals_end_the_process_again_once_the_executor_is_gone() {
    if if_alone().is_some() {
        drop(executor(1));
        return raise(SIGTERM).unwrap();
    }
    assert_eq!(start_alone(&TestDir::new()).status().unwrap().signal(), Some(SIGTERM));
}
