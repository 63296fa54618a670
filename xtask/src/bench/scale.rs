//! The driver's own share of a link of many objects, and how it grows.

use std::fs;
use std::path::Path;
use std::process::Command;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use nix::sys::wait::{Id, WaitPidFlag, waitid};
use nix::time::clock_getcpuclockid;
use nix::unistd::Pid;
use xtask::process::{read, show};
use xtask::sdk::LLVM_19;

use super::{Bench, RUNS, median, verdict};

pub(super) const NAME: &str = "link of many objects";

const USUAL: usize = 2_000;
const ROWS: [(usize, &str); 3] = [(USUAL, "bfd"), (USUAL, "lld"), (10 * USUAL, "lld")];
const OBJECTS_PER_ARCHIVE: usize = 40;

/// The most that our own work may be of the smaller link, in percent.
const SHARE_GOAL: f64 = 10.0;

/// Ten times the objects should take ten times the work. The rest allows for noise.
const GROWTH_GOAL: f64 = 12.0;

const OPENMP: [&str; 3] = ["-O2", "-fopenmp", "-fopenmp-targets=x86_64-pc-linux-gnu"];

pub(super) fn run(bench: &Bench) -> Result<()> {
    println!("\n{:<32}{:>10}{:>12}{:>8}{:>7}", NAME, "wall", "our CPU", "share", "goal");
    let mut work = Vec::new();
    for (objects, linker) in ROWS {
        let (wall, own) = measure(bench, objects, linker)?;
        let name = format!("{objects} objects, -fuse-ld={linker}");
        let share = 100.0 * own / wall;
        print!("{name:<32}{wall:>8.2} s{own:>10.3} s{share:>7.1}%");
        if objects == USUAL {
            print!("{SHARE_GOAL:>6}%  {}", verdict(share < SHARE_GOAL));
        }
        println!();
        work.push(own);
    }
    let growth = work[2] / work[1];
    let verdict = verdict(growth <= GROWTH_GOAL);
    println!("{:<54}{growth:>7.1}x{GROWTH_GOAL:>6}x  {verdict}", "growth of our CPU time");
    Ok(())
}

/// The median seconds of the link, and of the driver's own CPU time.
fn measure(bench: &Bench, objects: usize, linker: &str) -> Result<(f64, f64)> {
    let dir = tempfile::tempdir()?;
    let inputs = make_inputs(bench, dir.path(), objects)?;
    let mut link = bench.ours(&LLVM_19, dir.path());
    link.args(OPENMP).arg(format!("-fuse-ld={linker}")).args(inputs);
    let runs = (0..=RUNS).map(|_| time(&mut link));
    let (wall, own) = runs.collect::<Result<(Vec<_>, Vec<_>)>>()?;

    let mut program = Command::new(dir.path().join("a.out"));
    let kernels_run = read(program.env("OMP_TARGET_OFFLOAD", "MANDATORY"))?;
    ensure!(kernels_run == objects.to_string(), "{kernels_run} of {objects} kernels ran");
    Ok((median(wall), median(own)))
}

/// All of one length, so that one can replace another in an object's bytes.
fn unit_name(number: usize) -> String {
    format!("unit{number:06}")
}

/// Makes archives of objects with a kernel each, and a `main` that runs them all.
fn make_inputs(bench: &Bench, dir: &Path, objects: usize) -> Result<Vec<String>> {
    let units: Vec<_> = (0..objects).map(unit_name).collect();
    let first = &units[0];
    let region = "int ran = 0;\n#pragma omp target map(from : ran)\nran = 1;\nreturn ran;";
    fs::write(dir.join("unit.c"), format!("int {first}(void) {{\n{region}\n}}\n"))?;
    read(bench.ours(&LLVM_19, dir).args(OPENMP).args(["-c", "-x", "c", "unit.c"]))?;

    let main = format!(
        "int printf(const char *, ...);
        typedef int unit(void);
        unit {list};
        unit *const units[] = {{{list}}};
        int main(void) {{
          int ran = 0;
          for (int i = 0; i < {objects}; i++) ran += units[i]();
          printf(\"%d\", ran);
        }}",
        list = units.join(", ")
    );
    fs::write(dir.join("main.c"), main)?;
    read(bench.clang(&LLVM_19, dir).args(["-c", "-x", "c", "main.c"]))?;

    let mut object = fs::read(dir.join("unit.o"))?;
    let names: Vec<_> =
        (0..object.len()).filter(|&at| object[at..].starts_with(first.as_bytes())).collect();
    let mut inputs = vec!["main.o".to_owned()];
    for members in units.chunks(OBJECTS_PER_ARCHIVE) {
        let archive = format!("lib{}.a", inputs.len());
        let mut ar = Command::new(bench.sdk.bin_dir(&LLVM_19).join("llvm-ar"));
        ar.current_dir(dir).arg("qcs").arg(&archive);
        for unit in members {
            for &at in &names {
                object[at..][..unit.len()].copy_from_slice(unit.as_bytes());
            }
            let member = format!("{unit}.o");
            fs::write(dir.join(&member), &object)?;
            ar.arg(member);
        }
        read(&mut ar)?;
        inputs.push(archive);
    }
    Ok(inputs)
}

/// The seconds that a command takes, and the CPU seconds of its process without its children.
fn time(command: &mut Command) -> Result<(f64, f64)> {
    let start = Instant::now();
    let mut child = command.spawn()?;
    let pid = Pid::from_raw(child.id().try_into()?);
    // A process's clock goes when it is reaped.
    waitid(Id::Pid(pid), WaitPidFlag::WEXITED | WaitPidFlag::WNOWAIT)?;
    let wall = start.elapsed().as_secs_f64();
    let own = clock_getcpuclockid(pid)?.now()?;
    let status = child.wait()?;
    ensure!(status.success(), "`{}` failed ({status})", show(command));
    Ok((wall, Duration::from(own).as_secs_f64()))
}
