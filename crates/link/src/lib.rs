//! Which device code a link takes, grouped into one device link per target.
//!
//! A [`Survey`] follows a linker's command line to every file that it may read, and finds the
//! device code in them. Where that leaves doubt about what the linker takes, as any archive does,
//! the real linker is asked in a [`Trial`]. [`group`] then sorts the taken code by target.
//! This crate starts no process.

mod bytes;
mod group;
mod line;
mod scan;
mod script;
mod survey;
mod trial;

use std::io;
use std::path::PathBuf;

use target::{Model, Target};

pub use bytes::Bytes;
pub use group::{DeviceLink, group};
pub use scan::{Object, Origin, Part, Scanner};
pub use survey::Survey;
pub use trial::Trial;

/// A link that would lose device code, or an input that cannot be read.
#[derive(Debug, thiserror::Error)]
#[expect(missing_docs, reason = "the messages say it all")]
pub enum Error {
    #[error("cannot read '{}': {cause}", path.display())]
    Read { path: PathBuf, cause: io::Error },
    #[error("cannot read the device code in '{origin}': {cause}")]
    Damaged { origin: Origin, cause: String },
    #[error(
        "'{origin}' has no {model} code for '{}', only for {}; \
         compile every object for the same targets",
        target.short_name(), quoted(has)
    )]
    MissingTarget { origin: Origin, model: Model, target: Box<Target>, has: Vec<Target> },
}

fn quoted(targets: &[Target]) -> String {
    let names: Vec<String> = targets.iter().map(|it| format!("'{}'", it.short_name())).collect();
    names.join(", ")
}
