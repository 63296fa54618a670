//! Every kernel with what it uses, in one table.

use std::borrow::Cow;
use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::io::{self, Write};
use std::sync::Arc;

use serde::Serialize;

use super::View;
use crate::arguments::Sort;
use crate::error::Error;
use crate::image::{self, Format, Unit};
use crate::kernel::{self, Kernel};
use crate::text::Align::{Left, Right};
use crate::text::{count, table};

#[derive(Serialize)]
pub(crate) struct Kernels {
    kernels: Vec<Row>,
    #[serde(skip)]
    sort: Option<Sort>,
    #[serde(skip)]
    filter: String,
    /// The kind of each image that has no table of kernels.
    #[serde(skip)]
    unread: Vec<Format>,
}

#[derive(Serialize)]
struct Row {
    #[serde(flatten)]
    origin: Arc<Origin>,
    #[serde(flatten)]
    kernel: Kernel,
}

#[derive(Serialize)]
struct Origin {
    file: String,
    image: usize,
    processor: String,
}

impl Kernels {
    pub(crate) fn new(sort: Option<Sort>, filter: Option<String>) -> Self {
        Self { kernels: Vec::new(), sort, filter: filter.unwrap_or_default(), unread: Vec::new() }
    }
}

impl View for Kernels {
    const NAME: &str = "kernels";

    fn add(&mut self, unit: &Unit) -> Vec<Error> {
        let is_wanted =
            |it: &Kernel| it.name.contains(&self.filter) || it.symbol.contains(&self.filter);
        // PTX is known to have no table, and is not expanded to see that.
        let has_none =
            |kind| matches!(kind, Format::Ptx | Format::LtoIr | Format::Bitcode | Format::Other(_));
        let (unread, images): (Vec<_>, Vec<_>) =
            unit.images.iter().partition(|it| has_none(it.info.label.kind));
        self.unread.extend(unread.iter().map(|image| image.info.label.kind));

        let found = image::read_all(&images, |info, data| {
            let (file, processor) = (unit.name.clone(), info.label.processor().into());
            let origin = Arc::new(Origin { file, image: info.index, processor });
            let row = |kernel| Row { origin: origin.clone(), kernel };
            let kernels = kernel::read(&data, info.label.kind)?;
            let rows = kernels.map(|all| all.into_iter().filter(is_wanted).map(row).collect());
            Ok((info.label.kind, rows))
        });
        let mut errors = Vec::new();
        for result in found {
            match result {
                Ok((_, Some::<Vec<_>>(rows))) => self.kernels.extend(rows),
                Ok((kind, None)) => self.unread.push(kind),
                Err(error) => errors.push(error),
            }
        }
        errors
    }

    fn finish(&mut self) -> Option<String> {
        let rows = &mut self.kernels;
        match self.sort {
            None => {}
            Some(Sort::Name) => rows.sort_by(|a, b| a.kernel.name.cmp(&b.kernel.name)),
            Some(Sort::Size) => rows.sort_by_key(|row| Reverse(row.kernel.size)),
            Some(Sort::Registers) => rows.sort_by_key(|row| Reverse(row.kernel.registers)),
            Some(Sort::Shared) => rows.sort_by_key(|row| Reverse(row.kernel.shared)),
            Some(Sort::Scratch) => rows.sort_by_key(|row| Reverse(row.kernel.scratch)),
            Some(Sort::Spills) => rows.sort_by_key(|row| Reverse(row.kernel.spills)),
        }
        let kinds = Vec::from_iter(BTreeSet::from_iter(self.unread.iter().map(Format::to_string)));
        let images = count(self.unread.len(), "image");
        (!kinds.is_empty())
            .then(|| format!("left out {images} with no table of kernels ({})", kinds.join(", ")))
    }

    fn write(&self, out: &mut impl Write) -> io::Result<()> {
        let columns = [
            ("processor", Left),
            ("size", Right),
            ("registers", Right),
            ("sgprs", Right),
            ("shared", Right),
            ("scratch", Right),
            ("spills", Right),
            ("name", Left),
        ];
        let Some(first) = self.kernels.first() else { return Ok(()) };
        if self.kernels.iter().all(|row| row.origin.file == first.origin.file) {
            return table(out, columns, self.kernels.iter().map(Row::cells));
        }
        let rows = self.kernels.iter().map(|row| prepend((&row.origin.file).into(), row.cells()));
        table(out, prepend(("file", Left), columns), rows)
    }
}

impl Row {
    fn cells(&self) -> [Cow<'_, str>; 8] {
        let Self { origin, kernel } = self;
        [
            (&origin.processor).into(),
            figure(kernel.size),
            figure(kernel.registers),
            figure(kernel.scalar_registers),
            figure(kernel.shared),
            figure(kernel.scratch),
            figure(kernel.spills),
            (&kernel.name).into(),
        ]
    }
}

fn figure(number: Option<impl ToString>) -> Cow<'static, str> {
    number.map_or("-".into(), |number| number.to_string().into())
}

fn prepend<T>(first: T, [a, b, c, d, e, f, g, h]: [T; 8]) -> [T; 9] {
    [first, a, b, c, d, e, f, g, h]
}
