//! The versions that each input's images and bundles have.

use std::collections::BTreeMap;
use std::io::{self, Write};

use serde::Serialize;

use super::View;
use crate::error::Error;
use crate::image::Unit;
use crate::text::Align::{Left, Right};
use crate::text::{figure, table};
use crate::version;

#[derive(Default, Serialize)]
pub(crate) struct Versions {
    versions: Vec<Row>,
    #[serde(skip)]
    counts: BTreeMap<version::Versions, usize>,
}

#[derive(Serialize)]
struct Row {
    file: String,
    images: usize,
    #[serde(flatten)]
    versions: version::Versions,
}

impl View for Versions {
    const NAME: &str = "versions";

    fn add(&mut self, unit: &Unit) -> Vec<Error> {
        version::of(unit).into_iter().for_each(|it| *self.counts.entry(it).or_default() += 1);
        Vec::new()
    }

    fn end_input(&mut self, name: &str, _size: u64) {
        for (versions, images) in std::mem::take(&mut self.counts) {
            self.versions.push(Row { file: name.into(), images, versions });
        }
    }

    fn write(&self, out: &mut impl Write) -> io::Result<()> {
        let columns = [
            ("images", Right),
            ("code object", Right),
            ("bundle", Right),
            ("needs", Left),
            ("file", Left),
        ];
        let rows = self.versions.iter().map(|Row { file, images, versions }| {
            [
                figure(Some(images)),
                figure(versions.code_object_version),
                figure(versions.bundle_version),
                figure(versions.runtime),
                file.into(),
            ]
        });
        table(out, columns, rows)
    }
}
