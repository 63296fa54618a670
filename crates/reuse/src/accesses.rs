//! Makes a result depend on whatever the kernel saw its tool look up, and no other rule has covered.
//!
//! A source can put together the name of a directive as well as that of a file, which no scan sees.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use cache::{DependencyTracker, Uncacheable};
use exec::{Access, Intent};
use foldhash::HashSet;

const UNKNOWN: &str =
    "the kernel does not report which files it looks up, and OFFLOAD_CACHE_TRUST_SCAN is not set";

/// The lookups of one run of a tool, without those of its own files.
pub(crate) struct Accesses {
    foreign: Vec<Access>,
    /// False if the kernel could not report them.
    pub(crate) are_known: bool,
    pub(crate) has_time_zone: bool,
    current_dir: PathBuf,
}

impl Accesses {
    /// `own` are the files and directories that the job writes, or that its key covers.
    pub(crate) fn new<'a>(
        reported: Option<Vec<Access>>,
        command: &[OsString],
        own: impl IntoIterator<Item = &'a Path>,
        current_dir: &Path,
    ) -> Self {
        let (are_known, mut foreign) = (reported.is_some(), reported.unwrap_or_default());
        let has_time_zone = foreign.iter().any(Access::is_of_the_time_zone);
        // As text, a path hashes much faster.
        let locate = |path: &Path| absolute(current_dir, path).into_os_string();
        let created = foreign.iter().filter(|it| it.intent == Intent::Create);
        let mut own = HashSet::from_iter(own.into_iter().map(locate));
        own.extend(created.map(|it| locate(&it.path)));

        // A tool looks at a directory for the sake of the names in it.
        let named = Vec::from_iter(command.iter().map(|it| locate(it.as_ref())));
        let looked_up = Vec::from_iter(foreign.iter().map(|it| locate(&it.path)));
        let parents = looked_up.iter().chain(&own).filter_map(|it| Path::new(it).parent());
        let mut on_the_way = HashSet::default();
        for path in parents.chain(named.iter().map(Path::new)) {
            path.ancestors().all(|it| on_the_way.insert(it.as_os_str()));
        }

        let mut paths = looked_up.iter().map(Path::new);
        foreign.retain(|_| {
            paths.next().is_some_and(|path| {
                !(path.ancestors().any(|it| own.contains(it.as_os_str()))
                    || is_of_the_system(path)
                    || (on_the_way.contains(path.as_os_str()) && path.is_dir()))
            })
        });
        Self { foreign, are_known, has_time_zone, current_dir: current_dir.into() }
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.foreign.is_empty()
    }

    /// Whether it is known that `others` has each of these paths. Clang opens a precompiled header's
    /// file to find it, unless it has already tested it for a depfile, so the intents may differ.
    pub(crate) fn are_among(&self, others: &Self) -> bool {
        let known = HashSet::from_iter(others.foreign.iter().map(|it| &it.path));
        self.are_known && self.foreign.iter().all(|it| known.contains(&it.path))
    }

    /// Adds what `tracker` lacks, so call it last.
    pub(crate) fn observe(&self, tracker: &mut DependencyTracker) -> Result<(), Uncacheable> {
        if !self.are_known {
            return Err(Uncacheable(UNKNOWN.into()));
        }
        let files = |must_be_read: bool| {
            let files = tracker.files().filter(|&(_, was_read)| was_read || !must_be_read);
            HashSet::from_iter(
                files.map(|(path, _)| absolute(&self.current_dir, path).into_os_string()),
            )
        };
        let (tested, read) = (files(false), files(true));
        for Access { path, intent, existed } in &self.foreign {
            let covered = if *intent == Intent::Read { &read } else { &tested };
            let (Some(dir), Some(name)) = (path.parent(), path.file_name()) else { continue };
            if !covered.contains(absolute(&self.current_dir, path).as_os_str())
                && tracker.was_sought(dir, name.as_ref()).is_some()
            {
                tracing::debug!("only the kernel has told of {path:?}");
                match intent {
                    Intent::Read => tracker.was_read(path)?,
                    _ => drop(tracker.was_tested(path)),
                }
            }
            if path.exists() != *existed {
                return Err(Uncacheable::about(path, "changed during the build"));
            }
        }
        Ok(())
    }
}

/// Whether it is a device, a report of the kernel's, or what the C library reads by itself. There
/// are ordinary files too below `/dev/shm` and `/proc/self/cwd`.
fn is_of_the_system(path: &Path) -> bool {
    let is_below = |path: &Path, roots: &[&str]| roots.iter().any(|root| path.starts_with(root));
    let real_dir = || path.ancestors().skip(1).find_map(|dir| dir.canonicalize().ok());
    let is_virtual = |dir: PathBuf| dir == Path::new("/dev") || is_below(&dir, &["/proc", "/sys"]);
    path == "/etc/localtime"
        || (is_below(path, &["/dev", "/proc", "/sys"]) && real_dir().is_some_and(is_virtual))
}

fn absolute(current_dir: &Path, path: &Path) -> PathBuf {
    current_dir.join(path).components().collect()
}
