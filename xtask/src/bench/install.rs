//! Installing the last commit in a fresh clone, against the first release's way to install.

use std::process::Command;

use anyhow::Result;
use xtask::process::{cost, read};
use xtask::workspace::{cargo, install_first_release, root};

use super::verdict;

pub(super) const NAME: &str = "install: a fresh clone";

/// The most time that it may take, as a share of the first release's.
const GOAL: f64 = 1.0 / 3.0;

pub(super) fn run() -> Result<()> {
    let directory = tempfile::tempdir()?;
    let [clone, prefix] = ["clone", "prefix"].map(|name| directory.path().join(name));
    read(Command::new("git").arg("clone").args([&root(), &clone]))?;

    let mut ours = cargo("xtask install");
    ours.arg(&prefix).current_dir(&clone);
    let mut first =
        install_first_release("driver offload-dump offload-cache offload-tools", &prefix);
    let [ours, first] =
        [&mut ours, first.arg("--force")].map(|it| cost(it.env_remove("CARGO_TARGET_DIR")));
    let (ours, first) = (ours?, first?);

    let share = ours.wall / first.wall;
    println!("\n{NAME}, one run");
    for (name, cost) in [("the first release", first), ("cargo xtask install", ours)] {
        println!("{name:<24}{:>6.0} s{:>6.0} s of CPU time", cost.wall, cost.cpu);
    }
    println!("{:<24}{share:>7.2}x, goal {GOAL:.2}x  {}", "share", verdict(share <= GOAL));
    Ok(())
}
