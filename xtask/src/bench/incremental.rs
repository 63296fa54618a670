//! Incremental builds of real code, from an empty cache to the first edit, against sid's clang 21.

use std::fs;
use std::process::Command;

use anyhow::{Result, ensure};
use xtask::process::{Cost, cost, read};
use xtask::real::{Build, Compile, Sample, Site, Way};

use super::measure::median_cost;
use super::{Bench, FEW_RUNS, verdict};

/// The project is `scale.cu` and the first of ggml's other short sources, by name.
const LIGHT_FILES: usize = 20;
const LARGEST_LIGHT_FILE: u64 = 6000;
const PROJECT: (&str, f64) = ("incremental: 20 light ggml files, ninja -j2", 3.0);

/// `argmax.cu` has ggml's headers in an order of its own, so it gets no preamble.
const UNSHARED: (&str, &str, f64) =
    ("incremental: a file without a preamble", "argmax.cu", 1.0 / 1.1);

/// It has ten copies of each of the light files.
const LARGE_PROJECT: &str = "incremental: the cache of 200 files, 4 GPUs";
const COPIES: usize = 10;
const MORE_PROCESSORS: [&str; 3] =
    ["--offload-arch=gfx90a", "--offload-arch=gfx942", "--offload-arch=gfx1030"];

/// A build that makes a preamble may take twice clang's CPU time.
const COLD_GOAL: f64 = 0.5;

struct Subject {
    name: &'static str,
    /// Or else ggml's `scale.cu`.
    sample: Option<Sample>,
    more_flags: &'static [&'static str],
    /// An expression in a kernel. The edit adds a number to it.
    expression: &'static str,
    /// Clang's CPU time over ours, for the first edit.
    goal: f64,
}

const SCALE: Subject = Subject {
    name: "incremental: scale.cu",
    sample: None,
    more_flags: &[],
    expression: "(x[i]) + bias",
    goal: 6.0,
};

const OPENMP: Subject = Subject {
    name: "incremental: C++ with OpenMP",
    sample: Some(Sample::OPENMP),
    expression: "x[i] * x[i]",
    goal: 3.0,
    ..SCALE
};

const DECLARE_TARGET: &str =
    concat!(env!("CARGO_MANIFEST_DIR"), "/../tests/samples/declare_target.h");

const SUBJECTS: [Subject; 6] = [
    SCALE,
    Subject { name: "incremental: scale.cu with -g", more_flags: &["-g"], goal: 5.0, ..SCALE },
    Subject {
        name: "incremental: Kokkos",
        sample: Some(Sample::KOKKOS),
        expression: "i * 2.0",
        goal: 3.3,
        ..SCALE
    },
    Subject {
        name: "incremental: CUDA with Thrust",
        sample: Some(Sample::THRUST),
        expression: "x * x",
        goal: 3.0,
        ..SCALE
    },
    OPENMP,
    Subject {
        name: "incremental: declare target",
        more_flags: &["-include", DECLARE_TARGET],
        ..OPENMP
    },
];

/// The names of the rows.
pub(super) fn names() -> impl Iterator<Item = &'static str> {
    SUBJECTS.iter().map(|subject| subject.name).chain([PROJECT.0, UNSHARED.0, LARGE_PROJECT])
}

pub(super) fn run(bench: &Bench, filter: &str) -> Result<()> {
    let directory = tempfile::tempdir()?;
    let site = Site::new(bench.sdk_dir, bench.binaries, &directory.path().join("site"))?;
    let ggml = Build::configure(&site, Way::Clang)?;

    let columns = format!("{:>10}{:>10}{:>12}{:>8}", "clang", "ccache", "offload-cc", "ratio");
    println!("\n{:<46}{:>40}{:>40}", "A ratio is clang's time over ours", "wall time", "CPU time");
    println!("{:<46}{columns}{columns}{:>8}", "", "goal");
    if PROJECT.0.contains(filter) {
        print_row(PROJECT.0, project(&site, &ggml)?, PROJECT.1);
    }
    for subject in SUBJECTS.iter().filter(|subject| subject.name.contains(filter)) {
        let clang =
            subject.sample.map_or_else(|| ggml.compile("scale.cu"), |it| it.compile(&site))?;
        let [clang, ccache, cold, edited, serial] = subject.measure(&site, &clang)?;
        print_row(&format!("{}, empty cache", subject.name), [clang, ccache, cold], COLD_GOAL);
        print_row("  the same with one job", [clang, ccache, serial], COLD_GOAL);
        print_row(&format!("{}, first edit", subject.name), [clang, ccache, edited], subject.goal);
    }
    if UNSHARED.0.contains(filter) {
        print_row(UNSHARED.0, unshared(&site, &ggml)?, UNSHARED.2);
    }
    if LARGE_PROJECT.contains(filter) {
        large_project(&site, &ggml, bench)?;
    }
    Ok(())
}

fn print_row(name: &str, costs: [Cost; 3], goal: f64) {
    print!("{name:<46}");
    for [clang, ccache, ours] in [costs.map(|it| it.wall), costs.map(|it| it.cpu)] {
        print!("{clang:>8.2} s{ccache:>8.2} s{ours:>10.3} s{:>7.2}x", clang / ours);
    }
    println!("{goal:>7.2}x  {}", verdict(costs[0].cpu / costs[2].cpu >= goal));
}

