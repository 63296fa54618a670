//! An exact edit loop on ggml and Kokkos, against sid's clang 21, in CPU time and wall time.

use std::fs;
use std::path::Path;

use anyhow::{Result, ensure};
use xtask::process::{Cost, cost};
use xtask::real::{Build, Compile, Sample, Site, Way};

use super::measure::median_cost;
use super::{Bench, FEW_RUNS, verdict};
use Mode::{Exact, OneJob};
use Step::{Cold, FirstEdit, SecondEdit, Unchanged};

/// The most CPU time that a step of an exact build may take, as a multiple of clang's.
const CPU_GOAL: f64 = 1.1;

/// The builds of one run, in their order. A run starts with an empty cache.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Step {
    Cold,
    Unchanged,
    FirstEdit,
    SecondEdit,
}

#[derive(Debug, Clone, Copy, PartialEq)]
enum Mode {
    Exact,
    /// Exact, on one core as clang is. Cores that share hardware slow each other down.
    OneJob,
}

/// Clang's cost, ours, and ours with one job.
type Costs = [Cost; 3];

type Row = (&'static str, Step);

struct Subject {
    /// One of ggml's sources, or else the Kokkos sample.
    ggml_source: Option<&'static str>,
    more_flags: &'static [&'static str],
    /// An expression in a kernel. An edit adds a number to it.
    expression: &'static str,
    rows: &'static [Row],
}

const SCALE: Subject = Subject {
    ggml_source: Some("scale.cu"),
    more_flags: &[],
    expression: "(x[i]) + bias",
    rows: &[
        ("real: scale.cu, cold", Cold),
        ("real: scale.cu, nothing changed", Unchanged),
        ("real: scale.cu, first edit", FirstEdit),
        ("real: scale.cu, second edit", SecondEdit),
    ],
};

const SUBJECTS: [Subject; 4] = [
    SCALE,
    Subject {
        more_flags: &["--offload-arch=gfx90a", "--offload-arch=gfx942", "--offload-arch=gfx1030"],
        rows: &[("real: scale.cu, 4 processors, cold", Cold)],
        ..SCALE
    },
    Subject {
        ggml_source: Some("norm.cu"),
        more_flags: &[],
        expression: "mean_var.x / ncols",
        rows: &[("real: norm.cu, cold", Cold), ("real: norm.cu, first edit", FirstEdit)],
    },
    Subject {
        ggml_source: None,
        more_flags: &[],
        expression: "i * 2.0",
        rows: &[
            ("real: Kokkos, cold", Cold),
            ("real: Kokkos, nothing changed", Unchanged),
            ("real: Kokkos, first edit", FirstEdit),
        ],
    },
];

/// The names of the rows.
pub(super) fn names() -> impl Iterator<Item = &'static str> {
    SUBJECTS.into_iter().flat_map(|subject| subject.rows).map(|&(name, _)| name)
}

pub(super) fn run(bench: &Bench, filter: &str) -> Result<()> {
    let directory = tempfile::tempdir()?;
    let site = Site::new(bench.sdk_dir, bench.binaries, &directory.path().join("site"))?;
    let ggml = Build::configure(&site, Way::Clang)?;

    let columns = format!("{:>10}{:>12}{:>8}", "clang", "offload-cc", "share");
    println!(
        "\n{:<42}{:>30}{:>39}",
        "Real code; a share is ours over clang's", "wall time", "CPU time"
    );
    println!("{:<42}{columns}{columns}{:>9}{:>8}", "", "one job", "goal");
    for subject in &SUBJECTS {
        let rows =
            Vec::from_iter(subject.rows.iter().copied().filter(|row| row.0.contains(filter)));
        let clang = match subject.ggml_source {
            Some(name) => ggml.compile(name)?,
            None => Sample::KOKKOS.compile(&site)?,
        };
        let race = Race { site: &site, subject, rows: &rows, ours: clang.through_us(&site), clang };
        let runs = (0..FEW_RUNS).map(|number| race.run(number)).collect::<Result<Vec<_>>>()?;
        for (index, row) in rows.iter().enumerate() {
            let median = |column: usize| median_cost(runs.iter().map(|run| run[index][column]));
            print_row(row, std::array::from_fn(median));
        }
    }
    Ok(())
}

fn print_row(&(name, _): &Row, [clang, ours, one_job]: Costs) {
    print!("{name:<42}");
    for (clang, ours) in [(clang.wall, ours.wall), (clang.cpu, ours.cpu)] {
        print!("{clang:>8.2} s{ours:>10.3} s{:>7.2}x", ours / clang);
    }
    let share = one_job.cpu / clang.cpu;
    println!("{share:>8.2}x{CPU_GOAL:>7.2}x  {}", verdict(share <= CPU_GOAL));
}

/// Clang and our modes on one source. They take each step in turn, and share clang's times.
struct Race<'a> {
    site: &'a Site,
    subject: &'a Subject,
    rows: &'a [Row],
    clang: Compile,
    ours: Compile,
}

impl Race<'_> {
    /// The costs for each row. The run's number decides who goes first.
    fn run(&self, number: usize) -> Result<Vec<Costs>> {
        let caches = tempfile::tempdir_in(self.site.path(""))?;
        let original = fs::read_to_string(&self.clang.source)?;
        let mut costs = vec![Costs::default(); self.rows.len()];
        let mut sides = [None, Some(OneJob), Some(Exact)];
        sides.rotate_left(number % 3);
        for step in [Cold, Unchanged, FirstEdit, SecondEdit] {
            self.edit(&original, step)?;
            for side in sides.into_iter().filter(|&side| self.takes(side, step)) {
                let cost = self.build(side, caches.path())?;
                for (row, costs) in self.rows.iter().zip(&mut costs) {
                    if shows(row, side, step) {
                        costs[side.map_or(0, |mode| if mode == OneJob { 2 } else { 1 })] = cost;
                    }
                }
            }
        }
        fs::write(&self.clang.source, original)?;
        Ok(costs)
    }

    /// Clang has no state, so it runs only where a row shows it. We also run what leads up to one.
    fn takes(&self, side: Option<Mode>, step: Step) -> bool {
        self.rows.iter().any(|row @ &(_, last)| match side {
            None => shows(row, None, step),
            Some(_) => step <= last,
        })
    }

    fn edit(&self, original: &str, step: Step) -> Result<()> {
        let addend = match step {
            Cold | Unchanged => return Ok(()),
            FirstEdit => 1,
            SecondEdit => 2,
        };
        let (source, old) = (&self.clang.source, self.subject.expression);
        ensure!(original.contains(old), "{} lacks '{old}'", source.display());
        Ok(fs::write(source, original.replacen(old, &format!("{old} + {addend}"), 1))?)
    }

    fn build(&self, side: Option<Mode>, caches: &Path) -> Result<Cost> {
        let mut command =
            if side.is_some() { &self.ours } else { &self.clang }.command(self.site)?;
        command.args(self.subject.more_flags);
        command.env("OFFLOAD_CACHE_DIR", caches.join(format!("{side:?}")));
        command.envs((side == Some(OneJob)).then_some(("OFFLOAD_JOBS", "1")));
        cost(&mut command)
    }
}

/// Whether a row shows this build, where no mode means clang. Its cold build serves for no change.
fn shows(&(_, own_step): &Row, side: Option<Mode>, step: Step) -> bool {
    match side {
        None => step == if own_step == Unchanged { Cold } else { own_step },
        Some(_) => step == own_step,
    }
}
