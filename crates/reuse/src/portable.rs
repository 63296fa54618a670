//! Lets a result serve another checkout and another installation of the same toolchain.
//!
//! The folders that differ get stand-ins in the key and in the facts. If one of them may have left
//! its name in the result, the result is pinned: it serves only where that folder is the same.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use cache::{DependencyTracker, PathMap, Uncacheable};
use formats::bitcode;

use crate::contents;
use toolchain::arguments::{bytes_of, contains};

/// The folders of one job that have stand-ins.
#[derive(Debug, Default)]
pub(crate) struct Folders(Vec<PathBuf>);

impl Folders {
    /// Their order must follow from the command, so that it is the same elsewhere.
    pub(crate) fn new<'a>(folders: impl IntoIterator<Item = &'a Path>) -> Self {
        let mut seen = HashSet::new();
        let is_wanted = |folder: &&Path| folder.is_absolute() && folder.parent().is_some();
        let distinct =
            folders.into_iter().filter(is_wanted).filter(|it| seen.insert(it.as_os_str()));
        Self(distinct.map(PathBuf::from).collect())
    }

    pub(crate) fn add_to(&self, places: PathMap) -> PathMap {
        let numbered = self.0.iter().enumerate();
        numbered.fold(places, |places, (index, path)| places.with(&format!("folder{index}"), path))
    }

    pub(crate) fn pin_where(
        &self,
        watch: &mut DependencyTracker,
        is_named: impl Fn(&Path) -> bool,
    ) {
        self.0.iter().filter(|folder| is_named(folder)).for_each(|folder| watch.must_be_at(folder));
    }

    pub(crate) fn pin_those_in(&self, text: &[u8], watch: &mut DependencyTracker) {
        self.pin_where(watch, |folder| contains(text, bytes_of(folder)));
    }

    pub(crate) fn pin_those_in_file(
        &self,
        path: &Path,
        watch: &mut DependencyTracker,
    ) -> Result<(), Uncacheable> {
        let bytes = contents::map(path)?;
        self.pin_those_in(&bytes, watch);
        if bitcode::is_bitcode(&bytes) {
            let searched = bitcode::any_text(&bytes, |text| {
                self.pin_those_in(text, watch);
                false
            });
            self.pin_where(watch, |_| searched.is_err());
        }
        Ok(())
    }
}
