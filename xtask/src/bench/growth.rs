//! Whether ten times the input takes at most ten times our time and memory.

use std::fmt::Write as _;
use std::fs::{self, File};
use std::path::Path;
use std::process::{Command, Stdio};

use anyhow::{Result, ensure};
use xtask::process::read;
use xtask::sdk::{LLVM_19, LLVM_22};
use xtask::workspace::copy_sources;

use super::link::{self, OPENMP, Packing};
use super::measure::{median, peak_anonymous, wall_and_own};
use super::{Bench, FEW_RUNS, command, verdict};

/// Ten times, and the rest allows for noise.
const GOAL: f64 = 12.0;

pub(super) struct Row {
    pub(super) name: &'static str,
    usual: usize,
    /// Makes the inputs of a size in a directory, and returns the command to measure.
    prepare: fn(&Bench, &Path, usize) -> Result<Command>,
    /// Fails unless that command has done its job.
    check: fn(&Bench, &Path, usize) -> Result<()>,
}

pub(super) const ROWS: &[Row] = &[
    Row { name: "growth: processors", usual: 4, prepare: processors, check: has_images },
    Row {
        name: "growth: link inputs",
        usual: 2_000,
        prepare: |bench, dir, count| link::prepare(bench, dir, count, Packing::Loose),
        check: runs,
    },
    Row {
        name: "growth: archive members",
        usual: 2_000,
        prepare: |bench, dir, count| link::prepare(bench, dir, count, Packing::Archives),
        check: runs,
    },
    Row {
        name: "growth: members of one name",
        usual: 2_000,
        prepare: |bench, dir, count| link::prepare(bench, dir, count, Packing::Namesakes),
        check: runs,
    },
    Row { name: "growth: sections", usual: 7_000, prepare: sections, check: runs },
    Row { name: "growth: MB to bundle", usual: 450, prepare: bundling, check: clang_unbundles },
    Row { name: "growth: MB to unbundle", usual: 450, prepare: unbundling, check: is_unbundled },
    Row { name: "growth: MB to extract", usual: 450, prepare: extracting, check: is_extracted },
];

pub(super) fn run(bench: &Bench, rows: &[&Row]) -> Result<()> {
    println!("\n{:<32}{:>8}{:>10}{:>12}{:>12}", "", "size", "wall", "our CPU", "anonymous");
    for row in rows {
        let (usual, large) = (row.measure(bench, row.usual)?, row.measure(bench, 10 * row.usual)?);
        let [time, memory] = [0, 1].map(|cost| large[cost] / usual[cost]);
        let verdict = verdict(time.max(memory) <= GOAL);
        println!("{:<50}{time:>11.1}x{memory:>11.1}x  {verdict}", format!("  goal: {GOAL}x"));
    }
    Ok(())
}

impl Row {
    /// Prints and returns our CPU seconds and our peak of anonymous memory.
    fn measure(&self, bench: &Bench, size: usize) -> Result<[f64; 2]> {
        let dir = tempfile::tempdir()?;
        let mut command = (self.prepare)(bench, dir.path(), size)?;
        command.stdout(Stdio::null());
        let runs = (0..=FEW_RUNS).map(|_| wall_and_own(&mut command));
        let (wall, own) = runs.collect::<Result<(Vec<_>, Vec<_>)>>()?;
        let (wall, own, memory) = (median(wall), median(own), peak_anonymous(&mut command)?);
        (self.check)(bench, dir.path(), size)?;
        println!("{:<32}{size:>8}{wall:>8.2} s{own:>10.3} s{memory:>9.1} MB", self.name);
        Ok([own, memory])
    }
}

fn processors(bench: &Bench, dir: &Path, count: usize) -> Result<Command> {
    copy_sources("sources", dir)?;
    let mut llc = command(&bench.sdk_dir.bin_dir(&LLVM_22).join("llc"), dir);
    let help = llc.args(["-mtriple=amdgcn", "-mcpu=help"]).output()?.stderr;
    let help = String::from_utf8_lossy(&help);
    let described = help.lines().filter(|line| line.contains("- Select the gfx"));
    let names = described.filter_map(|line| line.split_whitespace().next()).take(count);

    let mut compile = bench.ours(&LLVM_22, dir);
    compile.args(["-O2", "-nogpuinc", "-nogpulib", "-c", "kernel.hip"]);
    compile.args(names.map(|name| format!("--offload-arch={name}")));
    Ok(compile)
}

