//! What is best seen in the input files before anything runs.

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
        return Err(unmodelled("a bundle of bitcode or assembly as an input"));
    }
    let unused = Vec::from_iter(request.items.iter().filter_map(|item| match item {
        Item::LinkerFile(path) if request.goal != Goal::Link => Some(path),
        _ => None,
    }));
    // Clang may know a language that we do not.
    if !unused.iter().all(|path| is_compiled(path)) {
        return Err(unmodelled("an input of an unknown type"));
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

fn unmodelled(what: &str) -> anyhow::Error {
    options::Error::Unsupported(what.into()).into()
}

fn is_compiled(path: &Path) -> bool {
    starts_with_any(path, &["\x7fELF", "!<ar", "!<th"])
}

fn is_bundle(path: &Path) -> bool {
    const TEXT: [&str; 2] = ["\n; __CLANG_OFFLOAD_BUNDLE__", "\n# __CLANG_OFFLOAD_BUNDLE__"];
    starts_with_any(path, &["__CLANG_OFFLOAD_BUNDLE__", "CCOB", TEXT[0], TEXT[1]])
}

fn starts_with_any(path: &Path, magics: &[&str]) -> bool {
    let mut start = Vec::new();
    // Reading from a pipe would take the bytes away.
    path.is_file()
        && File::open(path).and_then(|file| file.take(32).read_to_end(&mut start)).is_ok()
        && magics.iter().any(|magic| start.starts_with(magic.as_bytes()))
}
