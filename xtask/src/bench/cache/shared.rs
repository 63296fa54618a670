//! The 16 files in a second checkout, with an empty local cache and a server that has them all.

use std::process::Command;
use std::thread;
use std::time::Duration;

use anyhow::{Result, ensure};
use xtask::sdk::{HIP, LLVM_19, joined};
use xtask::servers::{Kind, Message, Options, Proxy, Server};

use super::project::{self, Includes};
use super::rows::FOUR;
use super::{Side, Tool};
use crate::bench::measure::{median, seconds};
use crate::bench::{Bench, RUNS, verdict};

const DELAY: Duration = Duration::from_millis(20);

pub(super) struct Row {
    pub(super) name: &'static str,
    is_delayed: bool,
    /// How many times faster than clang we aim to be, on two cores.
    goal: f64,
}

/// For each of `Kind::ALL`.
pub(super) const ROWS: [[Row; 2]; 2] = [
    [near("shared cache: Redis"), far("shared cache: Redis, 20 ms a reply")],
    [near("shared cache: nginx"), far("shared cache: nginx, 20 ms a reply")],
];

const fn near(name: &'static str) -> Row {
    Row { name, is_delayed: false, goal: 30.0 }
}

const fn far(name: &'static str) -> Row {
    Row { name, is_delayed: true, goal: 15.0 }
}

pub(super) fn run(bench: &Bench, filter: &str) -> Result<()> {
    let is_wanted = |row: &&Row| row.name.contains(filter);
    if !ROWS.as_flattened().iter().any(|row| is_wanted(&row)) {
        return Ok(());
    }
    let title = "16 files in a second checkout";
    println!("\n{title:<40}{:>10}{:>12}{:>8}{:>8}", "clang", "offload-cc", "ratio", "goal");
    let clang = seconds(&mut make(&checkout(bench, Tool::Clang)?))?;

    for (kind, rows) in Kind::ALL.into_iter().zip(&ROWS) {
        let rows = Vec::from_iter(rows.iter().filter(is_wanted));
        if rows.is_empty() {
            continue;
        }
        let server = Server::start(bench.sdk_dir, kind, Options::default())?;
        let proxy = Proxy::start(&server, |message| {
            if let Message::Reply(_) = message {
                thread::sleep(DELAY);
            }
        })?;
        build_afresh(bench, &server.url())?;
        for Row { name, is_delayed, goal } in rows {
            let url = if *is_delayed { proxy.url() } else { server.url() };
            let times = (0..=RUNS).map(|_| build_afresh(bench, &url));
            let ours = median(times.collect::<Result<_>>()?);
            let ratio = clang / ours;
            let verdict = verdict(ratio >= *goal);
            println!("{name:<40}{clang:>8.2} s{ours:>10.3} s{ratio:>7.1}x{goal:>7.1}x  {verdict}");
        }
    }
    Ok(())
}

/// The seconds of a build in a new checkout with a new local cache.
fn build_afresh(bench: &Bench, url: &str) -> Result<f64> {
    let side = checkout(bench, Tool::Ours)?;
    let mut make = make(&side);
    for setting in ["READ_ONLY", "USER", "PASSWORD"] {
        make.env_remove(format!("OFFLOAD_CACHE_REMOTE_{setting}"));
    }
    let time = seconds(make.env("OFFLOAD_CACHE_REMOTE", url))?;
    ensure!(side.cache().exists(), "the build used no cache");
    Ok(time)
}

fn checkout<'a>(bench: &'a Bench, tool: Tool) -> Result<Side<'a>> {
    let side = Side::new(bench, tool, &LLVM_19, &[&HIP])?;
    project::write(&side.dir(), Includes::Same)?;
    Ok(side)
}

fn make(side: &Side) -> Command {
    let mut map = joined("-ffile-prefix-map=", &side.dir());
    map.push("=.");
    project::make(side.bench, &side.dir(), side.build(FOUR).arg(map))
}
