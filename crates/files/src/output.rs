//! Outputs that are never seen half-written. `-` is standard output.

use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use crate::Error;
use crate::draft::Draft;

/// Files that appear together, and only when all are complete.
#[derive(Default)]
pub struct Outputs {
    drafts: Vec<Draft>,
    /// Devices, pipes and links such as `/dev/stdout` are written in place: a rename would replace
    /// them.
    in_place: Vec<(PathBuf, Vec<u8>)>,
}

impl Outputs {
    /// Prepares one file.
    pub fn add(&mut self, path: &Path, bytes: &[u8]) -> Result<(), Error> {
        if path == "-" || fs::symlink_metadata(path).is_ok_and(|found| !found.is_file()) {
            self.in_place.push((path.into(), bytes.into()));
        } else {
            self.drafts.push(Draft::new(path, bytes)?);
        }
        Ok(())
    }

    /// Puts them all in place.
    pub fn finish(self) -> Result<(), Error> {
        for (path, bytes) in self.in_place {
            let written =
                if path == Path::new("-") { print(&bytes) } else { fs::write(&path, bytes) };
            written.map_err(Error::of("write", &path))?;
        }
        self.drafts.into_iter().try_for_each(Draft::deliver)
    }
}

/// Writes a single output.
pub fn write(path: &Path, bytes: &[u8]) -> Result<(), Error> {
    let mut outputs = Outputs::default();
    outputs.add(path, bytes)?;
    outputs.finish()
}

/// Puts a new file at `path`, and never writes through a link that is there.
pub fn replace(path: &Path, bytes: &[u8]) -> Result<(), Error> {
    Draft::new(path, bytes)?.deliver()
}

fn print(bytes: &[u8]) -> io::Result<()> {
    io::stdout().write_all(bytes)?;
    io::stdout().flush()
}
