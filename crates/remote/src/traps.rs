//! Makes a worker's clang fail if it looks for a header that is here and was not sent.
//!
//! The scan runs no parser, and the parser can change what `#if` finds: libstdc++ declares a struct
//! `__is_pointer`, after which `__has_builtin` denies that name. So a compilation may take a branch that
//! the scan did not, and `__has_include` there must not quietly say no. A link to itself is an error to clang.

use std::collections::{BTreeSet, HashSet};
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use reuse::hermetic;

use crate::mirror::{Entry, Mirror};

/// Each part of each name in quotes or angle brackets that a directive of `text` has, in any branch.
pub(crate) fn mentioned_in(text: &[u8]) -> Vec<Vec<u8>> {
    let text = hermetic::spliced(text);
    let directives = text.split(|&byte| byte == b'\n').filter(|line| line.contains(&b'#'));
    BTreeSet::from_iter(directives.flat_map(parts_of_names)).into_iter().map(Vec::from).collect()
}

pub(crate) fn parts_of_names(line: &[u8]) -> impl Iterator<Item = &[u8]> {
    line.split(|byte| b"\"<>".contains(byte)).skip(1).flat_map(|it| it.split(|&byte| byte == b'/'))
}

/// The files and directories beside those of `mirror` that have one of the `mentioned` names.
pub(crate) fn places(mirror: &Mirror, mentioned: &HashSet<Vec<u8>>) -> Vec<PathBuf> {
    let dirs = mirror.entries().filter(|(_, entry)| matches!(entry, Entry::Directory));
    let beside = dirs.flat_map(|(dir, _)| dir.read_dir().into_iter().flatten().flatten());
    let is_mentioned = |name: &OsStr| mentioned.contains(name.as_bytes());
    let named = beside.filter(|it| is_mentioned(&it.file_name())).map(|it| it.path());
    named.filter(|path| !mirror.was_sought(path)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_are_found_in_every_kind_of_directive() {
        let text =
            b"#include <a/b.h>\r\nvector<int> v;\n  # if HAS(\"c d.h\") || \\\r\n HAS(<e>)\n";
        let found = mentioned_in(text);
        let has = |name: &str| found.contains(&name.into());
        assert_eq!(["a", "b.h", "c d.h", "e", "int"].map(has), [true, true, true, true, false]);
    }
}
