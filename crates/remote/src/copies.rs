//! Keeps equal headers apart on a worker. Thrust has dozens of them.
//!
//! Clang tells files apart by their inodes, and a worker may give one inode to all that are equal.
//! But for each name in a `-remap-file` that leads nowhere, clang makes up a file of its own.

use std::collections::{BTreeSet, HashMap};
use std::ffi::OsStr;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use cache::Uncacheable;

use crate::digests::Hashed;
use crate::overlays::EMBEDDED;
use crate::shipment::{Shipment, Stay, text};

/// Adds `files` outside the tree. Returns the name by which clang looks each up, with its place.
pub(crate) fn remap<'a>(
    files: Vec<Hashed>,
    lookups: impl Iterator<Item = &'a Path>,
    shipment: &mut Shipment,
) -> Result<Vec<(&'a str, String)>, Stay> {
    let mut names = HashMap::<_, BTreeSet<&OsStr>>::new();
    for path in lookups.take_while(|_| !files.is_empty()) {
        if let Ok(found) = path.metadata() {
            names.entry((found.dev(), found.ino())).or_default().insert(path.as_os_str());
        }
    }
    let remap = |(number, file): (usize, Hashed)| {
        let (path, stamp) = &file.seen;
        let names = names.remove(&stamp.identity()).unwrap_or_default();
        // Two names would make two files.
        let name = names.first().filter(|_| names.len() == 1).map(|it| text(*it)).transpose()?;
        let name = name.filter(|it| !it.contains(';')).ok_or_else(|| {
            Uncacheable::about(path, "equals two other headers, and has several names")
        })?;
        let place = format!("{EMBEDDED}/copy-{number}");
        shipment.add_file(&place, file, false).map(|()| (name, place))
    };
    files.into_iter().enumerate().map(remap).collect()
}
