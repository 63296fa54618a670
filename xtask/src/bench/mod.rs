//! `cargo xtask bench`: each speed goal, measured.

mod cache;
mod inspector;
mod overhead;
mod scale;
mod versus;

use std::path::Path;
use std::process::Command;
use std::time::Instant;

use anyhow::{Result, ensure};
use xtask::process::{JOBSERVER_VARIABLES, read};
use xtask::sdk::{Kit, Sdk, joined};

const RUNS: usize = 5;

/// For the rows in which one run takes many seconds.
const FEW_RUNS: usize = 3;

pub(crate) fn run(sdk: &Sdk, binaries: &Path, filter: &str) -> Result<()> {
    let rows: Vec<_> = versus::ROWS.iter().filter(|row| row.name.contains(filter)).collect();
    let dumps: Vec<_> = inspector::ROWS.iter().filter(|row| row.name.contains(filter)).collect();
    let wants_scale = scale::NAME.contains(filter);
    let wants_overhead = overhead::NAME.contains(filter);
    let wants_cache = cache::names().any(|name| name.contains(filter));
    ensure!(
        wants_cache || wants_scale || wants_overhead || !rows.is_empty() || !dumps.is_empty(),
        "no row's name contains '{filter}'"
    );

    let cores = std::thread::available_parallelism()?;
    println!("On {cores} cores: the median of {RUNS} runs ({FEW_RUNS} if slow), after a warm-up.");
    let bench = Bench { sdk, binaries };
    if !rows.is_empty() {
        versus::run(&bench, &rows)?;
    }
    if wants_cache {
        cache::run(&bench, filter)?;
    }
    if wants_overhead {
        overhead::run(&bench)?;
    }
    if wants_scale {
        scale::run(&bench)?;
    }
    if !dumps.is_empty() {
        inspector::run(&bench, &dumps)?;
    }
    Ok(())
}

/// Where the compilers are.
struct Bench<'a> {
    sdk: &'a Sdk,
    binaries: &'a Path,
}

impl Bench<'_> {
    /// A kit's `clang++`, run in `dir`.
    fn clang(&self, compiler: &Kit, dir: &Path) -> Command {
        let mut clang = command(&self.sdk.bin_dir(compiler).join("clang++"), dir);
        // Debian's clang finds its OpenMP device runtimes in no other way.
        clang.env("LIBRARY_PATH", self.sdk.lib_dir(compiler));
        clang
    }

    /// `offload-c++`, driving that compiler, with no cache.
    fn ours(&self, compiler: &Kit, dir: &Path) -> Command {
        let mut ours = self.driver(compiler, dir);
        ours.env("OFFLOAD_CACHE", "0");
        ours
    }

    /// The same with a cache in the folder `cache`, whatever the user's settings are.
    fn cached(&self, compiler: &Kit, dir: &Path, cache: &Path) -> Command {
        let mut ours = self.driver(compiler, dir);
        ours.env("OFFLOAD_CACHE_DIR", cache);
        ours.env_remove("OFFLOAD_CACHE").env_remove("OFFLOAD_CACHE_SIZE");
        ours.env_remove("OFFLOAD_CACHE_REMOTE").env_remove("OFFLOAD_CACHE_BASE");
        ours
    }

    fn driver(&self, compiler: &Kit, dir: &Path) -> Command {
        let mut ours = command(&self.binaries.join("offload-c++"), dir);
        ours.arg(joined("--offload-clang=", &self.sdk.bin_dir(compiler).join("clang++")));
        ours
    }
}

fn command(program: &Path, dir: &Path) -> Command {
    let mut command = Command::new(program);
    command.current_dir(dir);
    for variable in JOBSERVER_VARIABLES {
        command.env_remove(variable);
    }
    command
}

/// Runs two commands in turn. Returns the median seconds of each.
fn race(commands: [Command; 2], runs: usize) -> Result<[f64; 2]> {
    let mut sides = commands.map(|command| (command, Vec::new()));
    for _ in 0..=runs {
        for (command, times) in &mut sides {
            times.push(seconds(command)?);
        }
    }
    Ok(sides.map(|(_, seconds)| median(seconds)))
}

fn seconds(command: &mut Command) -> Result<f64> {
    let start = Instant::now();
    read(command)?;
    Ok(start.elapsed().as_secs_f64())
}

/// The median of all runs but the first.
fn median(mut seconds: Vec<f64>) -> f64 {
    median_of_all(seconds.split_off(1))
}

fn median_of_all(mut seconds: Vec<f64>) -> f64 {
    seconds.sort_by(f64::total_cmp);
    seconds[seconds.len() / 2]
}

fn verdict(is_met: bool) -> &'static str {
    if is_met { "met" } else { "missed" }
}
