//! Makes packages that were built for `/` work from a prefix, with no `LD_LIBRARY_PATH`.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;
use goblin::elf::Elf;
use goblin::elf::header::EM_X86_64;
use walkdir::WalkDir;

use crate::process::read;

const MULTIARCH_DIRS: &[&str] = &["usr/lib/x86_64-linux-gnu", "lib/x86_64-linux-gnu"];

/// Points the absolute links and the run paths under `prefix` into it.
///
/// Run paths are absolute. `$ORIGIN` is the directory of the link through which a library was
/// found, and Debian links one library into directories of several depths.
pub(super) fn relocate(prefix: &Path, library_dirs: &[&str], patchelf: &Path) -> Result<()> {
    let dirs = library_dirs.iter().chain(MULTIARCH_DIRS).map(|dir| prefix.join(dir));
    let run_path = std::env::join_paths(dirs.filter(|dir| dir.is_dir()))?;

    // Listed first, since patchelf and the new links change the directories.
    let entries = WalkDir::new(prefix).into_iter().collect::<Result<Vec<_>, _>>()?;
    for entry in entries {
        let path = entry.path();
        if entry.file_type().is_symlink() {
            if let Some(original) = rerooted(&fs::read_link(path)?, prefix) {
                fs::remove_file(path)?;
                symlink(original, path)?;
            }
        } else if entry.file_type().is_file() && needs_libraries(&fs::read(path)?) {
            read(Command::new(patchelf).arg("--set-rpath").arg(&run_path).arg(path))?;
        }
    }
    Ok(())
}

/// Where an absolute link should lead, if the SDK has that file. The others lead into the base.
fn rerooted(original: &Path, prefix: &Path) -> Option<PathBuf> {
    let inside = prefix.join(original.strip_prefix("/").ok()?);
    inside.symlink_metadata().is_ok().then_some(inside)
}

/// Whether it needs libraries of this machine. An emulator finds those of another.
fn needs_libraries(file: &[u8]) -> bool {
    Elf::parse(file).is_ok_and(|elf| elf.header.e_machine == EM_X86_64 && !elf.libraries.is_empty())
}
