//! How the processors and kernels of two builds differ.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, Write};
use std::iter;

use serde::Serialize;

use super::View;
use super::kernels::Reader;
use super::runs_on::describe;
use crate::arguments::{Figure, Threshold};
use crate::error::Error;
use crate::image::Unit;
use crate::kernel::Kernel;
use crate::text::Align::Left;
use crate::text::{as_text, printable, table};

/// The worst to grow comes first.
const FIGURES: [Figure; 6] = [
    Figure::Spills,
    Figure::Scratch,
    Figure::Registers,
    Figure::Sgprs,
    Figure::Shared,
    Figure::Size,
];

#[derive(Default, Serialize)]
pub(crate) struct Diff {
    /// Whether the exit status is 1.
    differs: bool,
    processors_added: Vec<String>,
    processors_removed: Vec<String>,
    kernels: Vec<Row>,
    #[serde(skip)]
    thresholds: Vec<Threshold>,
    #[serde(skip)]
    reader: Reader,
    /// The old and the new, once they have been read.
    #[serde(skip)]
    builds: Vec<Build>,
    #[serde(skip)]
    current: Build,
}

#[derive(Default)]
struct Build {
    processors: BTreeSet<String>,
    /// Each with its processor.
    kernels: Vec<(String, Kernel)>,
}

#[derive(Serialize)]
struct Row {
    processor: String,
    name: String,
    symbol: String,
    change: &'static str,
    /// Those that differ, worst first. For a kernel that is in one build only, those that are not zero.
    figures: Vec<Change>,
    exceeds: bool,
}

#[derive(Serialize)]
struct Change {
    #[serde(rename = "name", serialize_with = "as_text")]
    figure: Figure,
    old: Option<u64>,
    new: Option<u64>,
    /// Whether it is held to the thresholds, and decides the order of the rows.
    #[serde(skip)]
    counts: bool,
}

impl Diff {
    pub(crate) fn new(reader: Reader, thresholds: &[Threshold]) -> Self {
        Self { reader, thresholds: thresholds.into(), ..Self::default() }
    }

    fn row(&self, processor: &str, old: Option<&Kernel>, new: Option<&Kernel>) -> Option<Row> {
        let Kernel { name, symbol, .. } = new.or(old)?;
        let change = |figure: Figure| {
            let counts = counts(figure, old);
            let [old, new] = [old, new].map(|it| value(it?, figure));
            (old.unwrap_or(0) != new.unwrap_or(0)).then_some(Change { figure, old, new, counts })
        };
        let figures = Vec::from_iter(FIGURES.into_iter().filter_map(change));
        let change = match (old, new) {
            (None, _) => "added",
            (_, None) => "removed",
            _ if figures.is_empty() => return None,
            _ => "changed",
        };
        let counted = |figure| figures.iter().find(|it| it.counts && it.figure == figure);
        let exceeds = self.thresholds.iter().any(|&threshold| match threshold {
            Threshold::Lost => new.is_none(),
            Threshold::Growth(figure, amount) => {
                counted(figure).is_some_and(|it| it.growth() > amount)
            }
            Threshold::Percent(figure, percent) => counted(figure)
                .is_some_and(|it| 100.0 * it.growth() > percent * it.old.unwrap_or(0) as f64),
        });
        let (processor, name, symbol) = (processor.into(), name.clone(), symbol.clone());
        Some(Row { processor, name, symbol, change, figures, exceeds })
    }
}

impl Change {
    fn growth(&self) -> f64 {
        self.new.unwrap_or(0) as f64 - self.old.unwrap_or(0) as f64
    }

    fn text(&self) -> String {
        match (self.old, self.new) {
            (Some(old), Some(new)) => format!("{} {old} -> {new}", self.figure),
            (old, new) => format!("{} {}", self.figure, old.or(new).unwrap_or(0)),
        }
    }
}

fn value(kernel: &Kernel, figure: Figure) -> Option<u64> {
    match figure {
        Figure::Spills => kernel.spills,
        Figure::Scratch => kernel.scratch,
        Figure::Registers => kernel.registers.map(u64::from),
        Figure::Sgprs => kernel.scalar_registers.map(u64::from),
        Figure::Shared => kernel.shared,
        Figure::Size => kernel.size,
    }
}

fn figures(kernel: &Kernel) -> [Option<u64>; 6] {
    FIGURES.map(|figure| value(kernel, figure))
}

/// Pairs the kernels of one name in their order. If some have come or gone, those that are the same go first.
fn pair<'a>(old: &[&'a Kernel], new: &[&'a Kernel]) -> Vec<[Option<&'a Kernel>; 2]> {
    let (mut pairs, mut gone, mut come) = (Vec::new(), Vec::new(), Vec::new());
    let is_shifted = old.len() != new.len();
    let mut new = new.iter().copied().peekable();
    for &kernel in old {
        come.extend(iter::from_fn(|| new.next_if(|it| figures(it) < figures(kernel))));
        match new.next_if(|it| is_shifted && figures(it) == figures(kernel)) {
            None => gone.push(kernel),
            same => pairs.push([Some(kernel), same]),
        }
    }
    come.extend(new);
    let others =
        (0..gone.len().max(come.len())).map(|at| [&gone, &come].map(|it| it.get(at).copied()));
    pairs.into_iter().chain(others).collect()
}

/// Every new kernel has a size and registers, but it need not spill.
fn counts(figure: Figure, old: Option<&Kernel>) -> bool {
    old.is_some() || matches!(figure, Figure::Spills | Figure::Scratch)
}

