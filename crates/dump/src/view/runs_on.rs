//! Whether the code runs on given GPUs. A runtime picks one image from each bundle, so every
//! bundle needs one.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, Write};
use std::mem;

use console::style;
use serde::Serialize;
use target::{Code, Gpu, without_processor};

use super::View;
use super::summary::generation;
use crate::error::Error;
use crate::image::{Format, Info, Label, Unit};
use crate::text::{as_text, count, printable};

/// How many bundles' numbers a line of text names.
const MAX_NAMED: usize = 8;

#[derive(Serialize)]
pub(crate) struct RunsOn {
    runs: bool,
    bundles: usize,
    gpus: Vec<Verdict>,
    /// The images of the current input that are in no container, or in one for a single processor. Libraries keep a file for each
    /// processor and pick one by its name, so they are judged together. Each comes with its file.
    #[serde(skip)]
    loose: Vec<(String, Label)>,
    #[serde(skip)]
    notes: Vec<String>,
    #[serde(skip)]
    is_damaged: bool,
}

#[derive(Serialize)]
struct Verdict {
    #[serde(serialize_with = "as_text")]
    gpu: Gpu,
    runs: bool,
    /// The settings of its features that all bundles so far can run with.
    #[serde(skip)]
    variants: Vec<Gpu>,
    /// The images of each bundle that it can run with any setting.
    #[serde(skip)]
    served: Vec<Vec<Label>>,
    /// How many bundles each sort of image serves.
    uses: BTreeMap<String, usize>,
    lacking: Vec<Lack>,
}

#[derive(Serialize)]
struct Lack {
    file: String,
    bundle: Option<usize>,
    has: Vec<String>,
}

impl RunsOn {
    pub(crate) fn new(gpus: &[Gpu]) -> Self {
        let verdict = |gpu: &Gpu| Verdict {
            gpu: gpu.clone(),
            runs: false,
            variants: gpu.variants(),
            served: Vec::new(),
            uses: BTreeMap::new(),
            lacking: Vec::new(),
        };
        let gpus = gpus.iter().map(verdict).collect();
        Self {
            runs: false,
            bundles: 0,
            gpus,
            loose: Vec::new(),
            notes: Vec::new(),
            is_damaged: false,
        }
    }

    fn judge(&mut self, file: &str, bundle: Option<usize>, labels: &[Label]) {
        self.bundles += 1;
        for verdict in &mut self.gpus {
            let fitting = Vec::from_iter(labels.iter().filter(|it| verdict.can_run(it)).cloned());
            if !fitting.is_empty() {
                verdict.variants.retain(|gpu| fitting.iter().any(|it| runs_on(it, gpu)));
                verdict.served.push(fitting);
            } else {
                let mut has = Vec::from_iter(BTreeSet::from_iter(labels.iter().map(describe)));
                has.sort_by(|a, b| generation(a).cmp(&generation(b)));
                verdict.lacking.push(Lack { file: file.into(), bundle, has });
            }
        }
    }
}

impl Verdict {
    fn can_run(&self, label: &Label) -> bool {
        self.variants.iter().any(|gpu| runs_on(label, gpu))
    }

    /// Whether a file that only other GPUs have is missing, or just not needed, only the library knows.
    fn note_on_files(&self, loose: &[(String, Label)]) -> Option<String> {
        let family = |(file, label): &(String, Label)| without_processor(file, &label.arch);
        let served = BTreeSet::from_iter(loose.iter().filter(|it| self.can_run(&it.1)).map(family));
        let (file, _) =
            loose.iter().find(|it| !served.is_empty() && !served.contains(&family(it)))?;
        Some(format!("{} has no file like '{file}', and may need one", self.gpu))
    }

    /// Call it last, since a later bundle may rule out the setting that an earlier image needs.
    fn count_uses(&mut self) {
        let rank = |it: &Label| code(it).map(|code| Gpu::rank(code, &it.arch));
        for labels in mem::take(&mut self.served) {
            let fitting = labels.iter().filter(|it| self.can_run(it));
            if let Some(best) = fitting.max_by_key(|it| (rank(it), generation(&it.arch))) {
                *self.uses.entry(describe(best)).or_default() += 1;
            }
        }
    }
}

fn runs_on(label: &Label, gpu: &Gpu) -> bool {
    code(label).is_some_and(|it| gpu.runs(it, &label.triple, &label.arch))
}

