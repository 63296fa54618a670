//! Lets a result serve another checkout and another installation of the same toolchain.
//!
//! The directories that differ are replaced by placeholders in the key and the dependencies. If the
//! result may contain one's path, it is *pinned*: it is valid only where that path is the same.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use cache::{DependencyTracker, PathMap, Uncacheable};
use formats::bitcode;

use crate::contents;
use toolchain::arguments::{bytes_of, contains};

/// The directories of one job that are replaced by placeholders.
#[derive(Debug, Default)]
pub(crate) struct PortableDirs(Vec<PathBuf>);

impl PortableDirs {
    /// Their order must follow from the command, so that it is the same elsewhere.
    pub(crate) fn new<'a>(dirs: impl IntoIterator<Item = &'a Path>) -> Self {
        let mut seen = HashSet::new();
        let is_wanted = |dir: &&Path| dir.is_absolute() && dir.parent().is_some();
        let distinct = dirs.into_iter().filter(is_wanted).filter(|it| seen.insert(it.as_os_str()));
        Self(distinct.map(PathBuf::from).collect())
    }

    pub(crate) fn add_to(&self, path_map: PathMap) -> PathMap {
        let numbered = self.0.iter().enumerate();
        numbered.fold(path_map, |map, (index, path)| map.with(&format!("folder{index}"), path))
    }

    pub(crate) fn pin_where(
        &self,
        tracker: &mut DependencyTracker,
        is_named: impl Fn(&Path) -> bool,
    ) {
        self.0.iter().filter(|dir| is_named(dir)).for_each(|dir| tracker.must_be_at(dir));
    }

    pub(crate) fn pin_those_in(&self, text: &[u8], tracker: &mut DependencyTracker) {
        self.pin_where(tracker, |dir| contains(text, bytes_of(dir)));
    }

    pub(crate) fn pin_those_in_file(
        &self,
        path: &Path,
        tracker: &mut DependencyTracker,
    ) -> Result<(), Uncacheable> {
        let bytes = contents::map(path)?;
        self.pin_those_in(&bytes, tracker);
        if bitcode::is_bitcode(&bytes) {
            let searched = bitcode::any_text(&bytes, |text| {
                self.pin_those_in(text, tracker);
                false
            });
            self.pin_where(tracker, |_| searched.is_err());
        }
        Ok(())
    }
}