/// Whether this pair could exceed the threshold at all.
fn is_held_to(threshold: Threshold, [old, new]: [Option<&Kernel>; 2]) -> bool {
    match threshold {
        Threshold::Lost => old.is_some(),
        Threshold::Growth(figure, _) | Threshold::Percent(figure, _) => {
            counts(figure, old) && new.is_some_and(|it| value(it, figure).is_some())
        }
    }
}

impl Build {
    /// Several units may have a kernel of one name. Those are in the order of their figures.
    fn by_name(&self) -> BTreeMap<(&str, &str), Vec<&Kernel>> {
        let mut all = BTreeMap::<_, Vec<_>>::new();
        for (processor, kernel) in &self.kernels {
            all.entry((&**processor, lasting_name(kernel))).or_default().push(kernel);
        }
        all.values_mut().for_each(|same| same.sort_by_key(|it| figures(it)));
        all
    }
}

/// A symbol without the unit's ID or the source's path or inode, which change from build to build.
fn lasting_name(Kernel { name, symbol, .. }: &Kernel) -> &str {
    // nvcc hashes the source's path into these two.
    let symbol = symbol
        .strip_prefix("__nv_static_")
        .and_then(|it| Some(&it[it.find("_Z")?..]))
        .unwrap_or(symbol);
    if symbol.contains("_GLOBAL__N__") {
        return name;
    }
    let region = symbol.strip_prefix("__omp_offloading_").and_then(|it| it.splitn(3, '_').nth(2));
    let without_line = region.and_then(|it| Some(it.rsplit_once("_l")?.0));
    without_line
        .or([".intern.", "__intern__"].iter().find_map(|it| Some(symbol.split_once(it)?.0)))
        .unwrap_or(symbol)
}

impl View for Diff {
    const NAME: &str = "diff";
    const ERROR_STATUS: u8 = 2;

    fn add(&mut self, unit: &Unit) -> Vec<Error> {
        self.current.processors.extend(unit.images.iter().map(|it| describe(&it.info.label)));
        self.reader.read(unit, &mut self.current.kernels, |info, _, kernels| {
            Ok(kernels.into_iter().map(|it| (describe(&info.label), it)).collect())
        })
    }

    fn end_input(&mut self, _name: &str, _size: u64) {
        self.builds.push(std::mem::take(&mut self.current));
    }

    fn finish(&mut self) -> Vec<String> {
        let [old, new] = &self.builds[..] else { return Vec::new() };
        let (before, after) = (old.by_name(), new.by_name());
        let (mut rows, mut is_any_held) = (Vec::new(), false);
        for key in BTreeSet::from_iter(before.keys().chain(after.keys())) {
            let is_in_both = old.processors.contains(key.0) && new.processors.contains(key.0);
            let [old, new] = [&before, &after].map(|it| it.get(key).map_or(&[][..], |it| it));
            for both @ [old, new] in pair(old, new) {
                is_any_held |= self.thresholds.iter().any(|&it| is_held_to(it, both));
                let row = self.row(key.0, old, new);
                rows.extend(row.filter(|it| is_in_both || (it.exceeds && it.change == "added")));
            }
        }
        rows.sort_by_cached_key(|row| {
            let growth = |figure| {
                let counted = row.figures.iter().find(|it| it.counts && it.figure == figure);
                counted.map_or(0, |it| it.growth().max(0.0) as i64)
            };
            let is_worse = row.figures.iter().any(|it| it.growth() > 0.0);
            Reverse((row.exceeds, row.change == "removed", FIGURES.map(growth), is_worse))
        });
        self.processors_added = new.processors.difference(&old.processors).cloned().collect();
        self.processors_removed = old.processors.difference(&new.processors).cloned().collect();
        let is_lost = !self.processors_removed.is_empty();
        self.differs = match self.thresholds.is_empty() {
            true => is_lost || !self.processors_added.is_empty() || !rows.is_empty(),
            false => {
                rows.iter().any(|it| it.exceeds)
                    || (is_lost && self.thresholds.contains(&Threshold::Lost))
            }
        };
        self.kernels = rows;
        let is_unchecked = !self.thresholds.is_empty() && (new.kernels.is_empty() || !is_any_held);
        self.differs |= is_unchecked;
        let is_for_spills = |it: &Threshold| {
            matches!(
                it,
                Threshold::Growth(Figure::Spills, _) | Threshold::Percent(Figure::Spills, _)
            )
        };
        let hides_spills = self.thresholds.iter().any(is_for_spills)
            && new.kernels.iter().any(|(_, it)| it.spills.is_none() && it.scratch.is_some());
        let notes = [
            (is_unchecked, "the thresholds apply to no kernel"),
            (hides_spills, "a cubin records no spills; they show as scratch"),
            (old.kernels.is_empty() && new.kernels.is_empty(), "there is no kernel to compare"),
        ];
        let notes = notes.into_iter().filter(|it| it.0).map(|it| it.1.into());
        notes.chain(self.reader.note()).collect()
    }

    fn write(&self, out: &mut impl Write) -> io::Result<()> {
        for processor in &self.processors_removed {
            writeln!(out, "removed processor {}", printable(processor))?;
        }
        for processor in &self.processors_added {
            writeln!(out, "added processor {}", printable(processor))?;
        }
        if self.kernels.is_empty() {
            return Ok(());
        }
        let rows = self.kernels.iter().map(|row| {
            let change = format!("{}{}", row.change, if row.exceeds { "!" } else { "" });
            let figures = Vec::from_iter(row.figures.iter().map(Change::text)).join(", ");
            [change.into(), (&row.processor).into(), figures.into(), (&row.name).into()]
        });
        table(out, [("change", Left), ("processor", Left), ("figures", Left), ("name", Left)], rows)
    }

    fn succeeded(&self) -> bool {
        !self.differs
    }
}
