//! What the expanded images consist of, and which kernel templates have the most code.

use std::borrow::Cow;
use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};
use std::io::{self, Write};

use formats::elf::File;
use goblin::elf::SectionHeader;
use goblin::elf::section_header::*;
use indicatif::BinaryBytes;
use serde::Serialize;

use super::View;
use super::summary::generation;
use crate::error::Error;
use crate::image::{self, Format, Unit};
use crate::text::Align::{Left, Right};
use crate::text::{figure, table};
use crate::{find, kernel};

/// How many templates the text shows.
const SHOWN: usize = 20;

#[derive(Default, Serialize)]
pub(crate) struct Breakdown {
    processors: Vec<Row>,
    templates: Vec<Template>,
    #[serde(skip)]
    sums: BTreeMap<String, Parts>,
    #[serde(skip)]
    costs: HashMap<String, (usize, u64)>,
}

#[derive(Serialize)]
struct Row {
    processor: String,
    #[serde(flatten)]
    bytes: BTreeMap<&'static str, u64>,
}

#[derive(Serialize)]
struct Template {
    name: String,
    kernels: usize,
    size: u64,
}

/// The last is for headers and padding, and for images that are no ELF files.
const PARTS: [&str; 6] = ["code", "data", "notes", "debug", "symbols", "other"];
type Parts = [u64; PARTS.len()];

impl View for Breakdown {
    const NAME: &str = "breakdown";

    fn add(&mut self, unit: &Unit) -> Vec<Error> {
        let (found, errors) = image::read_all(&Vec::from_iter(&unit.images), |info, data| {
            let kernels = kernel::read(&data, info.label.kind)?.unwrap_or_default();
            let costs = kernels.iter().filter_map(|it| Some((template_of(&it.name), it.size?)));
            Ok((info.label.processor().to_owned(), parts_of(&data)?, Vec::from_iter(costs)))
        });
        for (processor, parts, costs) in found {
            let sums = self.sums.entry(processor).or_default();
            sums.iter_mut().zip(parts).for_each(|(sum, size)| *sum += size);
            for (template, size) in costs {
                let (count, sum) = self.costs.entry(template).or_default();
                (*count, *sum) = (*count + 1, sum.saturating_add(size));
            }
        }
        errors
    }

    fn finish(&mut self) -> Vec<String> {
        let row = |(processor, parts): (&String, &Parts)| Row {
            processor: processor.clone(),
            bytes: PARTS.into_iter().zip(*parts).collect(),
        };
        self.processors = self.sums.iter().map(row).collect();
        self.processors.sort_by(|a, b| generation(&a.processor).cmp(&generation(&b.processor)));
        let template = |(name, (kernels, size))| Template { name, kernels, size };
        self.templates = self.costs.drain().map(template).collect();
        self.templates.sort_by(|a, b| (Reverse(a.size), &a.name).cmp(&(Reverse(b.size), &b.name)));
        Vec::new()
    }

    fn write(&self, out: &mut impl Write) -> io::Result<()> {
        let size = |bytes: u64| Cow::from(BinaryBytes(bytes).to_string());
        let columns: [_; 8] = std::array::from_fn(|at| match at {
            0 => ("processor", Left),
            _ => (PARTS.get(at - 1).copied().unwrap_or_default(), Right),
        });
        let rows = self.processors.iter().map(|row| {
            std::array::from_fn(|at| match at {
                0 => (&row.processor).into(),
                _ => PARTS.get(at - 1).map_or("".into(), |part| size(row.bytes[part])),
            })
        });
        table(out, columns, rows)?;
        if self.templates.is_empty() {
            return Ok(());
        }
        writeln!(out)?;
        let shown = self.templates.iter().take(SHOWN);
        let rows = shown.map(|it| [size(it.size), figure(Some(it.kernels)), (&it.name).into()]);
        table(out, [("code", Right), ("kernels", Right), ("template", Left)], rows)
    }
}

fn parts_of(image: &[u8]) -> Result<Parts, Error> {
    let (mut parts, mut counted) = (Parts::default(), 0);
    if let Format::Elf | Format::Cubin = find::format_of(image) {
        let file = File::parse(image)?;
        let mut sections =
            Vec::from_iter(file.sections.iter().filter_map(|it| Some((it.file_range()?, it))));
        sections.sort_by_key(|(range, _)| range.start);
        // A cubin has several headers for some bytes.
        for (range, section) in sections {
            let (start, end) = (range.start.max(counted), range.end.min(image.len()));
            let part = PARTS.iter().position(|&it| it == part_of(file.name(section), section));
            parts[part.unwrap_or_default()] += end.saturating_sub(start) as u64;
            counted = counted.max(end);
        }
    }
    parts[PARTS.len() - 1] += image.len() as u64 - parts.iter().sum::<u64>();
    Ok(parts)
}

fn part_of(name: &str, section: &SectionHeader) -> &'static str {
    match section.sh_type {
        _ if name.contains("debug_") && !name.contains("._Z") => "debug",
        _ if section.is_executable() || name.starts_with(".nv.capmerc.text") => "code",
        _ if section.sh_type == SHT_NOTE || name.contains(".nv.info") => "notes",
        SHT_SYMTAB | SHT_DYNSYM | SHT_STRTAB | SHT_HASH | SHT_GNU_HASH | SHT_REL | SHT_RELA => {
            "symbols"
        }
        _ if section.is_alloc() => "data",
        _ => "other",
    }
}

/// A demangled name without its result, its template arguments and its parameters.
fn template_of(name: &str) -> String {
    let mut depth = 0_usize;
    let is_outside = |c: &char| {
        let before = depth;
        depth = match c {
            '<' | '(' | '[' | '{' => depth + 1,
            '>' | ')' | ']' | '}' => depth.saturating_sub(1),
            _ => depth,
        };
        before == 0 && depth == 0
    };
    let outside =
        String::from_iter(name.replace("(anonymous namespace)::", "").chars().filter(is_outside));
    outside.split_whitespace().last().unwrap_or(name).into()
}

#[cfg(test)]
mod tests {
    #[test]
    fn instances_share_their_templates_name() {
        let name =
            "void (anonymous namespace)::v2::apply<a<int>, (b)1>(f(), int) [clone .intern.1]";
        assert_eq!(super::template_of(name), "v2::apply");
    }
}
