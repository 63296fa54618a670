//! `--dry-run`: the size that each choice would give.

use std::io::{self, Write};

use anyhow::Result;
use edit::{Packing, Request};
use indicatif::BinaryBytes;
use target::Gpu;

use crate::arguments::Arguments;
use crate::plan::Plan;

/// Each choice is made on top of what the user has asked for.
pub(crate) fn show(arguments: &Arguments, asked: &Request) -> Result<()> {
    let plan = |request: &Request| Plan::new(&arguments.file, &arguments.add, request);
    let (first, mut choices) = (plan(asked)?, Vec::new());
    if asked.keep.is_empty() && asked.drop.is_empty() {
        let names = first.findings.labels.iter().filter_map(|it| it.processor.split(':').next());
        let mut gpus = Vec::from_iter(names.filter_map(|it| {
            it.trim_end_matches(|c| it.starts_with("sm_") && "af".contains(c)).parse::<Gpu>().ok()
        }));
        gpus.sort_by_key(|it| (it.to_string().len(), it.to_string()));
        gpus.dedup();
        let keeping = |gpu| Request { keep: vec![gpu], ..asked.clone() };
        choices.extend(gpus.into_iter().map(|gpu| (format!("--keep {gpu}"), keeping(gpu))));
    }
    if !asked.strips_debug {
        choices.push(("--strip-debug".into(), Request { strips_debug: true, ..asked.clone() }));
    }
    let is_asked = *asked != Request::default() || !arguments.add.is_empty();
    if is_asked && !asked.moves_containers {
        let moving = Request { moves_containers: true, ..asked.clone() };
        choices.push(("--move-containers".into(), moving));
    }
    if asked.packing == Packing::AsItIs {
        let packing = Packing::Compressed { bundle_version: None, fatbin_codec: None };
        choices.push(("--compress".into(), Request { packing, ..asked.clone() }));
        choices.push(("--decompress".into(), Request { packing: Packing::Plain, ..asked.clone() }));
    }

    let [before, after] = first.sizes();
    first.notes(asked).iter().for_each(|note| crate::say(note));
    drop(first);
    let row = |name: &str, size: u64, condition: &str| {
        let share = 100.0 * size as f64 / before.max(1) as f64;
        let _ = writeln!(
            io::stdout(),
            "{name:<24}{:>12}{share:>8.1}%{condition}",
            BinaryBytes(size).to_string()
        );
    };
    row("now", before, "");
    if is_asked {
        row("as asked", after, "");
    }
    for (name, request) in choices {
        let name = if is_asked { format!("and {name}") } else { name };
        let lenient = || plan(&Request { allows_missing: true, ..request.clone() });
        match plan(&request)
            .map(|it| (it, ""))
            .or_else(|_| lenient().map(|it| (it, "  with --allow-missing")))
        {
            Ok((plan, condition)) => row(&name, plan.sizes()[1], condition),
            Err(error) => crate::say(&format!("{name} would fail: {error:#}")),
        }
    }
    Ok(())
}
