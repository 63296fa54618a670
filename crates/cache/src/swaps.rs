//! Checks that a path has resolved to the same file for the whole of a job.
//!
//! A file's stamp does not change when a symbolic link or a directory in its path is swapped.

use std::fs::Metadata;
use std::path::{Path, PathBuf};

use foldhash::{HashMap, HashSet};

use crate::stamp::FileTime;
use crate::{Stamp, Uncacheable};

#[derive(Debug)]
pub(crate) struct SwapDetector {
    start: FileTime,
    /// The device and inode of some directories before the job started, by canonical path.
    known: HashMap<PathBuf, (u64, u64)>,
}

impl SwapDetector {
    pub(crate) fn since(start: FileTime) -> Self {
        Self { start, known: HashMap::default() }
    }

    /// Records the inodes of `directory`, its ancestors and its immediate subdirectories.
    pub(crate) fn remember(&mut self, directory: &Path) {
        let Ok(real) = directory.canonicalize() else { return };
        let entries = real.read_dir().into_iter().flatten().flatten();
        let inner = entries.filter(|it| it.file_type().is_ok_and(|kind| kind.is_dir()));
        for path in real.ancestors().map(PathBuf::from).chain(inner.map(|it| it.path())) {
            if !self.known.contains_key(&path) {
                self.known.extend(Stamp::of(&path).map(|stamp| (path, stamp.identity())));
            }
        }
    }

    pub(crate) fn check<'a>(
        &self,
        paths: impl Iterator<Item = &'a Path>,
    ) -> Result<(), Uncacheable> {
        let (mut pending, mut checked) =
            (Vec::from_iter(paths.map(PathBuf::from)), HashSet::default());
        while let Some(step) = pending.pop() {
            if !checked.insert(step.clone()) {
                continue;
            }
            pending.extend(step.parent().map(PathBuf::from));
            let Ok(found) = step.symlink_metadata() else { continue };
            if self.may_have_moved(&step, &found) {
                return Err(Uncacheable::about(&step, "changed during the build"));
            }
            if found.is_symlink() {
                let target = step.read_link().map_err(Uncacheable::unreadable(&step))?;
                pending.push(step.with_file_name(target));
            }
        }
        Ok(())
    }

    /// Moving a directory changes its stamp and its parent's, but so does creating a file in each.
    /// Only an inode recorded before the job can tell the two cases apart.
    fn may_have_moved(&self, path: &Path, found: &Metadata) -> bool {
        let stamp = Stamp::new(found);
        if stamp.is_before(self.start) || !found.is_dir() {
            return found.is_symlink() && !stamp.is_before(self.start);
        }
        let Ok(real) = path.canonicalize() else { return true };
        match self.known.get(&real) {
            Some(&identity) => identity != stamp.identity(),
            None => real.parent().and_then(Stamp::of).is_some_and(|it| !it.is_before(self.start)),
        }
    }
}
