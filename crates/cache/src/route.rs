//! Checks that a path has led to the same place all through a piece of work.
//!
//! A file's own stamp does not show that a link or a folder on the way to it has been swapped.

use std::fs::Metadata;
use std::path::{Path, PathBuf};

use foldhash::{HashMap, HashSet};

use crate::stamp::Moment;
use crate::{Stamp, Unsure};

#[derive(Debug)]
pub(crate) struct Routes {
    start: Moment,
    /// The device and inode that some folders had before the work, by their real paths.
    known: HashMap<PathBuf, (u64, u64)>,
}

impl Routes {
    pub(crate) fn since(start: Moment) -> Self {
        Self { start, known: HashMap::default() }
    }

    /// Notes which folders `folder` is, is in, and holds.
    pub(crate) fn remember(&mut self, folder: &Path) {
        let Ok(real) = folder.canonicalize() else { return };
        let entries = real.read_dir().into_iter().flatten().flatten();
        let inner = entries.filter(|it| it.file_type().is_ok_and(|kind| kind.is_dir()));
        for path in real.ancestors().map(PathBuf::from).chain(inner.map(|it| it.path())) {
            if !self.known.contains_key(&path) {
                self.known.extend(Stamp::of(&path).map(|stamp| (path, stamp.identity())));
            }
        }
    }

    pub(crate) fn check<'a>(&self, paths: impl Iterator<Item = &'a Path>) -> Result<(), Unsure> {
        let (mut ahead, mut checked) =
            (Vec::from_iter(paths.map(PathBuf::from)), HashSet::default());
        while let Some(step) = ahead.pop() {
            if !checked.insert(step.clone()) {
                continue;
            }
            ahead.extend(step.parent().map(PathBuf::from));
            let Ok(found) = step.symlink_metadata() else { continue };
            if self.may_have_moved(&step, &found) {
                return Err(Unsure::about(&step, "changed during the build"));
            }
            if found.is_symlink() {
                let target = step.read_link().map_err(Unsure::unreadable(&step))?;
                ahead.push(step.with_file_name(target));
            }
        }
        Ok(())
    }

    /// Moving a folder changes it and the one that it is in. So does making a file in each, as a
    /// build does, and only the inode from before tells the two apart.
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
