//! How the work is shared between a farm and this machine.

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::time::Duration;
use std::{fs, thread};

use bazel_remote_apis::google::bytestream::WriteRequest;
use prost::Message as _;
use rustix::process::{Pid, Signal, kill_process};

use super::gate::{Gate, Message};
use super::{
    EXECUTOR, SLOW, SLOW_FLAGS, casd, device, equipped, light, only, processes_with, unique_tag,
    wait_until,
};
use crate::cases::BARE;
use crate::cases::cache::compare::Build;
use crate::harness::{Scratch, assert_has, cases};

cases! {
    the_compiler_is_hashed_once: [LLVM_19, BUILDBOX, TOOLS];
    the_farm_command_prints_a_variable_that_works: [LLVM_19, BUILDBOX];
    waiting_drivers_hold_no_slot_and_little_memory: [LLVM_19, BUILDBOX];
    local_compilers_are_as_many_as_cores: [LLVM_19];
    a_pipeline_of_drivers_ends: [LLVM_19];
    a_hit_and_a_cheap_job_never_connect: [LLVM_19, BUILDBOX];
}

fn cores() -> usize {
    thread::available_parallelism().unwrap().get()
}

fn waiting_drivers_hold_no_slot_and_little_memory(t: &Scratch) {
    const DRIVERS: usize = 4;
    let (farm, is_open) = (casd(t), Arc::new(AtomicBool::new(false)));
    let uploads = Arc::new(Mutex::new(BTreeMap::<String, usize>::new()));
    let (flag, log) = (Arc::clone(&is_open), Arc::clone(&uploads));
    let gate = Gate::before(&farm, move |method, message| {
        match (method, message) {
            ("Execute", _) => wait_until("the gate opens", || flag.load(SeqCst)),
            ("Write", Message::Requests(chunks)) => {
                let name = WriteRequest::decode(&chunks[0][..]).unwrap().resource_name;
                *log.lock()
                    .unwrap()
                    .entry(name.split_once("blobs/").unwrap().1.into())
                    .or_default() += 1;
            }
            _ => {}
        }
        Ok(())
    });
    let drivers = Vec::from_iter((0..DRIVERS).map(|number| {
        let line =
            format!("{BARE} --offload-arch=gfx906,gfx90a -DN={number} -c kernel.hip -o {number}.o");
        only(t.cc(line), &gate.url).env("OFFLOAD_JOBS", "1").spawn()
    }));
    wait_until("each compilation has been sent", || gate.count("Execute") == 3 * DRIVERS);
    for driver in &drivers {
        // The drivers share the program's code, so each counts with its part of that.
        let memory = fs::read_to_string(format!("/proc/{}/smaps_rollup", driver.id())).unwrap();
        let resident = memory.lines().find_map(|line| line.strip_prefix("Pss:")).unwrap();
        let kilobytes: u32 = resident.trim_end_matches("kB").trim().parse().unwrap();
        assert!(kilobytes * 1024 < 20_000_000, "a waiting driver takes {kilobytes} kB");
    }
    is_open.store(true, SeqCst);
    drivers.into_iter().for_each(|mut driver| assert!(driver.wait().unwrap().success()));
    let uploads = uploads.lock().unwrap();
    assert!(uploads.len() > 2 && uploads.values().all(|&count| count == 1), "{uploads:?}");
}

/// The jobs are too small to be sent, and some commands have no offloading in them.
fn local_compilers_are_as_many_as_cores(t: &Scratch) {
    let tag = unique_tag();
    for name in ["slow.hip", "slow.cpp"] {
        t.write(name, &format!("#define TENTHS 2\n{SLOW}"));
    }
    let mut drivers = Vec::from_iter((0..3 * cores()).map(|number| {
        let line = match number % 3 {
            0 => "slow.cpp".into(),
            _ => format!("{BARE} --offload-arch=gfx90a --offload-device-only slow.hip"),
        };
        let command =
            t.cc(format!("{line} {SLOW_FLAGS} -D TAG={tag} -DN={number} -S -o {number}.s"));
        command.env(EXECUTOR, "grpc://127.0.0.1:1").spawn()
    }));
    let compilers = || {
        let is_clang = |id: &i32| {
            fs::read_link(format!("/proc/{id}/exe")).is_ok_and(|it| it.ends_with("clang"))
        };
        Vec::from_iter(processes_with(&[&format!("TAG={tag}")]).into_iter().filter(is_clang))
    };
    let mut most = 0;
    while drivers.iter_mut().any(|driver| driver.try_wait().unwrap().is_none()) {
        // One may end and another start during a look, so only those in two looks have run together.
        let (first, second) = (compilers(), compilers());
        most = most.max(first.iter().filter(|id| second.contains(id)).count());
        thread::sleep(Duration::from_millis(20));
    }
    assert!(drivers.into_iter().all(|mut driver| driver.wait().unwrap().success()));
    assert_eq!(most, cores());
}

fn a_hit_and_a_cheap_job_never_connect(t: &Scratch) {
    let farm = casd(t);
    let gate = Gate::before(&farm, |_, _| Ok(()));
    let cheap = Build::explained(t, 0, device(t, "a").env(EXECUTOR, &gate.url));
    assert_has(cheap.compile("gfx90a"), &["ran here, as it costs less than a round trip"]);
    Build::explained(t, 0, only(device(t, "a"), &gate.url)).assert_all_hit();
    assert_eq!(gate.count("GetCapabilities"), 0);
}

/// There is one seat, and more text than a pipe holds.
fn a_pipeline_of_drivers_ends(t: &Scratch) {
    t.write("large.c", &String::from_iter((0..20_000).map(|it| format!("int v{it};\n"))));
    let [first, second] = ["-S -emit-llvm large.c -o /dev/stdout", "-x ir -c - -o large.o"]
        .map(|it| t.cc(it).quoted());
    let pipeline = t.run("timeout 60 taskset -c 0 sh -c").arg(format!("{first} | {second}"));
    pipeline.env(EXECUTOR, "grpc://127.0.0.1:1").ok();
    assert!(t.read("large.o").len() > 20_000);
}

fn the_farm_command_prints_a_variable_that_works(t: &Scratch) {
    let xtask = std::env::current_exe().unwrap().with_file_name("xtask");
    let mut farm = Command::new(xtask).arg("farm").stdout(Stdio::piped()).spawn().unwrap();
    let line = BufReader::new(farm.stdout.take().unwrap()).lines().next().unwrap().unwrap();
    let (name, url) = line.strip_prefix("export ").unwrap().split_once('=').unwrap();
    let said = t.cc("--offload-doctor").env(name, url).ok().stdout;
    kill_process(Pid::from_child(&farm), Signal::TERM).unwrap();
    assert!(farm.wait().unwrap().success());
    assert_has(&said, &[&format!("The farm at {url} works")]);
}

fn the_compiler_is_hashed_once(t: &Scratch) {
    let farm = equipped(t);
    t.run("mkdir out").ok();
    let [first, second] = ["a", "b"].map(|tag| {
        let strace = t.run("strace -f -y -e trace=read -o log");
        only(light(t, tag), &farm.url()).under(strace).ok();
        t.text("log").lines().filter(|it| it.contains("libLLVM")).count()
    });
    // The loader reads its first bytes for each clang.
    assert!(first > 100 && second < 10, "it was read {first} and {second} times");
}
