//! Where the bytes go: a table for each input, with a row for each processor and kind.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::io::{self, Write};
use std::mem;

use console::style;
use indicatif::BinaryBytes;
use serde::Serialize;

use super::View;
use crate::error::Error;
use crate::image::{Format, Info, Unit, share};
use crate::text::Align::{Left, Right};
use crate::text::{count, printable, table};

/// The bar of the largest row.
const BAR_WIDTH: u64 = 24;

#[derive(Default, Serialize)]
pub(crate) struct Summary {
    inputs: Vec<Input>,
    #[serde(skip)]
    bundles: usize,
    #[serde(skip)]
    rows: BTreeMap<(String, Format), Sum>,
}

#[derive(Serialize)]
struct Input {
    file: String,
    size: u64,
    bundles: usize,
    #[serde(flatten)]
    total: Sum,
    processors: Vec<Row>,
}

#[derive(Serialize)]
struct Row {
    processor: String,
    kind: Format,
    #[serde(flatten)]
    sum: Sum,
}

#[derive(Default, Clone, Copy, Serialize)]
struct Sum {
    images: usize,
    stored: u64,
    expanded: u64,
    share: f64,
}

impl View for Summary {
    const NAME: &str = "summary";

    fn add(&mut self, unit: &Unit) -> Vec<Error> {
        let mut previous = None;
        for Info { label, bundle, stored, expanded, .. } in unit.images.iter().map(|it| &it.info) {
            let sum = self.rows.entry((label.processor().into(), label.kind)).or_default();
            sum.images += 1;
            sum.stored += stored;
            sum.expanded += expanded;
            let is_new = mem::replace(&mut previous, *bundle) != *bundle;
            self.bundles += usize::from(is_new && bundle.is_some());
        }
        Vec::new()
    }

    fn end_input(&mut self, name: &str, size: u64) {
        let of_file = |sum: Sum| Sum { share: sum.stored as f64 / size.max(1) as f64, ..sum };
        let mut total = Sum::default();
        let mut processors = Vec::new();
        for ((processor, kind), sum) in mem::take(&mut self.rows) {
            total.images += sum.images;
            total.stored += sum.stored;
            total.expanded += sum.expanded;
            processors.push(Row { processor, kind, sum: of_file(sum) });
        }
        processors.sort_by(|a, b| generation(&a.processor).cmp(&generation(&b.processor)));
        let (bundles, total) = (mem::take(&mut self.bundles), of_file(total));
        self.inputs.push(Input { file: name.into(), size, bundles, total, processors });
    }

    fn write(&self, out: &mut impl Write) -> io::Result<()> {
        for (number, input) in self.inputs.iter().filter(|it| it.total.images > 0).enumerate() {
            let gap = if number == 0 { "" } else { "\n" };
            let (file, size) = (style(printable(&input.file)).bold(), BinaryBytes(input.size));
            let (bundles, images) =
                (count(input.bundles, "bundle"), count(input.total.images, "image"));
            writeln!(out, "{gap}{file}: {size}, {bundles}, {images}\n")?;
            input.write(out)?;
        }
        Ok(())
    }
}

impl Input {
    fn write(&self, out: &mut impl Write) -> io::Result<()> {
        let largest = self.processors.iter().map(|row| row.sum.stored).max().unwrap_or_default();
        let cells = |processor: &str, kind: String, sum: Sum, bar: u64| {
            [
                processor.into(),
                kind,
                sum.images.to_string(),
                BinaryBytes(sum.stored).to_string(),
                BinaryBytes(sum.expanded).to_string(),
                format!("{:.1}%", 100.0 * sum.share),
                "█".repeat(bar as usize),
            ]
            .map(Cow::from)
        };
        let rows = self.processors.iter().map(|Row { processor, kind, sum }| {
            cells(processor, kind.to_string(), *sum, share(BAR_WIDTH, sum.stored, largest).max(1))
        });
        let columns = [
            ("processor", Left),
            ("kind", Left),
            ("images", Right),
            ("stored", Right),
            ("expanded", Right),
            ("share", Right),
            ("", Left),
        ];
        table(out, columns, rows.chain([cells("total", String::new(), self.total, 0)]))
    }
}

/// A key that puts `gfx90a` before `gfx1030`, and `sm_90a` before `sm_100`.
pub(super) fn generation(processor: &str) -> (&str, usize, &str) {
    let (vendor, version) =
        processor.split_at(processor.find(|c: char| c.is_ascii_digit()).unwrap_or_default());
    let radix = if vendor == "gfx" { 16 } else { 10 };
    (vendor, version.chars().take_while(|c| c.is_digit(radix)).count(), version)
}
