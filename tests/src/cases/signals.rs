//! A build that is stopped at any moment leaves nothing behind, and the next one is right.

use std::fs;
use std::os::unix::process::ExitStatusExt;
use std::process::Child;
use std::thread;
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process};

use super::cache::INCREMENTAL;
use super::{BARE, BARE_TWO, OMP_CPU, run_on_device};
use crate::harness::{Cmd, Jobserver, Scratch, cases};

cases! {
    a_signal_stops_every_stage: [LLVM_19];
    a_signal_at_any_moment_of_a_link: [LLVM_19];
    the_build_after_a_kill_is_right: [LLVM_19];
    children_stop_go_on_and_die_with_the_driver: [LLVM_19];
    the_other_programs_remove_their_drafts: [];
}

const EXACT: &str = "--no-offload-incremental";

/// Each kind of build, with an argument of each program that it starts.
const STAGES: [(&str, &str); 7] = [
    (EXACT, "-###"),
    (EXACT, "-emit-obj"),
    (EXACT, "elf64_amdgpu"),
    (INCREMENTAL, "-###"),
    (INCREMENTAL, "-emit-llvm"),
    (INCREMENTAL, "-x\0ir\0"),
    (INCREMENTAL, "elf64_amdgpu"),
];

const SIGNALS: [Signal; 2] = [Signal::INT, Signal::TERM];

fn compile<'a>(t: &'a Scratch, kind: &str, version: usize) -> Cmd<'a> {
    t.cc(BARE_TWO).args(format!("{kind} -O2 -DVERSION={version} -cuid={version} -c kernel.hip"))
}

/// The driver's children, each with its arguments.
pub(super) fn children(driver: &Child) -> Vec<(String, String)> {
    let parent = format!("\nPPid:\t{}\n", driver.id());
    let child = |process: fs::DirEntry| {
        let read = |name| fs::read_to_string(process.path().join(name)).ok();
        read("status").filter(|status| status.contains(&parent))?;
        Some((process.file_name().into_string().ok()?, read("cmdline")?))
    };
    fs::read_dir("/proc").unwrap().flatten().filter_map(child).collect()
}

