//! Mistakes that are best caught before anything runs.

use std::path::Path;

use anyhow::{Result, bail};
use options::{Goal, Item, Opt, Request};

use crate::console;

/// Every input exists, is used, and is not about to be overwritten.
pub(crate) fn inputs(request: &Request) -> Result<()> {
    let output = request.path(Opt::Output).and_then(|path| path.canonicalize().ok());
    for path in request.input_paths().filter(|&path| path != Path::new("-")) {
        if !path.exists() {
            bail!("no such file or directory: '{}'", path.display());
        }
        if output.is_some() && path.is_file() && path.canonicalize().ok() == output {
            bail!("input file '{}' is the same as the output file", path.display());
        }
    }
    for item in request.items.iter().filter(|_| request.goal != Goal::Link) {
        if let Item::LinkerFile(path) = item {
            console::warning(format_args!("{}: 'linker' input unused", path.display()));
        }
    }
    Ok(())
}