fn has_images(bench: &Bench, dir: &Path, count: usize) -> Result<()> {
    let listing = read(command(&bench.binaries.join("offload-dump"), dir).arg("kernel.o"))?;
    let images = listing.matches("OFFLOADING IMAGE").count();
    ensure!(images == count, "there are {images} of {count} images");
    Ok(())
}

fn runs(_: &Bench, dir: &Path, count: usize) -> Result<()> {
    link::check(dir, count)
}

/// A program with a section for each of its variables, on the host and on the device.
fn sections(bench: &Bench, dir: &Path, count: usize) -> Result<Command> {
    let (mut variables, mut addresses) = (String::new(), String::new());
    for number in 0..count {
        writeln!(variables, "int v{number} = 1;")?;
        write!(addresses, "&v{number},")?;
    }
    let source = format!(
        "int printf(const char *, ...);
        #pragma omp declare target
        {variables} int *all[] = {{{addresses}}};
        #pragma omp end declare target
        int main(void) {{
          int sum = 0;
          #pragma omp target map(tofrom : sum)
          for (int i = 0; i < {count}; i++) sum += *all[i];
          printf(\"%d\", sum);
        }}"
    );
    fs::write(dir.join("sections.c"), source)?;
    let mut build = bench.ours(&LLVM_19, dir);
    build.args(OPENMP).args(["-fdata-sections", "-fuse-ld=lld", "-x", "c", "sections.c"]);
    Ok(build)
}

/// The second entry of a bundle, which lies beyond all of the first.
const LAST_ENTRY: &str = "the last entry";
const LAST_TARGET: &str = "hip-amdgcn-amd-amdhsa--gfx90a";
const TARGETS: &str = "-targets=hip-amdgcn-amd-amdhsa--gfx906,hip-amdgcn-amd-amdhsa--gfx90a";
const BYTES_PER_MB: u64 = 1_000_000;

fn bundler(program: &Path, dir: &Path) -> Command {
    let mut bundler = command(program, dir);
    bundler.arg("-type=bc");
    bundler
}

fn bundling(bench: &Bench, dir: &Path, megabytes: usize) -> Result<Command> {
    File::create(dir.join("first"))?.set_len(megabytes as u64 * BYTES_PER_MB)?;
    fs::write(dir.join("last"), LAST_ENTRY)?;
    let mut bundle = bundler(&bench.binaries.join("offload-bundler"), dir);
    bundle.args([TARGETS, "-input=first", "-input=last", "-output=bundle"]);
    Ok(bundle)
}

fn clang_unbundles(bench: &Bench, dir: &Path, _: usize) -> Result<()> {
    let mut oracle = bundler(&bench.sdk_dir.bin_dir(&LLVM_22).join("clang-offload-bundler"), dir);
    oracle.args(["-unbundle", "-input=bundle", "-output=-"]).arg(format!("-targets={LAST_TARGET}"));
    ensure!(read(&mut oracle)? == LAST_ENTRY, "clang finds another last entry");
    Ok(())
}

fn unbundling(bench: &Bench, dir: &Path, megabytes: usize) -> Result<Command> {
    read(&mut bundling(bench, dir, megabytes)?)?;
    let mut unbundle = bundler(&bench.binaries.join("offload-bundler"), dir);
    unbundle.args(["-unbundle", TARGETS, "-input=bundle", "-output=one", "-output=two"]);
    Ok(unbundle)
}

fn is_unbundled(_: &Bench, dir: &Path, megabytes: usize) -> Result<()> {
    are_the_entries(["one", "two"].map(|name| dir.join(name)), megabytes)
}

fn extracting(bench: &Bench, dir: &Path, megabytes: usize) -> Result<Command> {
    read(&mut bundling(bench, dir, megabytes)?)?;
    let mut extract = command(&bench.binaries.join("offload-dump"), dir);
    extract.args(["--extract", ".", "bundle"]);
    Ok(extract)
}

fn is_extracted(_: &Bench, dir: &Path, megabytes: usize) -> Result<()> {
    let names = ["bundle.0.gfx906.bin", "bundle.1.gfx90a.bin"];
    are_the_entries(names.map(|name| dir.join(name)), megabytes)
}

fn are_the_entries([first, last]: [impl AsRef<Path>; 2], megabytes: usize) -> Result<()> {
    ensure!(fs::metadata(first)?.len() == megabytes as u64 * BYTES_PER_MB, "an entry is cut off");
    ensure!(fs::read_to_string(last)? == LAST_ENTRY, "the last entry is damaged");
    Ok(())
}
