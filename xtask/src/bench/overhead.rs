//! What the driver adds to a command that has no offloading.

use anyhow::Result;
use xtask::sdk::LLVM_19;

use super::measure::{median, seconds};
use super::{Bench, verdict};

pub(super) const NAME: &str = "no offloading";

/// The difference is small beside clang's drift, so it is taken within pairs, in alternating order.
const PAIRS: usize = 201;
const GOAL_MS: f64 = 3.0;

pub(super) fn run(bench: &Bench) -> Result<()> {
    let dir = tempfile::tempdir()?;
    let dir = dir.path();
    std::fs::write(dir.join("main.cpp"), "int main() {}")?;

    println!("\n{:<32}{:>10}{:>10}{:>8}", NAME, "clang", "more", "goal");
    for (name, args) in [("compile", "-c main.cpp"), ("link", "main.o")] {
        let mut sides = [bench.clang(&LLVM_19, dir), bench.ours(&LLVM_19, dir)];
        for side in &mut sides {
            side.args(args.split(' ')).env_remove("LIBRARY_PATH");
        }
        let (mut clang, mut more) = (Vec::new(), Vec::new());
        for pair in 0..=PAIRS {
            let mut ms = [0.0; 2];
            for side in [pair % 2, 1 - pair % 2] {
                ms[side] = 1000.0 * seconds(&mut sides[side])?;
            }
            clang.push(ms[0]);
            more.push(ms[1] - ms[0]);
        }
        let (clang, more) = (median(clang), median(more));
        let verdict = verdict(more < GOAL_MS);
        println!("{name:<32}{clang:>7.1} ms{more:>7.1} ms{GOAL_MS:>5} ms  {verdict}");
    }
    Ok(())
}
