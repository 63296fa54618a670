//! Makes a result depend on whatever the kernel saw its tool look up, and no other rule has covered.
//!
//! A source can put together the name of a directive as well as that of a file, which no scan sees.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use cache::{DependencyTracker, Uncacheable};
use exec::{Access, Intent};
use foldhash::HashSet;

/// What is no file, and what the C library reads by itself.
const OF_THE_SYSTEM: [&str; 4] = ["/proc", "/sys", "/dev", "/etc/localtime"];

const UNKNOWN: &str =
    "the kernel does not report which files it looks up, and OFFLOAD_CACHE_TRUST_SCAN is not set";

/// The lookups of one run of a tool, without those of the files that it is given or writes.
#[derive(Debug, PartialEq, Eq)]
pub(crate) struct Accesses {
    foreign: Vec<Access>,
    /// False if the kernel could not report them.
    pub(crate) are_known: bool,
    current_dir: PathBuf,
}

impl Accesses {
    pub(crate) fn new(
        reported: Option<Vec<Access>>,
        command: &[OsString],
        outputs: &[PathBuf],
        current_dir: &Path,
        scratch: &Path,
    ) -> Self {
        let (are_known, mut all) = (reported.is_some(), reported.unwrap_or_default());
        let created = all.iter().filter(|it| it.intent == Intent::Create).map(|it| &it.path);
        let own = HashSet::from_iter(created.chain(outputs).map(|it| absolute(current_dir, it)));
        let named = HashSet::from_iter(command.iter().map(|it| absolute(current_dir, it.as_ref())));
        // A tool looks at a directory for the sake of the names in it.
        let looked_up = Vec::from_iter(all.iter().map(|it| absolute(current_dir, &it.path)));
        let inner = looked_up.iter().chain(&named).chain(&own);
        let parents = HashSet::from_iter(inner.flat_map(|it| it.ancestors().skip(1)));

        let is_foreign = |path: &PathBuf| {
            let is_expected = named.contains(path) || (parents.contains(&**path) && path.is_dir());
            !(own.contains(path)
                || path.starts_with(scratch)
                || OF_THE_SYSTEM.iter().any(|it| path.starts_with(it))
                || (is_expected && path.exists()))
        };
        let mut verdicts = looked_up.iter().map(is_foreign);
        all.retain(|_| verdicts.next() == Some(true));
        Self { foreign: all, are_known, current_dir: current_dir.into() }
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.foreign.is_empty()
    }

    /// Adds what `tracker` lacks, so call it last.
    pub(crate) fn observe(&self, tracker: &mut DependencyTracker) -> Result<(), Uncacheable> {
        if !self.are_known {
            return Err(Uncacheable(UNKNOWN.into()));
        }
        let known = |is_read: bool| {
            let files = tracker.files().filter(|&(_, was_read)| was_read || !is_read);
            HashSet::from_iter(files.map(|(path, _)| absolute(&self.current_dir, path)))
        };
        let (tested, read) = (known(false), known(true));
        for Access { path, intent } in &self.foreign {
            let known = if *intent == Intent::Read { &read } else { &tested };
            let (Some(dir), Some(name)) = (path.parent(), path.file_name()) else { continue };
            if !known.contains(&absolute(&self.current_dir, path))
                && tracker.was_sought(dir, name.as_ref()).is_some()
            {
                tracing::debug!("only the kernel has told of {path:?}");
                tracker.must_stay(path)?;
            }
        }
        Ok(())
    }
}

fn absolute(current_dir: &Path, path: &Path) -> PathBuf {
    current_dir.join(path).components().collect()
}