/// `None` for a format that no runtime loads.
fn code(label: &Label) -> Option<Code> {
    match label.kind {
        Format::LtoIr | Format::Other(_) => None,
        Format::Ptx => Some(Code::Ptx),
        _ if label.kind == Format::SpirV || label.triple.starts_with("spirv") => Some(Code::SpirV),
        _ => Some(Code::Native),
    }
}

pub(super) fn describe(label: &Label) -> String {
    match label.kind {
        Format::Elf | Format::Cubin | Format::Fatbinary | Format::None => label.processor().into(),
        kind => format!("{} ({kind})", label.processor()),
    }
}

impl View for RunsOn {
    const NAME: &str = "runs-on";
    const ERROR_STATUS: u8 = 2;

    fn add(&mut self, unit: &Unit) -> Vec<Error> {
        self.is_damaged |= !unit.errors.is_empty();
        (0..unit.empty_bundles).for_each(|_| self.judge(&unit.name, None, &[]));
        // A bundle that the filters emptied still needs an image.
        let mut bundles =
            vec![Vec::new(); if unit.is_for_one_processor { 0 } else { unit.bundles }];
        for Info { bundle, label, .. } in unit.images.iter().map(|image| &image.info) {
            match bundle.and_then(|number| bundles.get_mut(number)) {
                Some(bundle) => bundle.push(label.clone()),
                None => self.loose.push((unit.name.clone(), label.clone())),
            }
        }
        for (number, labels) in bundles.iter().enumerate() {
            self.judge(&unit.name, Some(number), labels);
        }
        Vec::new()
    }

    fn end_input(&mut self, name: &str, _size: u64) {
        let loose = mem::take(&mut self.loose);
        if !loose.is_empty() {
            self.judge(name, None, &Vec::from_iter(loose.iter().map(|it| it.1.clone())));
            self.notes.extend(self.gpus.iter().filter_map(|it| it.note_on_files(&loose)));
        }
    }

    fn finish(&mut self) -> Vec<String> {
        for verdict in &mut self.gpus {
            verdict.count_uses();
            verdict.runs = self.bundles > 0 && verdict.lacking.is_empty() && !self.is_damaged;
        }
        self.runs = self.gpus.iter().all(|verdict| verdict.runs);
        mem::take(&mut self.notes)
    }

    fn write(&self, out: &mut impl Write) -> io::Result<()> {
        let bundles = count(self.bundles, "bundle");
        for Verdict { gpu, runs, uses, lacking, .. } in &self.gpus {
            let no = style("no").red().bold();
            if *runs {
                writeln!(out, "{gpu}: {}", style("yes").green().bold())?;
            } else if !lacking.is_empty() {
                writeln!(out, "{gpu}: {no}, there is no image in {} of {bundles}", lacking.len())?;
            } else if self.is_damaged {
                let unknown = style("unknown").yellow().bold();
                writeln!(out, "{gpu}: {unknown}, not all could be read")?;
            } else {
                writeln!(out, "{gpu}: {no}, there is no device code")?;
            }
            for (image, number) in uses {
                writeln!(out, "  uses {} in {number} of {bundles}", printable(image))?;
            }
            write_lacking(out, lacking)?;
        }
        Ok(())
    }

    fn succeeded(&self) -> bool {
        self.runs
    }
}

/// One line for the bundles of a file that have the same images.
fn write_lacking(out: &mut impl Write, lacking: &[Lack]) -> io::Result<()> {
    let mut groups = BTreeMap::<_, Vec<String>>::new();
    for Lack { file, bundle, has } in lacking {
        let numbers = groups.entry((file, bundle.is_none(), has)).or_default();
        numbers.extend(bundle.map(|it| it.to_string()));
    }
    for ((file, _, has), numbers) in groups {
        let subject = match numbers.len() {
            0 if has.is_empty() => {
                writeln!(out, "  {}: some bundles are empty", printable(file))?;
                continue;
            }
            0 => "the images outside containers are for".into(),
            1 => format!("bundle {} has", numbers[0]),
            2..=MAX_NAMED => format!("bundles {} have", numbers.join(", ")),
            all => {
                let (named, more) = (numbers[..MAX_NAMED].join(", "), all - MAX_NAMED);
                format!("bundles {named} and {more} more have")
            }
        };
        let has = if has.is_empty() { "no selected image".into() } else { has.join(", ") };
        writeln!(out, "  {}: {subject} {}", printable(file), printable(&has))?;
    }
    Ok(())
}
