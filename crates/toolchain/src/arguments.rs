//! Small helpers for the arguments of any command.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

pub fn path_of(bytes: &[u8]) -> &Path {
    Path::new(OsStr::from_bytes(bytes))
}

pub fn bytes_of(path: &Path) -> &[u8] {
    path.as_os_str().as_bytes()
}

pub fn contains(text: &[u8], part: impl AsRef<[u8]>) -> bool {
    memchr::memmem::find(text, part.as_ref()).is_some()
}

/// Whether `arg` is one of `patterns`, in which a final `*` stands for any text.
pub fn matches(arg: &OsStr, patterns: &[&str]) -> bool {
    patterns.iter().any(|pattern| match pattern.strip_suffix('*') {
        Some(start) => arg.as_bytes().starts_with(start.as_bytes()),
        None => arg == *pattern,
    })
}

/// Whatever in an argument could be a file's name: the argument, or what follows any `=`.
pub fn possible_paths(arg: &OsStr) -> impl Iterator<Item = &Path> {
    let arg = arg.as_bytes();
    let whole = (!arg.starts_with(b"-")).then_some(arg);
    let values = memchr::memchr_iter(b'=', arg).map(|at| &arg[at + 1..]);
    whole.into_iter().chain(values).filter(|name| !name.is_empty()).map(path_of)
}

/// Whether a shell reads `text` unchanged without quotes.
pub fn is_shell_safe(text: impl AsRef<OsStr>) -> bool {
    text.as_ref().as_bytes().iter().all(|it| it.is_ascii_alphanumeric() || b"+,-./_".contains(it))
}

/// Two parts as one argument, such as an option and its value.
pub fn joined(start: impl AsRef<OsStr>, end: impl AsRef<OsStr>) -> OsString {
    [start.as_ref(), end.as_ref()].join(OsStr::new(""))
}

/// Whether an option of LLVM's makes it report on its own run, or write files by itself.
pub fn is_for_debugging(arg: &OsStr) -> bool {
    let marks = ["print", "dump", "time-", "stats", "dot-", "view-", "save-temps", "load"];
    let name = arg.as_bytes().split(|&byte| byte == b'/').next().unwrap_or_default();
    let starts_a_part =
        |mark: &&str| contains(name, format!("-{mark}")) || contains(name, format!("={mark}"));
    name.starts_with(b"-") && marks.iter().any(starts_a_part)
}
