//! Mistakes that are best caught before anything runs.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use anyhow::{Result, bail};
use options::{Goal, Item, Opt, Request};

use crate::console;

const OUTPUTS: [Opt; 5] =
    [Opt::Output, Opt::DepfileName, Opt::Database, Opt::GraphFile, Opt::TraceFile];

/// Every input exists, is used, and is not about to be overwritten.
pub(crate) fn inputs(request: &Request) -> Result<()> {
    let outputs =
        Vec::from_iter(OUTPUTS.iter().filter_map(|&it| request.path(it)?.canonicalize().ok()));
    for path in request.input_paths().filter(|&path| path != Path::new("-")) {
        if !path.exists() {
            bail!("no such file or directory: '{}'", path.display());
        }
        if !outputs.is_empty() && path.is_file() && outputs.contains(&path.canonicalize()?) {
            bail!("input file '{}' is the same as the output file", path.display());
        }
    }
    for source in request.sources() {
        if let Some(language) =
            source.stated_language.as_ref().filter(|_| is_compiled(&source.path))
        {
            let path = source.path.display();
            bail!(
                "'{path}' is compiled already, but '-x {language}' makes it a source; put '-x none' before it"
            );
        }
    }
    for item in request.items.iter().filter(|_| request.goal != Goal::Link) {
        if let Item::LinkerFile(path) = item {
            console::warning(format_args!("{}: 'linker' input unused", path.display()));
        }
    }
    Ok(())
}

fn is_compiled(path: &Path) -> bool {
    let mut magic = [0; 4];
    // Reading from a pipe would take the bytes away.
    let is_read =
        path.is_file() && File::open(path).and_then(|mut file| file.read_exact(&mut magic)).is_ok();
    is_read && [b"\x7fELF", b"!<ar", b"!<th"].contains(&&magic)
}
