//! What the driver adds to a command that has no offloading.

use anyhow::Result;
use xtask::sdk::LLVM_19;

use super::{Bench, race, verdict};

pub(super) const NAME: &str = "no offloading";

/// The difference is small beside clang's own spread.
const RUNS: usize = 101;
const GOAL_MS: f64 = 3.0;

pub(super) fn run(bench: &Bench) -> Result<()> {
    let dir = tempfile::tempdir()?;
    let dir = dir.path();
    std::fs::write(dir.join("main.cpp"), "int main() {}")?;

    println!("\n{:<32}{:>10}{:>12}{:>10}{:>8}", NAME, "clang", "offload-cc", "more", "goal");
    for (name, args) in [("compile", "-c main.cpp"), ("link", "main.o")] {
        let sides = [bench.clang(&LLVM_19, dir), bench.ours(&LLVM_19, dir)].map(|mut command| {
            command.args(args.split(' '));
            command
        });
        let [clang, ours] = race(sides, RUNS)?.map(|seconds| 1000.0 * seconds);
        let more = ours - clang;
        let verdict = verdict(more < GOAL_MS);
        println!("{name:<32}{clang:>7.1} ms{ours:>9.1} ms{more:>7.1} ms{GOAL_MS:>5} ms  {verdict}");
    }
    Ok(())
}