/// Sends `signal` while a child has `argument`. Returns the children, unless the build ended first.
fn stop_at(driver: &mut Child, argument: &str, signal: Signal) -> Option<Vec<String>> {
    while driver.try_wait().unwrap().is_none() {
        let children = children(driver);
        let is_there = |(_, arguments): &(String, String)| {
            !arguments.contains("--offload-clang") && arguments.contains(argument)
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
    let (mut versions, jobserver) = (0..100, Jobserver::new(t, 2));
    for ((kind, argument), signal) in STAGES.into_iter().zip(SIGNALS.into_iter().cycle()) {
        let spawn = |version| compile(t, kind, version).env("MAKEFLAGS", &jobserver.flags).spawn();
        let (version, children) = (versions.by_ref())
            .find_map(|it| Some((it, stop_at(&mut spawn(it), argument, signal)?)))
            .expect("every build ended before its signal");
        assert!(children.iter().all(|id| state(id).is_none()));
        assert_nothing_is_left(t, &jobserver);
        assert_is_right(t, kind, version);
    }
}

/// Each build gets its signal a little later than the one before, until one gets to its end.
fn a_signal_at_any_moment_of_a_link(t: &Scratch) {
    let jobserver = Jobserver::new(t, 2);
    let build = || {
        let build = t.cc(OMP_CPU).args("-fuse-ld=lld --no-offload-cache main.c squares.c");
        build.env("MAKEFLAGS", &jobserver.flags)
    };
    build().ok();
    let (whole, printed) = (t.read("a.out"), run_on_device(t));
    let delays = std::iter::successors(Some(Duration::from_micros(500)), |it| Some(*it * 5 / 4));
    for (delay, signal) in delays.zip(SIGNALS.into_iter().cycle()) {
        let mut driver = build().spawn();
        thread::sleep(delay);
        kill_process(Pid::from_child(&driver), signal).unwrap();
        let status = driver.wait().unwrap();

        assert!(status.success() || status.signal() == Some(signal.as_raw()), "{status}");
        assert_nothing_is_left(t, &jobserver);
        assert!(!t.path("a.out").exists() || t.read("a.out") == whole, "the output is damaged");
        if status.success() {
            return assert_eq!(run_on_device(t), printed);
        }
    }
}

#[track_caller]
fn assert_nothing_is_left(t: &Scratch, jobserver: &Jobserver) {
    t.assert_no_temporaries();
    let mut names = fs::read_dir(t.path("")).unwrap().map(|entry| entry.unwrap().file_name());
    assert!(names.all(|name| !name.to_string_lossy().contains("staging")));
    jobserver.assert_has_all_tokens();
}

fn the_build_after_a_kill_is_right(t: &Scratch) {
    let mut versions = 0..100;
    // Nothing can remove a killed driver's temporaries.
    t.write("killed/.keep", "");
    for (kind, argument) in STAGES {
        let spawn = |version| compile(t, kind, version).env("TMPDIR", t.path("killed")).spawn();
        let version =
            versions.find(|&it| stop_at(&mut spawn(it), argument, Signal::KILL).is_some());
        assert_is_right(t, kind, version.expect("every build ended before its signal"));
    }
}

fn children_stop_go_on_and_die_with_the_driver(t: &Scratch) {
    // Clang waits for ever to read this header.
    t.run("mkfifo never.h").ok();
    t.write("killed/.keep", "");
    let compile = t.cc(BARE).args("-c kernel.hip -include never.h --no-offload-cache");
    let mut driver = compile.env("TMPDIR", t.path("killed")).spawn();
    let is_compile = |(_, arguments): &(String, String)| arguments.contains("-cc1");
    let (compiler, _) = wait_for(|| children(&driver).into_iter().find(is_compile));

    let steps: [(Signal, &[_]); 3] = [
        (Signal::TSTP, &[Some('T')]),
        (Signal::CONT, &[Some('S')]),
        (Signal::KILL, &[Some('Z'), None]),
    ];
    for (signal, expected) in steps {
        kill_process(Pid::from_child(&driver), signal).unwrap();
        for id in [&compiler, &driver.id().to_string()] {
            wait_for(|| expected.contains(&state(id)).then_some(()));
        }
    }
    driver.wait().unwrap();
}

/// The first output is a draft while the bundler waits for someone to read the second.
fn the_other_programs_remove_their_drafts(t: &Scratch) {
    let bundler =
        || t.ours("offload-bundler -type=bc -targets=host-x86_64,hip-amdgcn-amd-amdhsa--gfx906");
    bundler().args("-input=idle.c -input=ask.c -output=bundle").ok();
    t.run("mkfifo unread").ok();
    t.run("mkdir out").ok();
    for signal in SIGNALS {
        let mut unbundle =
            bundler().args("-unbundle -input=bundle -output=out/a -output=unread").spawn();
        wait_for(|| t.files_below("out").pop());
        kill_process(Pid::from_child(&unbundle), signal).unwrap();
        assert_eq!(unbundle.wait().unwrap().signal(), Some(signal.as_raw()));
        assert_eq!(t.files_below("out"), [""; 0]);
    }
}

/// The letter that `ps` shows for a process, if there is one.
fn state(id: &str) -> Option<char> {
    let status = fs::read_to_string(format!("/proc/{id}/status")).ok()?;
    status.split_once("State:\t")?.1.chars().next()
}

#[track_caller]
pub(super) fn wait_for<T>(mut event: impl FnMut() -> Option<T>) -> T {
    let deadline = Instant::now() + Duration::from_secs(60);
    loop {
        if let Some(result) = event() {
            return result;
        }
        assert!(Instant::now() < deadline, "it never happened");
        thread::sleep(Duration::from_millis(1));
    }
}

#[track_caller]
fn assert_is_right(t: &Scratch, kind: &str, version: usize) {
    compile(t, kind, version).ok();
    compile(t, kind, version).args("--no-offload-cache -o plain.o").ok();
    assert!(t.read("kernel.o") == t.read("plain.o"), "the objects differ");
}
