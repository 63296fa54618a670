//! Each kernel's occupancy, the lowest first.

use std::io::{self, Write};

use serde::Serialize;

use super::kernels::Reader;
use super::{Origin, View};
use crate::error::Error;
use crate::image::Unit;
use crate::kernel;
use crate::occupancy;
use crate::text::Align::{Left, Right};
use crate::text::{figure, table};

#[derive(Serialize)]
pub(crate) struct Occupancy {
    kernels: Vec<Row>,
    #[serde(skip)]
    reader: Reader,
}

#[derive(Serialize)]
struct Row {
    #[serde(flatten)]
    origin: Origin,
    #[serde(flatten)]
    kernel: kernel::Kernel,
    occupancy: Option<occupancy::Occupancy>,
}

impl Occupancy {
    pub(crate) fn new(reader: Reader) -> Self {
        Self { kernels: Vec::new(), reader }
    }
}

impl View for Occupancy {
    const NAME: &str = "occupancy";

    fn add(&mut self, unit: &Unit) -> Vec<Error> {
        self.reader.read(unit, &mut self.kernels, |info, data, kernels| {
            let (launches, processor) = (kernel::launches(data)?, info.label.processor());
            let row = |kernel: kernel::Kernel| {
                let launch = launches.get(&*kernel.symbol).copied().unwrap_or_default();
                let occupancy = occupancy::of(processor, &kernel, launch);
                Row { origin: Origin::new(unit, info), kernel, occupancy }
            };
            Ok(kernels.into_iter().map(row).collect())
        })
    }

    fn finish(&mut self) -> Vec<String> {
        self.kernels.sort_by_key(|row| {
            row.occupancy.as_ref().map_or(u64::MAX, |it| 1000 * it.waves / it.most_waves)
        });
        self.reader.note().into_iter().collect()
    }

    fn write(&self, out: &mut impl Write) -> io::Result<()> {
        let columns = [
            ("processor", Left),
            ("waves", Right),
            ("of", Right),
            ("limited by", Left),
            ("registers", Right),
            ("shared", Right),
            ("name", Left),
        ];
        let rows = self.kernels.iter().map(|Row { origin, kernel, occupancy }| {
            let occupancy = occupancy.as_ref();
            [
                (&origin.processor).into(),
                figure(occupancy.map(|it| it.waves)),
                figure(occupancy.map(|it| it.most_waves)),
                figure(occupancy.and_then(|it| it.limit)),
                figure(kernel.registers),
                figure(kernel.shared),
                (&kernel.name).into(),
            ]
        });
        table(out, columns, rows)
    }
}
