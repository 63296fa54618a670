//! The job cache against clang, ccache and sccache.

mod limits;
mod project;
mod rows;
mod shared;
mod side;

use std::process::Command;

use anyhow::Result;
use xtask::process::{Cost, cost};
use xtask::sdk::Sdk;

use super::measure::median_cost;
use super::{Bench, verdict};
use side::{Side, Tool};

/// A sequence of builds. Each tool goes through it in a directory and with a cache of its own.
struct Row {
    name: &'static str,
    compiler: &'static Sdk,
    libraries: &'static [&'static Sdk],
    is_incremental: bool,
    /// Prepares the build with this number, outside the timing, and returns its command.
    step: fn(&Side, usize) -> Result<Command>,
    /// How many builds fill a cache before the timed ones.
    untimed: usize,
    runs: usize,
    peers: Peers,
    /// How many times faster by the clock we aim to be, on two cores.
    goal: f64,
}

/// What ccache and sccache do in a row.
#[derive(Clone, Copy, PartialEq)]
enum Peers {
    /// They are left out.
    Absent,
    /// They cannot hit, so they are timed once.
    Miss,
    /// They hit, and the goal is set against ccache, not clang.
    Hit,
}

/// The names of the rows.
pub(super) fn names() -> impl Iterator<Item = &'static str> {
    let shared = shared::ROWS.as_flattened().iter().map(|row| row.name);
    rows::ROWS.iter().map(|row| row.name).chain(shared).chain([limits::MEMORY, limits::LARGE_STORE])
}

pub(super) fn run(bench: &Bench, filter: &str) -> Result<()> {
    let rows: Vec<_> = rows::ROWS.iter().filter(|row| row.name.contains(filter)).collect();
    if !rows.is_empty() {
        println!("\n{:<52}{:>22}{:>42}", "With the cache", "CPU time", "wall time");
        print!("{:<52}{:>10}{:>12}", "", "clang", "offload-cc");
        println!(
            "{:>10}{:>10}{:>10}{:>12}{:>8}{:>8}",
            "clang", "ccache", "sccache", "offload-cc", "ratio", "goal"
        );
    }
    rows.iter().try_for_each(|row| row.print(bench))?;
    shared::run(bench, filter)?;
    if limits::MEMORY.contains(filter) {
        limits::memory(bench)?;
    }
    if limits::LARGE_STORE.contains(filter) {
        limits::large_store(bench)?;
    }
    Ok(())
}

impl Row {
    fn print(&self, bench: &Bench) -> Result<()> {
        let medians = self.measure(bench)?;
        let shown = |time: Option<f64>| time.map_or("-".to_owned(), |time| format!("{time:.3} s"));
        let Self { name, goal, .. } = self;
        let [clang, _, _, ours] = medians.map(|median| shown(median.map(|cost| cost.cpu)));
        print!("{name:<52}{clang:>10}{ours:>12}");
        let walls = medians.map(|median| median.map(|cost| cost.wall));
        let [clang, ccache, sccache, ours] = walls.map(shown);
        print!("{clang:>10}{ccache:>10}{sccache:>10}{ours:>12}");

        let [clang, ccache, _, ours] = walls;
        let (rival, note) = match self.peers {
            Peers::Hit => (ccache, ", against ccache"),
            Peers::Absent | Peers::Miss => (clang, ""),
        };
        match rival.zip(ours).map(|(rival, ours)| rival / ours) {
            Some(ratio) => println!("{ratio:>7.2}x{goal:>7.2}x  {}{note}", verdict(ratio >= *goal)),
            None => println!("  not judged: the SDK with ccache is missing"),
        }
        Ok(())
    }

    /// The median cost of each of `Tool::ALL` that takes part.
    fn measure(&self, bench: &Bench) -> Result<[Option<Cost>; 4]> {
        let mut times = Tool::ALL.map(|_| Vec::new());
        let mut sides = Vec::new();
        for (tool, times) in Tool::ALL.into_iter().zip(&mut times) {
            if tool.is_installed(bench) && !(tool.is_peer() && self.peers == Peers::Absent) {
                sides.push((self.side(bench, tool)?, times));
            }
        }
        for number in 0..self.untimed + self.runs {
            for (side, times) in &mut sides {
                if self.takes(side.tool, number) {
                    let time = cost(&mut (self.step)(side, number)?)?;
                    times.extend((number >= self.untimed).then_some(time));
                }
            }
        }
        Ok(times.map(|times| (!times.is_empty()).then(|| median_cost(times))))
    }

    fn side<'a>(&'a self, bench: &'a Bench, tool: Tool) -> Result<Side<'a>> {
        let mut side = Side::new(bench, tool, self.compiler, self.libraries)?;
        side.is_incremental = self.is_incremental;
        Ok(side)
    }

    /// Whether a tool runs the build with this number. One that cannot hit has nothing to fill.
    fn takes(&self, tool: Tool, number: usize) -> bool {
        match (tool, self.peers) {
            (Tool::Ours, _) | (Tool::Ccache | Tool::Sccache, Peers::Hit) => true,
            (Tool::Clang, Peers::Hit) | (Tool::Ccache | Tool::Sccache, _) => number == self.untimed,
            (Tool::Clang, _) => number >= self.untimed,
        }
    }
}
