//! Checks that a compilation on a worker has found the files that its scan has found here.
//!
//! If not, it has taken another branch. The scan's depfile would be wrong, and a path such as
//! `nowhere/../a.h` finds a file in the virtual file system that it does not find here.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use formats::depfile;
use toolchain::arguments::path_of;

pub(crate) struct Scanned {
    dir: PathBuf,
    /// With each `..` that the scan has given them.
    found: HashSet<PathBuf>,
    /// Empty if the compilation writes none.
    depfile: Vec<u8>,
}

impl Scanned {
    /// Relative paths start in `dir`.
    pub(crate) fn new<'a>(
        dir: PathBuf,
        found: impl Iterator<Item = &'a Path>,
        depfile: Vec<u8>,
    ) -> Self {
        Self { found: found.map(|it| dir.join(it)).collect(), dir, depfile }
    }

    /// `workers` is a depfile with the system's headers, which ours may lack.
    pub(crate) fn agrees_with(&self, workers: &[u8]) -> bool {
        let [ours, theirs] = [&self.depfile, workers].map(|text| {
            let names = depfile::prerequisites(text).into_iter().map(depfile::unquoted);
            Vec::from_iter(names.map(|it| self.dir.join(path_of(&it))))
        });
        let mut rest = theirs.iter();
        ours.iter().all(|path| rest.any(|it| it == path))
            && theirs.iter().all(|path| self.found.contains(path))
    }
}
