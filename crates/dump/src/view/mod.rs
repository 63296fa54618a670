//! The ways to show what was found. A view's fields are its JSON.

pub(crate) mod breakdown;
pub(crate) mod diff;
pub(crate) mod disassembly;
pub(crate) mod extract;
pub(crate) mod kernels;
pub(crate) mod listing;
pub(crate) mod occupancy;
pub(crate) mod runs_on;
pub(crate) mod summary;
pub(crate) mod versions;

use std::io::{self, Write};

use serde::Serialize;

use crate::error::Error;
use crate::image::{Info, Unit};

/// The image that a row is about.
#[derive(Serialize)]
struct Origin {
    file: String,
    image: usize,
    processor: String,
}

impl Origin {
    fn new(unit: &Unit, info: &Info) -> Self {
        Self {
            file: unit.name.clone(),
            image: info.index,
            processor: info.label.processor().into(),
        }
    }
}

pub(crate) trait View: Serialize {
    const NAME: &str;
    const ERROR_STATUS: u8 = 1;

    /// Takes in a unit, and returns what is wrong with the images that it had to read.
    fn add(&mut self, unit: &Unit) -> Vec<Error>;

    /// All units of one argument have been added.
    fn end_input(&mut self, _name: &str, _size: u64) {}

    /// All units have been added. Returns notes on what the view leaves out.
    fn finish(&mut self) -> Vec<String> {
        Vec::new()
    }

    fn write(&self, out: &mut impl Write) -> io::Result<()>;

    /// Whether the exit status is 0 in the absence of errors.
    fn succeeded(&self) -> bool {
        true
    }
}
