//! Moves a command line that is too long for the system into response files.

use std::ffi::OsString;
use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

/// Short arguments that mean the same as `args`, with response files in `dir`. The program
/// takes the name of such a file after `option`.
pub(crate) fn shorten(args: &[OsString], option: &str, dir: &Path) -> io::Result<Vec<OsString>> {
    // lld picks its flavor before it expands response files. Clang finds `-cc1` inside one.
    let leading = match args {
        [first, _, ..] if first == "-flavor" => 2,
        _ => 0,
    };
    let mut short = args[..leading].to_vec();
    // LLVM's tools drop an empty argument from a response file, so those stay outside.
    for run in args[leading..].chunk_by(|a, b| a.is_empty() == b.is_empty()) {
        if run[0].is_empty() {
            short.extend_from_slice(run);
        } else {
            short.push([option.as_ref(), write(run, dir)?.as_os_str()].into_iter().collect());
        }
    }
    Ok(short)
}

fn write(args: &[OsString], dir: &Path) -> io::Result<PathBuf> {
    let file = tempfile::Builder::new().prefix("args-").suffix(".rsp").tempfile_in(dir)?;
    let (mut file, path) = file.keep()?;
    file.write_all(&quote(args))?;
    Ok(path)
}

/// GNU quoting, with one argument on each line.
fn quote(args: &[OsString]) -> Vec<u8> {
    let mut text = Vec::new();
    for arg in args {
        text.push(b'"');
        for &byte in arg.as_bytes() {
            if matches!(byte, b'"' | b'\\') {
                text.push(b'\\');
            }
            text.push(byte);
        }
        text.extend(b"\"\n");
    }
    text
}
