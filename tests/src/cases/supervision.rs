//! The harness stops a case that hangs, and gives each case the same signal settings.
//!
//! Each case here runs itself again, through a second harness, to have a case to watch.

use std::path::Path;
use std::{env, fs};

use rustix::process::{Pid, Signal, kill_process};

use super::signals::wait_for;
use crate::harness::{Cmd, Scratch, TIME_LIMIT, assert_has, cases};

cases! {
    a_case_that_hangs_is_killed_and_fails: [];
    a_case_ends_with_the_harness: [];
    no_signal_is_ignored_or_blocked: [];
}

/// Tells a case that it is the watched one, and names a file for it to write.
const WATCHED: &str = "E2E_WATCHED";

fn second_harness<'a>(t: &'a Scratch, env_flags: &str, case: &str) -> Cmd<'a> {
    // A harness that is killed leaves its case's directory.
    t.write("killed/.keep", "");
    let harness = t.run("env").args(env_flags).arg(env::current_exe().unwrap());
    let harness = harness.arg("--exact").arg(format!("supervision::{case}"));
    harness.env(WATCHED, t.path("note")).env("TMPDIR", t.path("killed"))
}

/// The watched case leaves an orphan in a session of its own, notes its ID, and hangs.
fn hang_if_watched(t: &Scratch) {
    if let Some(note) = env::var_os(WATCHED) {
        let script = r#"(setsid sleep 600 & echo $! >"$0"); sleep 601"#;
        t.run("sh -c").arg(script).arg(note).ok();
        panic!("nothing stopped the case");
    }
}

/// The orphan's directory in `/proc`.
fn orphan(t: &Scratch) -> String {
    let id = wait_for(|| fs::read_to_string(t.path("note")).ok().filter(|id| id.ends_with('\n')));
    format!("/proc/{}", id.trim_end())
}

/// A process that has ended has no program, even before it is waited for.
fn is_running(process: &str) -> bool {
    Path::new(process).join("exe").exists()
}

fn a_case_that_hangs_is_killed_and_fails(t: &Scratch) {
    hang_if_watched(t);
    let harness = second_harness(t, "", "a_case_that_hangs_is_killed_and_fails");
    let report = harness.env(TIME_LIMIT, "5").exits_with(101).stdout;
    assert_has(&report, &["$ sh -c (setsid", "took over 5 s", "\nsleep 600", "\nsleep 601"]);
    assert!(!is_running(&orphan(t)), "a process has outlived its case");
    assert_eq!(t.files_below("killed"), ["killed/.keep"]);
}

fn a_case_ends_with_the_harness(t: &Scratch) {
    hang_if_watched(t);
    let mut harness = second_harness(t, "", "a_case_ends_with_the_harness").spawn();
    let orphan = orphan(t);
    assert!(is_running(&orphan));
    kill_process(Pid::from_child(&harness), Signal::INT).unwrap();
    harness.wait().unwrap();
    wait_for(|| (!is_running(&orphan)).then_some(()));
}

fn no_signal_is_ignored_or_blocked(t: &Scratch) {
    if let Some(note) = env::var_os(WATCHED) {
        return fs::write(note, t.run("env --list-signal-handling true").ok().stderr).unwrap();
    }
    let flags = "--ignore-signal=HUP,INT,QUIT,TSTP --block-signal=TERM";
    second_harness(t, flags, "no_signal_is_ignored_or_blocked").ok();
    assert_eq!(t.text("note"), "");
}
