//! Without a jobserver, a user's drivers share the cores, and leave memory for each other.

use std::process::Child;
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process};

use super::BARE;
use super::parallel::five_compiles;
use super::signals::{children, wait_for};
use crate::harness::{Cmd, Namespace, Scratch, cases, skip};

cases! {
    ninja_runs_at_most_half_as_many_more: [LLVM_19, TOOLS];
    a_late_driver_waits_for_extra_jobs: [LLVM_19, TOOLS];
    a_driver_waits_only_once_for_stuck_jobs: [LLVM_19, TOOLS];
    a_killed_driver_holds_no_slot: [LLVM_19, TOOLS];
    a_command_without_offloading_counts: [LLVM_19, TOOLS];
    short_memory_means_one_job: [LLVM_19, TOOLS];
    a_cpu_quota_is_the_number_of_cores: [LLVM_19, TOOLS];
}

fn on_two_cores<'a>(t: &'a Scratch, command: Cmd<'a>) -> Cmd<'a> {
    let status = std::fs::read_to_string("/proc/self/status").unwrap();
    if !status.contains("Cpus_allowed_list:\t0-") {
        skip("cores 0 and 1 are not both available");
    }
    command.under(t.run("taskset --cpu-list 0,1"))
}

fn ninja_runs_at_most_half_as_many_more(t: &Scratch) {
    let rule = format!("rule cc\n command = {} -o $out\n", five_compiles(t).quoted());
    t.write("build.ninja", &format!("{rule}build a.o: cc\nbuild b.o: cc\nbuild c.o: cc\n"));
    let peak = on_two_cores(t, t.run("ninja -j2")).peak_compiles();
    assert!((2..=3).contains(&peak), "{peak} compilers ran on two cores");
}

/// Starts a driver whose `count` compiles all wait for a header that never comes.
fn stuck_driver(t: &Scratch, args: &str, count: usize) -> Child {
    t.run("mkfifo never.h").succeeds();
    // Nothing can remove a killed driver's temporaries.
    t.write("killed/.keep", "");
    let compile = t.cc(format!("{args} -include never.h --no-offload-cache -o stuck.o"));
    let driver = on_two_cores(t, compile.env("TMPDIR", t.path("killed"))).spawn();
    wait_for(|| (compilers(&driver) == count).then_some(()));
    driver
}

fn with_three_stuck_jobs(t: &Scratch) -> Child {
    stuck_driver(t, &format!("{BARE} --offload-arch=gfx906,gfx90a -c kernel.hip"), 3)
}

fn compilers(driver: &Child) -> usize {
    children(driver).iter().filter(|(_, arguments)| arguments.contains("-cc1")).count()
}

fn end(mut driver: Child) {
    driver.kill().unwrap();
    driver.wait().unwrap();
}

fn a_late_driver_waits_for_extra_jobs(t: &Scratch) {
    let first = with_three_stuck_jobs(t);
    let mut late = on_two_cores(t, five_compiles(t)).spawn();
    let start = Instant::now();
    while start.elapsed() < Duration::from_secs(2) {
        assert!(compilers(&late) == 0 && late.try_wait().unwrap().is_none(), "it did not wait");
        std::thread::sleep(Duration::from_millis(10));
    }
    // A suspended build holds up no other.
    kill_process(Pid::from_child(&first), Signal::TSTP).unwrap();
    assert!(late.wait().unwrap().success());
    end(first);
}

/// Waiting before each of its five compiles would take 100 seconds.
fn a_driver_waits_only_once_for_stuck_jobs(t: &Scratch) {
    let first = with_three_stuck_jobs(t);
    let has_ended = on_two_cores(t, five_compiles(t).under(t.run("timeout 90"))).succeeds();
    end(first);
    assert!(has_ended);
}

fn a_killed_driver_holds_no_slot(t: &Scratch) {
    end(with_three_stuck_jobs(t));
    assert!(on_two_cores(t, five_compiles(t)).peak_compiles() >= 2);
}

fn a_command_without_offloading_counts(t: &Scratch) {
    let others = [(); 2].map(|()| stuck_driver(t, "-fno-integrated-cc1 -c answer.c", 1));
    let peak = on_two_cores(t, five_compiles(t)).peak_compiles();
    for mut clang in others {
        rustix::process::kill_process_group(Pid::from_child(&clang), Signal::KILL).unwrap();
        clang.wait().unwrap();
    }
    assert_eq!(peak, 1);
}

/// The most compiles at once, with these files in place of the kernel's. The driver's control
/// groups are `/job/step`, in both versions.
fn peak_with(t: &Scratch, files: &[(&str, &str)]) -> usize {
    let inside = Namespace::new(t);
    inside.mount_disk("/sys/fs/cgroup".as_ref(), 64);
    inside.run("mkdir -p /sys/fs/cgroup/job/step /sys/fs/cgroup/memory/job/step").ok();
    inside.run("touch /sys/fs/cgroup/job/step/cgroup.controllers").ok();
    for (number, (path, text)) in files.iter().enumerate() {
        t.write(&format!("file{number}"), text);
        let verb = if path.starts_with("/proc") { "mount --bind" } else { "cp" };
        inside.run(format!("{verb} file{number} {path}")).ok();
    }
    t.write("groups", "0::/job/step\n4:memory:/job/step\n");
    t.write_script("grouped", "mount --bind groups /proc/$$/cgroup && exec \"$@\"");
    five_compiles(t).under(inside.run("./grouped")).peak_compiles()
}

fn short_memory_means_one_job(t: &Scratch) {
    let [version_2, version_1] = [
        [
            ("/sys/fs/cgroup/job/memory.max", "4000000000"),
            ("/sys/fs/cgroup/job/memory.current", "3800000000"),
        ],
        [
            ("/sys/fs/cgroup/memory/job/step/memory.limit_in_bytes", "4000000000"),
            ("/sys/fs/cgroup/memory/job/step/memory.usage_in_bytes", "3800000000"),
        ],
    ];
    let machine = [("/proc/meminfo", "MemTotal: 8000000 kB\nMemAvailable: 300000 kB\n")];
    assert_eq!([&version_2[..], &version_1, &machine].map(|files| peak_with(t, files)), [1; 3]);

    let page_cache = ("/sys/fs/cgroup/job/memory.stat", "anon 1\ninactive_file 3000000000\n");
    assert!(peak_with(t, &[version_2[0], version_2[1], page_cache]) > 1);
}

fn a_cpu_quota_is_the_number_of_cores(t: &Scratch) {
    assert_eq!(peak_with(t, &[("/sys/fs/cgroup/job/step/cpu.max", "100000 100000\n")]), 1);
}
