//! The job cache, by topic. Nearly every build here is compared with one that has no cache.

pub(super) mod compare;
mod coverage;
mod exact;
mod explain;
mod faults;
mod hits;
pub(super) mod incremental;
mod links;
mod odd_names;
mod random;
mod released;
mod settings;
mod stale;
mod tool;

use std::path::PathBuf;

use super::BARE;
use crate::harness::{Case, Cmd, Scratch};
use compare::{Build, compared};

pub(super) const TOPICS: [&[Case]; 12] = [
    coverage::CASES,
    released::CASES,
    exact::CASES,
    random::CASES,
    links::CASES,
    stale::CASES,
    hits::CASES,
    odd_names::CASES,
    explain::CASES,
    faults::CASES,
    settings::CASES,
    tool::CASES,
];

/// The cache's directory when no variable names one, as seen from the case's own.
const DIRECTORY: &str = "../home/.cache/offload-cc";

pub(super) const INCREMENTAL: &str = "--offload-incremental";

const HOST: &str = "the host";
const DEVICE: &str = "gfx90a";

/// Compiles HIP for `DEVICE` into `out/unit.o`. A processor in `args` is a second one.
fn hip_command<'a>(t: &'a Scratch, args: &str) -> Cmd<'a> {
    t.cc(format!("{BARE} --offload-arch={DEVICE} -O2 -c -o out/unit.o {args}"))
}

/// Runs that command with and without the cache.
#[track_caller]
fn hip(t: &Scratch, args: &str) -> Build {
    compared(t, || hip_command(t, args))
}

/// [`hip_command`] as an incremental build.
fn incremental_command<'a>(t: &'a Scratch, args: &str) -> Cmd<'a> {
    hip_command(t, args).arg(INCREMENTAL)
}

#[track_caller]
fn incremental(t: &Scratch, args: &str) -> Build {
    compared(t, || incremental_command(t, args))
}

/// Like [`hip`], for OpenMP.
#[track_caller]
fn openmp(t: &Scratch, args: &str) -> Build {
    let flags = format!("-fopenmp {BARE} --offload-arch={DEVICE} -O1 -c -o out/unit.o {args}");
    compared(t, || t.cc(&flags))
}

/// Writes `unit.hip`: `start`, then a kernel that stores `value`.
fn write_unit(t: &Scratch, start: &str, value: &str) {
    let kernel = format!("__global__ void store(int *place) {{ *place = {value}; }}");
    t.write("unit.hip", &format!("#include \"bare_hip.h\"\n{start}\n{kernel}\n"));
}

#[track_caller]
fn edit(t: &Scratch, file: &str, old: &str, new: &str) {
    let text = t.text(file);
    assert!(text.contains(old), "{file} lacks `{old}`");
    t.write(file, &text.replace(old, new));
}

/// Writes `large.h`, which is large enough for a preamble to pay, and yet quick to parse.
fn write_large_header(t: &Scratch) {
    let name = "a_long_name_".repeat(20);
    let functions: String = (0..1200).map(|number| format!("int {name}{number}();\n")).collect();
    t.write("large.h", &format!("#pragma once\n#include \"bare_hip.h\"\n{functions}"));
}

/// The files of the store's entries.
fn entries(t: &Scratch) -> Vec<PathBuf> {
    let files = t.files_below(DIRECTORY).into_iter().map(|file| t.path(&file));
    files.filter(|file| file.file_name().unwrap().len() == 62).collect()
}
