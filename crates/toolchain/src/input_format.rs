//! What an input holds, whatever its name says.

use std::fs::File;
use std::io::Read;
use std::path::Path;

/// Whether it is an object, a library or an archive.
pub fn is_compiled(path: &Path) -> bool {
    starts_with_any(path, &["\x7fELF", "!<ar", "!<th"])
}

/// Whether it is an offload bundle, binary or text.
pub fn is_bundle(path: &Path) -> bool {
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
