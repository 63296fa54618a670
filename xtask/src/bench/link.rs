//! The driver's own share of a link of many objects.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Result, ensure};
use xtask::process::read;
use xtask::sdk::LLVM_19;

use super::measure::{median, wall_and_own};
use super::{Bench, RUNS, verdict};

pub(super) const NAME: &str = "link of many objects";

const OBJECTS: usize = 2_000;
const OBJECTS_PER_ARCHIVE: usize = 40;

/// The most that our own work may be of the link, in percent.
const SHARE_GOAL: f64 = 10.0;

pub(super) const OPENMP: [&str; 3] = ["-O2", "-fopenmp", "-fopenmp-targets=x86_64-pc-linux-gnu"];

/// How a link is given its objects.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Packing {
    Loose,
    Archives,
    /// One archive, whose members all have one name.
    Namesakes,
}

pub(super) fn run(bench: &Bench) -> Result<()> {
    println!("\n{:<32}{:>10}{:>12}{:>8}{:>7}", NAME, "wall", "our CPU", "share", "goal");
    for linker in ["-fuse-ld=bfd", "-fuse-ld=lld"] {
        let dir = tempfile::tempdir()?;
        let mut link = prepare(bench, dir.path(), OBJECTS, Packing::Archives)?;
        link.arg(linker);
        let runs = (0..=RUNS).map(|_| wall_and_own(&mut link));
        let (wall, own) = runs.collect::<Result<(Vec<_>, Vec<_>)>>()?;
        check(dir.path(), OBJECTS)?;

        let (wall, own) = (median(wall), median(own));
        let (name, share) = (format!("{OBJECTS} objects, {linker}"), 100.0 * own / wall);
        let verdict = verdict(share < SHARE_GOAL);
        println!("{name:<32}{wall:>8.2} s{own:>10.3} s{share:>7.1}%{SHARE_GOAL:>6}%  {verdict}");
    }
    Ok(())
}

/// The program in `dir` must say that it has run `count` things on the device.
pub(super) fn check(dir: &Path, count: usize) -> Result<()> {
    let ran = read(Command::new(dir.join("a.out")).env("OMP_TARGET_OFFLOAD", "MANDATORY"))?;
    ensure!(ran == count.to_string(), "{ran} of {count} ran");
    Ok(())
}

/// All of one length, so that one can replace another in an object's bytes.
fn unit_name(number: usize) -> String {
    format!("unit{number:06}")
}

/// Makes objects with a kernel each, and a `main` that runs them all. Returns their link.
pub(super) fn prepare(
    bench: &Bench,
    dir: &Path,
    objects: usize,
    packing: Packing,
) -> Result<Command> {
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
    let mut paths = Vec::new();
    for unit in &units {
        for &at in &names {
            object[at..][..unit.len()].copy_from_slice(unit.as_bytes());
        }
        let name = if packing == Packing::Namesakes { "unit" } else { unit };
        let path = format!("{unit}/{name}.o");
        fs::create_dir(dir.join(unit))?;
        fs::write(dir.join(&path), &object)?;
        paths.push(path);
    }
    let inputs = match packing {
        Packing::Loose => paths,
        Packing::Archives => archive(bench, dir, paths.chunks(OBJECTS_PER_ARCHIVE))?,
        Packing::Namesakes => archive(bench, dir, paths.chunks(objects))?,
    };
    let mut link = bench.ours(&LLVM_19, dir);
    link.args(OPENMP).args(["-fuse-ld=lld", "main.o"]).args(inputs);
    Ok(link)
}

fn archive<'a>(
    bench: &Bench,
    dir: &Path,
    groups: impl Iterator<Item = &'a [String]>,
) -> Result<Vec<String>> {
    let archive = |(number, members)| {
        let name = format!("lib{number}.a");
        let mut ar = Command::new(bench.sdk_dir.bin_dir(&LLVM_19).join("llvm-ar"));
        read(ar.current_dir(dir).arg("qcs").arg(&name).args(members)).map(|_| name)
    };
    groups.enumerate().map(archive).collect()
}
