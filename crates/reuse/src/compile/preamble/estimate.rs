//! Estimates how much text lies before each cut, without running clang.
//!
//! It follows every `#include`, whatever its condition. That only sways where a preamble ends.

use std::collections::BTreeSet;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use cache::DependencyTracker;
use foldhash::HashSet;
use toolchain::arguments::{bytes_of, path_of};

use super::outline::Outline;
use crate::compile::front_end::Workspace;
use crate::compile::headers::{Scanned, scan_file};
use crate::scan::Sought;

pub(super) struct Estimate {
    /// The headers that a stored preamble lacks, in the order in which they are reached.
    files: Vec<PathBuf>,
    /// For each cut, how many of these come before it, and the size of all text so far.
    totals: Vec<(usize, u64)>,
    /// The macros that those headers save with `#pragma push_macro`.
    pub(super) pushed: BTreeSet<String>,
}

impl Estimate {
    /// `stored` is a cut that has a preamble already, and what that has read.
    pub(super) fn new(
        outline: &Outline,
        stored: Option<(usize, &Scanned)>,
        workspace: &Workspace<'_>,
    ) -> Self {
        let cc1 = workspace.cc1;
        let known = stored.map(|(_, summary)| summary);
        let mut search = Search {
            workspace,
            tracker: workspace.job.shared.cache.track_dependencies(),
            dirs: cc1.search_dirs().iter().map(|dir| (dir.clone(), cc1.is_users(dir))).collect(),
            tried: HashSet::default(),
            seen: known.iter().flat_map(|it| &it.files).filter_map(|it| identity(it)).collect(),
            bytes: known.map_or(0, |it| it.bytes),
            estimate: Self { files: Vec::new(), totals: Vec::new(), pushed: BTreeSet::new() },
        };
        for name in cc1.paths(&["-include"]) {
            search.reach(&Sought { name: bytes_of(name).into(), is_quoted: true }, ".".as_ref());
        }
        for (at, cut) in outline.cuts.iter().enumerate() {
            for name in cut.step.includes.iter().filter(|_| stored.is_none_or(|it| at > it.0)) {
                search.reach(name, path_of(outline.file_of(at).dir()));
            }
            search.estimate.totals.push((search.estimate.files.len(), search.bytes));
        }
        search.estimate
    }

    pub(super) fn bytes_before(&self, cut: usize) -> u64 {
        self.totals[cut].1
    }

    pub(super) fn files_before(&self, cut: usize) -> &[PathBuf] {
        &self.files[..self.totals[cut].0]
    }

    /// The headers that may be read after `cut`, given those that are really read before it.
    pub(super) fn files_after(
        &self,
        cut: usize,
        outline: &Outline,
        read: &[Vec<u8>],
    ) -> Vec<PathBuf> {
        let (before, after) = self.files.split_at(self.totals[cut].0);
        let named = outline.cuts[cut + 1..].iter().filter_map(|it| it.step.header());
        // A branch that is not taken may have named one earlier.
        let unread = (named.map(|it| path_of(&it.name)))
            .filter(|name| !read.iter().any(|file| path_of(file).ends_with(name)))
            .filter_map(|name| before.iter().find(|file| file.ends_with(name)));
        unread.chain(after).cloned().collect()
    }

    /// The first header that satisfies `is_wanted`, and the first cut that comes after it.
    pub(super) fn first(&self, is_wanted: impl Fn(&Path) -> bool) -> Option<(&Path, usize)> {
        let at = self.files.iter().position(|file| is_wanted(file))?;
        Some((&self.files[at], self.totals.partition_point(|&(count, _)| count <= at)))
    }
}

/// An estimate need not be fresh, so it does without opening the file.
fn identity(path: &Path) -> Option<(u64, u64)> {
    path.metadata().ok().map(|it| (it.dev(), it.ino()))
}

struct Search<'a> {
    workspace: &'a Workspace<'a>,
    tracker: DependencyTracker,
    /// Each with whether it is the user's.
    dirs: Vec<(PathBuf, bool)>,
    /// Each name, and whether the user's directories were searched for it.
    tried: HashSet<(Vec<u8>, bool)>,
    /// By device and inode.
    seen: HashSet<(u64, u64)>,
    bytes: u64,
    estimate: Estimate,
}

impl Search<'_> {
    fn reach(&mut self, header: &Sought, beside: &Path) {
        let mut pending = self.find(header, beside, true);
        while let Some(path) = pending.pop() {
            let Ok((stamp, scanned)) = scan_file(self.workspace.job, &self.tracker, &path) else {
                continue;
            };
            let is_users = self.workspace.cc1.is_users(&path);
            for header in &scanned.1.sought {
                pending.extend(self.find(header, path.parent().unwrap_or(&path), is_users));
            }
            self.estimate.pushed.extend(scanned.1.pushed.iter().flatten().cloned());
            self.bytes += stamp.size();
            self.estimate.files.push(path);
        }
    }

    /// The new files that a name may mean. With `#include_next`, that is all of that name. The
    /// toolchain's headers name a `config.h` in branches that are never taken, so theirs are not
    /// sought among the user's.
    fn find(&mut self, header: &Sought, beside: &Path, is_users: bool) -> Vec<PathBuf> {
        let name = path_of(&header.name);
        let mut paths = Vec::from_iter(header.is_quoted.then(|| beside.join(name)));
        paths.retain(|path| path.is_file());
        if paths.is_empty() && self.tried.insert((header.name.clone(), is_users)) {
            let dirs = self.dirs.iter().filter(|(_, of_the_user)| is_users || !of_the_user);
            paths.extend(dirs.map(|(dir, _)| dir.join(name)).filter(|path| path.is_file()));
        }
        paths.retain(|path| identity(path).is_some_and(|it| self.seen.insert(it)));
        paths
    }
}
