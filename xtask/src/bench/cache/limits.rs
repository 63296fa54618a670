//! What the cache may cost: memory, and time as its store grows.

use std::fs;
use std::path::Path;
use std::process::Stdio;

use anyhow::{Result, ensure};
use xtask::process::read;

use super::Tool;
use super::rows::{ROCPRIM_HOST_EDITED, UNCHANGED};
use crate::bench::measure::{peak_anonymous, race};
use crate::bench::{Bench, verdict};

pub(super) const MEMORY: &str = "cache: the driver's memory, incremental";
pub(super) const LARGE_STORE: &str = "cache: a hit among 100,000 entries";

const MEMORY_GOAL_MB: f64 = 50.0;

const ENTRIES: usize = 100_000;
const PAIRS: usize = 201;

/// The hit should take the same time. The rest allows for noise.
const SLOWDOWN_GOAL: f64 = 1.05;

pub(super) fn memory(bench: &Bench) -> Result<()> {
    let row = ROCPRIM_HOST_EDITED;
    let side = row.side(bench, Tool::Ours)?;
    println!("\n{MEMORY:<40}{:>10}{:>10}", "anonymous", "goal");
    for (name, edit) in [("empty cache", 0), ("first edit", 1), ("second edit", 2), ("hit", 2)] {
        let peak = peak_anonymous((row.step)(&side, edit)?.stderr(Stdio::null()))?;
        let verdict = verdict(peak < MEMORY_GOAL_MB);
        println!("rocPRIM, {name:<31}{peak:>7.0} MB{MEMORY_GOAL_MB:>7} MB  {verdict}");
    }
    Ok(())
}

pub(super) fn large_store(bench: &Bench) -> Result<()> {
    let row = UNCHANGED;
    let (small, large) = (row.side(bench, Tool::Ours)?, row.side(bench, Tool::Ours)?);
    let mut builds = [(row.step)(&small, 0)?, (row.step)(&large, 0)?];
    for build in &mut builds {
        read(build)?;
    }
    fill(&large.cache().join("v1"))?;

    let [small, large] = race(builds, PAIRS)?.map(|seconds| 1000.0 * seconds);
    let ratio = large / small;
    let verdict = verdict(ratio <= SLOWDOWN_GOAL);
    println!("\n{LARGE_STORE:<40}{:>10}{:>10}{:>8}{:>8}", "small", "large", "ratio", "goal");
    println!(
        "{:<40}{small:>7.1} ms{large:>7.1} ms{ratio:>7.2}x{SLOWDOWN_GOAL:>7.2}x  {verdict}",
        "saxpy"
    );
    Ok(())
}

/// Adds files that are named as entries are.
fn fill(store: &Path) -> Result<()> {
    ensure!(store.is_dir(), "the build made no store at {}", store.display());
    for number in 0..ENTRIES {
        let shard = store.join(format!("{:02x}", number % 256));
        fs::create_dir_all(&shard)?;
        fs::write(shard.join(format!("{number:062x}")), "filler")?;
    }
    Ok(())
}
