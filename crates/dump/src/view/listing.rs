//! The view that `llvm-objdump --offloading` gives.

use std::io::{self, Write};

use serde::Serialize;

use super::View;
use crate::error::Error;
use crate::image::{Info, Unit};
use crate::text::printable;

#[derive(Default, Serialize)]
pub(crate) struct Listing {
    files: Vec<File>,
}

#[derive(Serialize)]
struct File {
    file: String,
    format: Option<&'static str>,
    images: Vec<Info>,
}

impl View for Listing {
    const NAME: &str = "images";

    fn add(&mut self, unit: &Unit) -> Vec<Error> {
        let images = unit.images.iter().map(|image| image.info.clone()).collect();
        self.files.push(File { file: unit.name.clone(), format: unit.format, images });
        Vec::new()
    }

    fn write(&self, out: &mut impl Write) -> io::Result<()> {
        for File { file, format, images } in &self.files {
            if let Some(format) = format {
                writeln!(out, "\n{}:\tfile format {format}", printable(file))?;
            }
            for Info { index, label, .. } in images {
                writeln!(out, "\nOFFLOADING IMAGE [{index}]:")?;
                writeln!(out, "kind            {}", label.kind)?;
                writeln!(out, "arch            {}", printable(&label.arch))?;
                writeln!(out, "triple          {}", printable(&label.triple))?;
                writeln!(out, "producer        {}", printable(&label.producer))?;
            }
        }
        Ok(())
    }
}
