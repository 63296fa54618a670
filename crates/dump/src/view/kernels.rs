//! Every kernel with what it uses, in one table.

use std::borrow::Cow;
use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::io::{self, Write};
use std::sync::Arc;

use serde::Serialize;

use super::{Origin, View};
use crate::arguments::Sort;
use crate::error::Error;
use crate::image::{self, Format, Info, Unit};
use crate::kernel::{self, Kernel};
use crate::span::Span;
use crate::text::Align::{Left, Right};
use crate::text::{count, figure, table};

#[derive(Serialize)]
pub(crate) struct Kernels {
    kernels: Vec<Row>,
    #[serde(skip)]
    sort: Option<Sort>,
    #[serde(skip)]
    reader: Reader,
}

/// Reads the kernels that `--filter` lets through, for any view.
#[derive(Default)]
pub(crate) struct Reader {
    filter: String,
    /// The kind of each image that has no table of kernels.
    unread: Vec<Format>,
}

#[derive(Serialize)]
struct Row {
    #[serde(flatten)]
    origin: Arc<Origin>,
    #[serde(flatten)]
    kernel: Kernel,
}

impl Reader {
    pub(crate) fn new(filter: Option<String>) -> Self {
        Self { filter: filter.unwrap_or_default(), unread: Vec::new() }
    }

    /// Adds to `rows` what `describe` makes of each image's kernels, and returns the errors.
    pub(super) fn read<T: Send>(
        &mut self,
        unit: &Unit,
        rows: &mut Vec<T>,
        describe: impl Fn(&Info, &Span, Vec<Kernel>) -> Result<Vec<T>, Error> + Sync,
    ) -> Vec<Error> {
        // PTX is known to have no table, and is not expanded to see that.
        let has_none =
            |kind| matches!(kind, Format::Ptx | Format::LtoIr | Format::Bitcode | Format::Other(_));
        let (unread, images): (Vec<_>, Vec<_>) =
            unit.images.iter().partition(|it| has_none(it.info.label.kind));
        self.unread.extend(unread.iter().map(|image| image.info.label.kind));

        let (found, errors) = image::read_all(&images, |info, data| {
            let kernels = kernel::read(&data, info.label.kind)?;
            let wanted =
                kernels.map(|all| all.into_iter().filter(|it| it.matches(&self.filter)).collect());
            Ok((info.label.kind, wanted.map(|it| describe(info, &data, it)).transpose()?))
        });
        for (kind, described) in found {
            match described {
                Some(described) => rows.extend(described),
                None => self.unread.push(kind),
            }
        }
        errors
    }

    pub(super) fn note(&self) -> Option<String> {
        let kinds = Vec::from_iter(BTreeSet::from_iter(self.unread.iter().map(Format::to_string)));
        let images = count(self.unread.len(), "image");
        (!kinds.is_empty())
            .then(|| format!("left out {images} with no table of kernels ({})", kinds.join(", ")))
    }
}

impl Kernels {
    pub(crate) fn new(sort: Option<Sort>, reader: Reader) -> Self {
        Self { kernels: Vec::new(), sort, reader }
    }
}

impl View for Kernels {
    const NAME: &str = "kernels";

    fn add(&mut self, unit: &Unit) -> Vec<Error> {
        self.reader.read(unit, &mut self.kernels, |info, _, kernels| {
            let origin = Arc::new(Origin::new(unit, info));
            Ok(kernels.into_iter().map(|kernel| Row { origin: origin.clone(), kernel }).collect())
        })
    }

    fn finish(&mut self) -> Vec<String> {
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
        self.reader.note().into_iter().collect()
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

fn prepend<T>(first: T, [a, b, c, d, e, f, g, h]: [T; 8]) -> [T; 9] {
    [first, a, b, c, d, e, f, g, h]
}
