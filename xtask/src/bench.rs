//! `cargo xtask bench`: the same command through offload-cc and through clang, in turn.

use std::path::Path;
use std::process::Command;
use std::time::Instant;

use anyhow::{Result, ensure};
use xtask::process::{JOBSERVER_VARIABLES, read};
use xtask::sdk::{HIP, Kit, LLVM_19, Sdk, joined};
use xtask::workspace::copy_sources;

struct Row {
    name: &'static str,
    compiler: &'static Kit,
    libraries: &'static [&'static Kit],
    /// The command line, run among the samples.
    args: &'static str,
    /// How many times faster than clang we aim to be, on two cores.
    goal: f64,
}

const ROWS: &[Row] = &[Row {
    name: "saxpy.hip, 4 processors",
    compiler: &LLVM_19,
    libraries: &[&HIP],
    args: "-O2 -c saxpy.hip --offload-arch=gfx906,gfx908,gfx90a,gfx1030",
    goal: 1.7,
}];

const RUNS: usize = 5;

pub(crate) fn run(sdk: &Sdk, binaries: &Path, filter: &str) -> Result<()> {
    let rows: Vec<_> = ROWS.iter().filter(|row| row.name.contains(filter)).collect();
    ensure!(!rows.is_empty(), "no row's name contains '{filter}'");

    let cores = std::thread::available_parallelism()?;
    println!("Wall time on {cores} cores: the median of {RUNS} runs, after one to warm up.\n");
    println!("{:<32}{:>10}{:>12}{:>8}{:>7}", "", "clang", "offload-cc", "ratio", "goal");
    for row in rows {
        let [clang, ours] = row.measure(sdk, binaries)?;
        let Row { name, goal, .. } = row;
        let ratio = clang / ours;
        let verdict = if ratio >= *goal { "met" } else { "missed" };
        println!("{name:<32}{clang:>8.2} s{ours:>10.2} s{ratio:>7.2}x{goal:>6.1}x  {verdict}");
    }
    Ok(())
}

impl Row {
    /// The median seconds of clang, then ours.
    fn measure(&self, sdk: &Sdk, binaries: &Path) -> Result<[f64; 2]> {
        let dir = tempfile::tempdir()?;
        copy_sources("samples", dir.path())?;

        let clang = sdk.bin_dir(self.compiler).join("clang++");
        let mut ours = Command::new(binaries.join("offload-c++"));
        ours.arg(joined("--offload-clang=", &clang));
        let mut sides = [Command::new(clang), ours].map(|mut command| {
            command.args(self.libraries.iter().flat_map(|kit| sdk.clang_flags(kit)));
            command.args(self.args.split(' ')).current_dir(&dir);
            for variable in JOBSERVER_VARIABLES {
                command.env_remove(variable);
            }
            (command, Vec::new())
        });

        for _ in 0..=RUNS {
            for (command, seconds) in &mut sides {
                let start = Instant::now();
                read(command)?;
                seconds.push(start.elapsed().as_secs_f64());
            }
        }
        Ok(sides.map(|(_, mut seconds)| median(&mut seconds[1..])))
    }
}

fn median(values: &mut [f64]) -> f64 {
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}
