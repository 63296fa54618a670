//! Inputs and outputs, where `-` is a standard stream.

use std::fs::{self, Permissions};
use std::io::{self, Read, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use tempfile::TempPath;

/// Reads a whole file.
pub fn read(path: &Path) -> Result<Vec<u8>> {
    if path == "-" {
        let mut bytes = Vec::new();
        io::stdin().read_to_end(&mut bytes).context("cannot read standard input")?;
        return Ok(bytes);
    }
    fs::read(path).with_context(|| format!("cannot read '{}'", path.display()))
}

/// Files that appear together, and only when all are complete.
#[derive(Default)]
pub struct Outputs {
    drafts: Vec<(PathBuf, TempPath)>,
    /// A rename would replace a device, a pipe or a link such as `/dev/stdout`.
    in_place: Vec<(PathBuf, Vec<u8>)>,
}

impl Outputs {
    /// Prepares one file.
    pub fn add(&mut self, path: &Path, bytes: &[u8]) -> Result<()> {
        if path == "-" || fs::symlink_metadata(path).is_ok_and(|found| !found.is_file()) {
            self.in_place.push((path.into(), bytes.into()));
        } else {
            self.drafts.push((path.into(), draft(path, bytes).with_context(|| failure(path))?));
        }
        Ok(())
    }

    /// Puts them all in place.
    pub fn finish(self) -> Result<()> {
        for (path, bytes) in self.in_place {
            let written =
                if path == Path::new("-") { print(&bytes) } else { fs::write(&path, bytes) };
            written.with_context(|| failure(&path))?;
        }
        for (path, draft) in self.drafts {
            draft.persist(&path).map_err(io::Error::from).with_context(|| failure(&path))?;
        }
        Ok(())
    }
}

/// Writes a single output.
pub fn write(path: &Path, bytes: &[u8]) -> Result<()> {
    let mut outputs = Outputs::default();
    outputs.add(path, bytes)?;
    outputs.finish()
}

fn draft(path: &Path, bytes: &[u8]) -> io::Result<TempPath> {
    let folder = path.parent().unwrap_or(Path::new(""));
    let mut builder = tempfile::Builder::new();
    let mut file = builder.permissions(Permissions::from_mode(0o666)).tempfile_in(folder)?;
    file.write_all(bytes)?;
    Ok(file.into_temp_path())
}

fn print(bytes: &[u8]) -> io::Result<()> {
    io::stdout().write_all(bytes)?;
    io::stdout().flush()
}

fn failure(path: &Path) -> String {
    format!("cannot write '{}'", path.display())
}
