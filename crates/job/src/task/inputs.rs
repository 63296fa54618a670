//! Reads a task's inputs.

use exec::{FileId, Paths};
use files::Bytes;

pub(super) type Error = Box<dyn std::error::Error + Send + Sync>;

pub(super) fn read(paths: &Paths, file: FileId) -> Result<Bytes, Error> {
    Ok(files::read(&paths[file])?)
}

pub(super) fn read_all(
    paths: &Paths,
    files: impl Iterator<Item = FileId>,
) -> Result<Vec<Bytes>, Error> {
    files.map(|file| read(paths, file)).collect()
}
