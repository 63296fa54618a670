//! offload-edit against `cp` and against nvprune.

use std::fs;
use std::path::Path;
use std::process::{Command, Stdio};

use anyhow::Result;
use xtask::process::{Cost, cost};
use xtask::sdk::CUDA_TOOLS;
use xtask::sdk::libraries::{NVJPEG_STATIC, ROCSPARSE};

use super::measure::{median_cost, peak_anonymous};
use super::{Bench, RUNS, command, verdict};

pub(super) const NAME: &str = "edit rocSPARSE and nvJPEG";

const MEMORY_GOAL: f64 = 200.0;
const NVPRUNE_GOAL: f64 = 3.0;

/// For commands that take milliseconds.
const SHORT_RUNS: usize = 101;

pub(super) fn run(bench: &Bench) -> Result<()> {
    bench.sdk_dir.fetch(&[&ROCSPARSE, &NVJPEG_STATIC])?;
    let directory = tempfile::tempdir()?;
    let output = &directory.path().join("out");
    let with = |program: &Path, args: String| {
        let mut command = command(program, &bench.sdk_dir.corpus());
        command.args(args.split(' ')).arg(output);
        command
    };
    let ours = |args: &str, file: &str| {
        with(&bench.binaries.join("offload-edit"), format!("{args} {file} -o"))
    };
    println!("\n{NAME}");

    for (args, goal) in [("--keep gfx1030", 6.0), ("--keep gfx1030 --compress", 20.0)] {
        let [(copy, whole), (edit, size)] = race(
            [with("cp".as_ref(), ROCSPARSE.name.into()), ours(args, ROCSPARSE.name)],
            RUNS,
            output,
        )?;
        let memory =
            peak_anonymous(ours(args, ROCSPARSE.name).stdout(Stdio::null()).stderr(Stdio::null()))?;
        println!("{args}: {size:.1} MB, 1/{:.1}  {}", whole / size, verdict(whole / size >= goal));
        let is_met = verdict(match args.ends_with("compress") {
            // It keeps more than one core busy.
            true => edit.cpu > 1.5 * edit.wall,
            false => edit.wall < copy.wall,
        });
        println!("  {:.2} s ({:.2} s CPU), cp {:.2} s  {is_met}", edit.wall, edit.cpu, copy.wall);
        println!("  {memory:.0} MB beyond mapped files  {}", verdict(memory < MEMORY_GOAL));
    }

    let nvprune = with(
        &bench.sdk_dir.bin_dir(&CUDA_TOOLS).join("nvprune"),
        format!("-arch sm_80 {} -o", NVJPEG_STATIC.name),
    );
    let [(peer, theirs), (edit, size)] =
        race([nvprune, ours("--keep sm_80", NVJPEG_STATIC.name)], SHORT_RUNS, output)?;
    println!("a static library: {size:.3} MB, nvprune {theirs:.3} MB  {}", verdict(size <= theirs));
    let ratio = peer.wall / edit.wall;
    println!(
        "  {:.4} s ({:.4} s CPU), nvprune {:.4} s: {ratio:.1}x  {}",
        edit.wall,
        edit.cpu,
        peer.wall,
        verdict(ratio >= NVPRUNE_GOAL)
    );
    Ok(())
}

/// Runs two commands in turn. Returns the cost of each, and the MB that it has written.
fn race(commands: [Command; 2], runs: usize, output: &Path) -> Result<[(Cost, f64); 2]> {
    let mut sides = commands.map(|command| (command, Vec::new(), 0));
    for _ in 0..=runs {
        for (command, costs, size) in &mut sides {
            costs.push(cost(command)?);
            *size = output.metadata()?.len();
            fs::remove_file(output)?;
        }
    }
    Ok(sides.map(|(_, costs, size)| (median_cost(costs.into_iter().skip(1)), size as f64 / 1e6)))
}
