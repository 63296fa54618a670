//! Looking inside the files that jobs pass to each other.

use std::fs::File;
use std::path::Path;

use cache::Unsure;
use files::Bytes;
use formats::bitcode;
use object::read::archive::ArchiveFile;

use crate::words::contains;

/// The assembler's directives that read files, as C, textual IR and bitcode spell them.
const READING_DIRECTIVES: [&str; 5] =
    ["incbin", "INCBIN", "\".inc\"", ".include \\", ".include \""];

pub(crate) const READS_FILES: &str = "has assembly that reads a file";

pub(crate) fn map(path: &Path) -> Result<Bytes, Unsure> {
    File::open(path).and_then(|file| files::map(&file)).map_err(Unsure::unreadable(path))
}

/// No depfile lists what the assembler reads.
pub(crate) fn has_reading_directive(text: &[u8]) -> bool {
    READING_DIRECTIVES.iter().any(|directive| contains(text, directive))
}

/// Fails if a tool that is given this file may read others because of it.
pub(crate) fn is_self_contained(path: &Path) -> Result<(), Unsure> {
    let bytes = map(path)?;
    let reads_files = |code: &[u8]| {
        bitcode::is_bitcode(code) && bitcode::any_text(code, has_reading_directive) != Ok(false)
    };
    let is_unsure = match ArchiveFile::parse(&*bytes) {
        Ok(archive) if archive.is_thin() => return Err(Unsure::about(path, "is a thin archive")),
        Ok(archive) => (archive.members())
            .any(|member| member.and_then(|it| it.data(&*bytes)).map_or(true, reads_files)),
        Err(_) => reads_files(&bytes),
    };
    if is_unsure { Err(Unsure(format!("its input {READS_FILES}"))) } else { Ok(()) }
}