pub(super) fn incrementally(mut command: Command) -> Result<Cost> {
    cost(command.env("OFFLOAD_INCREMENTAL", "1"))
}

pub(super) fn light_files<'b>(clang: &'b Build) -> Result<Vec<&'b str>> {
    let mut sources = vec!["scale.cu"];
    for name in clang.sources().filter(|name| *name != "scale.cu" && !name.contains("instance")) {
        if fs::metadata(clang.compile(name)?.source)?.len() <= LARGEST_LIGHT_FILE {
            sources.push(name);
        }
    }
    sources.truncate(LIGHT_FILES);
    Ok(sources)
}

/// Clang's cost, ccache's and ours. Ccache cannot hit, so it runs once.
fn project(site: &Site, clang: &Build) -> Result<[Cost; 3]> {
    let sources = light_files(clang)?;
    let anew = |build: &Build| {
        read(build.ninja().args(["-t", "clean"]))?;
        site.empty_cache()?;
        let mut ninja = build.ninja_of(&sources)?;
        ninja.arg("-j2");
        anyhow::Ok(ninja)
    };
    let ccache = cost(&mut anew(&Build::configure(site, Way::Ccache)?)?)?;
    let ours = Build::configure(site, Way::Compiler)?;
    let runs = (0..FEW_RUNS).map(|_| Ok((cost(&mut anew(clang)?)?, incrementally(anew(&ours)?)?)));
    let (clang, ours): (Vec<_>, Vec<_>) = runs.collect::<Result<_>>()?;
    Ok([median_cost(clang), ccache, median_cost(ours)])
}

/// One job runs at a time, since cores that run at once slow each other down.
fn unshared(site: &Site, ggml: &Build) -> Result<[Cost; 3]> {
    let clang = ggml.compile(UNSHARED.1)?;
    let runs = (0..FEW_RUNS).map(|_| {
        site.empty_cache()?;
        incrementally(ggml.compile("scale.cu")?.through_us(site).command(site)?)?;
        let mut ours = clang.through_us(site).command(site)?;
        ours.env("OFFLOAD_JOBS", "1");
        Ok((cost(&mut clang.command(site)?)?, incrementally(ours)?))
    });
    let (clangs, ours): (Vec<_>, Vec<_>) = runs.collect::<Result<_>>()?;
    let ccache = cost(clang.through_ccache().command(site)?.env("CCACHE_RECACHE", "1"))?;
    Ok([median_cost(clangs), ccache, median_cost(ours)])
}

fn large_project(site: &Site, ggml: &Build, bench: &Bench) -> Result<()> {
    site.empty_cache()?;
    let mut compiles = Vec::new();
    for name in light_files(ggml)? {
        let original = ggml.compile(name)?.through_us(site);
        for copy in 0..COPIES {
            let source = original.source.with_file_name(format!("copy{copy}-{name}"));
            fs::copy(&original.source, &source)?;
            compiles.push(original.of(&source));
        }
    }
    xtask::parallel::map(&compiles, |compile| {
        let mut command = compile.command(site)?;
        command.args(MORE_PROCESSORS);
        incrementally(command)
    })?;
    let stats = read(site.command(bench.binaries.join("offload-cache")).arg("--json"))?;
    let stats: serde_json::Value = serde_json::from_str(&stats)?;
    let [size, limit] = ["bytes", "limit"].map(|key| stats[key].as_f64().unwrap_or(f64::NAN) / 1e6);
    // A full cache would have been trimmed to four fifths of its limit.
    let verdict = verdict(size < limit / 2.0);
    println!("{LARGE_PROJECT:<46}{size:>8.0} MB of {limit:.0} MB  {verdict}");
    Ok(())
}

impl Subject {
    /// Clang's cost, ccache's, ours before and after the edit, and ours with one job. The first two
    /// take the same time for both, so they build only the edited source.
    fn measure(&self, site: &Site, clang: &Compile) -> Result<[Cost; 5]> {
        let (original, old) = (fs::read_to_string(&clang.source)?, self.expression);
        ensure!(original.contains(old), "{} lacks '{old}'", clang.source.display());
        let command = |compile: &Compile| {
            let mut command = compile.command(site)?;
            command.args(self.more_flags);
            anyhow::Ok(command)
        };
        let (ours, mut costs) = (clang.through_us(site), [const { Vec::new() }; 5]);
        for number in 0..FEW_RUNS {
            site.empty_cache()?;
            let mut serial = command(&ours)?;
            serial.env("OFFLOAD_JOBS", "1");
            costs[4].push(incrementally(serial)?);
            site.empty_cache()?;
            costs[2].push(incrementally(command(&ours)?)?);
            fs::write(&clang.source, original.replacen(old, &format!("{old} + 1"), 1))?;
            costs[3].push(incrementally(command(&ours)?)?);
            costs[0].push(cost(&mut command(clang)?)?);
            if number == 0 {
                costs[1].push(cost(&mut command(&clang.through_ccache())?)?);
            }
            fs::write(&clang.source, &original)?;
        }
        Ok(costs.map(median_cost))
    }
}
