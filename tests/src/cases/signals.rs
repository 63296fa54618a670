//! A build that is stopped at any stage leaves nothing behind, and the next one is right.

use std::fs;
use std::os::unix::process::ExitStatusExt;
use std::process::Child;
use std::thread;
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process};

use super::BARE_TWO;
use crate::harness::{Cmd, Scratch, cases};

cases! {
    a_signal_stops_every_stage: [LLVM_19];
    the_build_after_a_kill_is_right: [LLVM_19];
}

/// A word of each program that a cached compile starts.
const STAGES: [&str; 4] = ["-###", "-emit-llvm", "-x\0ir\0", "elf64_amdgpu"];

fn compile<'a>(t: &'a Scratch, version: usize) -> Cmd<'a> {
    t.cc(BARE_TWO).args(format!("-O2 -DVERSION={version} -cuid={version} -c kernel.hip"))
}

/// The driver's children, each with its words.
fn children(driver: &Child) -> Vec<(String, String)> {
    let parent = format!("\nPPid:\t{}\n", driver.id());
    let child = |process: fs::DirEntry| {
        let read = |name| fs::read_to_string(process.path().join(name)).ok();
        read("status").filter(|status| status.contains(&parent))?;
        Some((process.file_name().into_string().ok()?, read("cmdline")?))
    };
    fs::read_dir("/proc").unwrap().flatten().filter_map(child).collect()
}

/// Sends `signal` while a child has `word`. Returns the children, unless the build ended first.
fn stop_at(driver: &mut Child, word: &str, signal: Signal) -> Option<Vec<String>> {
    while driver.try_wait().unwrap().is_none() {
        let children = children(driver);
        let is_there = |(_, words): &(String, String)| {
            !words.contains("--offload-clang") && words.contains(word)
        };
        if children.iter().any(is_there) {
            kill_process(Pid::from_child(driver), signal).unwrap();
            let ended_by = driver.wait().unwrap().signal()?;
            assert_eq!(ended_by, signal.as_raw());
            return Some(children.into_iter().map(|(id, _)| id).collect());
        }
        thread::sleep(Duration::from_millis(1));
    }
    None
}

fn a_signal_stops_every_stage(t: &Scratch) {
    let mut versions = 0..100;
    for (word, signal) in STAGES.into_iter().zip([Signal::INT, Signal::TERM].into_iter().cycle()) {
        let (version, children) = (versions.by_ref())
            .find_map(|it| Some((it, stop_at(&mut compile(t, it).spawn(), word, signal)?)))
            .expect("every build ended before its signal");
        assert!(children.iter().all(|id| !fs::exists(format!("/proc/{id}")).unwrap()));
        assert_eq!(t.files_below("../tmp"), [""; 0]);
        assert!(t.files_below("").iter().all(|name| !name.contains("staging")));
        assert_is_right(t, version);
    }
}

fn the_build_after_a_kill_is_right(t: &Scratch) {
    let mut versions = 0..100;
    // Nothing can remove a killed driver's temporaries.
    t.write("killed/.keep", "");
    for word in STAGES {
        let spawn = |version| compile(t, version).env("TMPDIR", t.path("killed")).spawn();
        let version = versions.find(|&it| stop_at(&mut spawn(it), word, Signal::KILL).is_some());
        assert_is_right(t, version.expect("every build ended before its signal"));
    }
}

#[track_caller]
fn assert_is_right(t: &Scratch, version: usize) {
    compile(t, version).ok();
    compile(t, version).args("--no-offload-cache -o plain.o").ok();
    assert!(t.read("kernel.o") == t.read("plain.o"), "the objects differ");
}
