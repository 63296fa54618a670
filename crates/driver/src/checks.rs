//! What is best seen in the input files before anything runs.

use std::path::Path;

use anyhow::{Result, bail};
use options::Error::Unsupported;
use options::{Goal, Item, Opt, Request};
use toolchain::{is_bundle, is_compiled};

use crate::console;

const OUTPUTS: [Opt; 5] =
    [Opt::Output, Opt::DepfileName, Opt::Database, Opt::GraphFile, Opt::TraceFile];

/// Every input exists, is used, and is not about to be overwritten.
pub(crate) fn inputs(request: &Request) -> Result<()> {
    if let Some(path) = request.input_paths().find(|&path| path != "-" && !path.exists()) {
        bail!("no such file or directory: '{}'", path.display());
    }
    not_overwritten(request.input_paths(), request)?;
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
    if request.sources().any(|source| source.model.is_none() && is_bundle(&source.path)) {
        bail!(Unsupported("a bundle of bitcode or assembly as an input".into()));
    }
    let unused = Vec::from_iter(request.items.iter().filter_map(|item| match item {
        Item::LinkerFile(path) if request.goal != Goal::Link => Some(path),
        _ => None,
    }));
    // Clang may know a language that we do not.
    if !unused.iter().all(|path| is_compiled(path)) {
        bail!(Unsupported("an input of an unknown type".into()));
    }
    for path in unused {
        console::warning(format_args!("{}: 'linker' input unused", path.display()));
    }
    Ok(())
}

/// None of `inputs` is one of the outputs that `request` names.
pub(crate) fn not_overwritten<'a>(
    inputs: impl Iterator<Item = &'a Path>,
    request: &Request,
) -> Result<()> {
    let outputs =
        Vec::from_iter(OUTPUTS.iter().filter_map(|&it| request.path(it)?.canonicalize().ok()));
    for path in inputs.filter(|path| !outputs.is_empty() && *path != "-" && path.is_file()) {
        if outputs.contains(&path.canonicalize()?) {
            bail!("input file '{}' is the same as the output file", path.display());
        }
    }
    Ok(())
}
