//! Checks that a path has led to the same place all through a piece of work.
//!
//! A file's own stamp does not show that a link or a folder on the way to it has been swapped.

use std::fs::Metadata;
use std::path::{Path, PathBuf};

use foldhash::HashSet;

use crate::stamp::Moment;
use crate::{Stamp, Unsure};

pub(crate) struct Routes {
    start: Moment,
    checked: HashSet<PathBuf>,
}

impl Routes {
    pub(crate) fn since(start: Moment) -> Self {
        Self { start, checked: HashSet::default() }
    }

    pub(crate) fn check(&mut self, path: &Path) -> Result<(), Unsure> {
        let mut ahead = vec![path.to_owned()];
        while let Some(step) = ahead.pop() {
            if !self.checked.insert(step.clone()) {
                continue;
            }
            ahead.extend(step.parent().map(PathBuf::from));
            let Ok(found) = step.symlink_metadata() else { continue };
            if self.has_moved(&found) {
                return Err(Unsure::about(&step, "changed during the build"));
            }
            if found.is_symlink() {
                let target = step.read_link().map_err(Unsure::unreadable(&step))?;
                ahead.push(step.with_file_name(target));
            }
        }
        Ok(())
    }

    /// A folder changes whenever a file is made in it, which is no matter here.
    fn has_moved(&self, found: &Metadata) -> bool {
        let stamp = Stamp::new(found);
        let is_new = || found.created().is_ok_and(|birth| Moment::from(birth) >= self.start);
        !stamp.is_before(self.start)
            && (found.is_symlink() || (found.is_dir() && (!stamp.was_last_written() || is_new())))
    }
}
