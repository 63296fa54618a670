//! Collects the dependencies of a job, and detects files that changed while it ran.

use std::collections::BTreeMap;
use std::fs::Metadata;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Component, Path, PathBuf};
use std::time::Duration;

use foldhash::{HashMap, HashSet};

use crate::dependency::{Condition, Dependency, FileStates, FileType, Uncacheable};
use crate::stamp::{FileTime, fresh_metadata, refreshed};
use crate::swaps::SwapDetector;
use crate::{Digest, Stamp};

/// Collects a job's dependencies. Create it before the job runs, and report the files afterwards. A
/// file that changed in between makes the job uncacheable: either version may have been read.
#[derive(Debug)]
pub struct DependencyTracker {
    start: FileTime,
    dependencies: Vec<Dependency>,
    swaps: SwapDetector,
    /// The names that were searched for and not found, by directory.
    missing: BTreeMap<PathBuf, (Option<Stamp>, Vec<Vec<u8>>)>,
    file_types: HashMap<Vec<u8>, FileType>,
    /// For each digest, one path for each distinct file that has this content.
    copies: HashMap<Digest, Vec<(PathBuf, Stamp)>>,
}

impl DependencyTracker {
    /// Waits for the next clock tick if needed, so that files saved before `launch` count as old.
    pub(crate) fn start(launch: FileTime) -> Self {
        let tick = (0..20).take_while(|_| FileTime::before_future_changes() <= launch);
        tick.for_each(|_| std::thread::sleep(Duration::from_millis(1)));
        let (dependencies, missing, file_types, copies) = Default::default();
        let start = FileTime::before_future_changes();
        Self { start, dependencies, swaps: SwapDetector::since(start), missing, file_types, copies }
    }

    /// Call this before the job, for a directory that it reads and that the build may write to.
    #[doc(hidden)]
    pub fn will_search(&mut self, directory: &Path) {
        self.swaps.remember(directory);
    }

    /// The stamp of a regular file that has not changed since the start.
    pub fn stamp(&self, path: &Path) -> Result<Stamp, Uncacheable> {
        let fresh = match path.symlink_metadata() {
            Ok(link) if link.is_symlink() => {
                self.unchanged(path, &link)?;
                fresh_metadata(path)
            }
            found => found.and_then(|cached| refreshed(path, cached)),
        };
        match fresh.map_err(Uncacheable::unreadable(path))? {
            file if file.is_file() => self.unchanged(path, &file),
            _ => Err(Uncacheable::about(path, "is not a regular file")),
        }
    }

    fn unchanged(&self, path: &Path, file: &Metadata) -> Result<Stamp, Uncacheable> {
        let stamp = Some(Stamp::new(file)).filter(|stamp| stamp.is_before(self.start));
        stamp.ok_or_else(|| Uncacheable::about(path, "changed during the build"))
    }

    /// Records that a file was read. Compute its `digest` before taking its `stamp`.
    pub fn was_read_as(&mut self, path: &Path, digest: Digest, stamp: Stamp) {
        self.add(path, Condition::Content { digest, stamp: stamp.if_reliable(self.start) });
        self.relate_to_copies(path, digest, stamp);
    }

    /// Like [`Self::was_read_as`], for a file whose digest is already in the key.
    #[doc(hidden)]
    pub fn was_keyed(&mut self, path: &Path, digest: Digest, stamp: Stamp) {
        self.add(path, Condition::Type(FileType::File));
        self.relate_to_copies(path, digest, stamp);
    }

    fn relate_to_copies(&mut self, path: &Path, digest: Digest, stamp: Stamp) {
        let copies = self.copies.entry(digest).or_default();
        let mut relate = |other: &Path, is_same| {
            let other = other.as_os_str().as_bytes().into();
            self.dependencies.push(Dependency::new(path, Condition::SameFile { other, is_same }));
        };
        match copies.iter().find(|(_, other)| other.identity() == stamp.identity()) {
            Some((same, _)) if same == path => {}
            Some((same, _)) => relate(same, true),
            None => {
                copies.iter().for_each(|(other, _)| relate(other, false));
                copies.push((path.into(), stamp));
            }
        }
    }

    fn add(&mut self, path: &Path, condition: Condition) {
        self.dependencies.push(Dependency::new(path, condition));
    }

    /// Fails unless the job wrote `path`. A file left by an earlier build does not count.
    #[doc(hidden)]
    pub fn was_written(&self, path: &Path) -> Result<(), Uncacheable> {
        match Stamp::of(path).filter(|stamp| !stamp.is_before(self.start)) {
            Some(_) => Ok(()),
            None => Err(Uncacheable::about(path, "was not written")),
        }
    }

    /// Records that a file was read.
    pub fn was_read(&mut self, path: &Path) -> Result<(), Uncacheable> {
        // Opening a fifo would block.
        self.stamp(path)?;
        let digest = crate::digest_of_file(path).map_err(Uncacheable::unreadable(path))?;
        self.was_read_as(path, digest, self.stamp(path)?);
        Ok(())
    }

    /// Records that the result contains a file's device and inode numbers.
    pub fn was_identified(&mut self, path: &Path, stamp: Stamp) {
        let (device, inode) = stamp.identity();
        self.add(path, Condition::Inode(device, inode));
    }

    /// Records that the result contains a directory's path, and so is invalid under another path.
    pub fn must_be_at(&mut self, path: &Path) {
        self.add(path, Condition::Spelling(path.as_os_str().as_bytes().into()));
    }

    /// Records that any change to `path`, including its creation, invalidates the result.
    pub fn must_stay(&mut self, path: &Path) -> Result<(), Uncacheable> {
        let stamp =
            fresh_metadata(path).ok().map(|found| self.unchanged(path, &found)).transpose()?;
        self.add(path, Condition::Unchanged(stamp));
        Ok(())
    }

    /// Records whether `path` is a file, a directory or absent. Returns whether it is a file.
    pub fn was_tested(&mut self, path: &Path) -> bool {
        let file_type = FileType::of(fresh_metadata(path).ok().as_ref());
        self.add(path, Condition::Type(file_type));
        file_type == FileType::File
    }

    /// Records a search for the file `name` in `directory`, and returns its path if it exists. The
    /// caller must then record whether it was read.
    pub fn was_sought(&mut self, directory: &Path, name: &Path) -> Option<PathBuf> {
        let mut path =
            PathBuf::from(if directory.as_os_str().is_empty() { ".".as_ref() } else { directory });
        let mut file_type = FileType::Directory;
        for part in name.components().filter(|&part| part != Component::CurDir) {
            path.push(part);
            let known = self.file_types.get(path.as_os_str().as_bytes()).copied();
            file_type = known.unwrap_or_else(|| self.probe(&path));
            if file_type == FileType::Absent {
                break;
            }
        }
        // A search skips a directory of that name, but a file could replace it later.
        if matches!(file_type, FileType::Directory | FileType::Special) {
            self.was_tested(&path);
        }
        (file_type == FileType::File).then_some(path)
    }

    fn probe(&mut self, path: &Path) -> FileType {
        let file_type = match (path.symlink_metadata(), path.parent().zip(path.file_name())) {
            (Err(cause), Some((directory, name))) if cause.kind() == io::ErrorKind::NotFound => {
                // If the name has just been created, the stamp is too new and is left out.
                let stamp = || Stamp::of(directory).and_then(|it| it.if_reliable(self.start));
                let entry = self.missing.entry(directory.into());
                entry.or_insert_with(|| (stamp(), Vec::new())).1.push(name.as_bytes().into());
                FileType::Absent
            }
            (Ok(found), _) if !found.is_symlink() => FileType::of(Some(&found)),
            // A symbolic link's target can appear without any change to the link's directory.
            _ => {
                self.was_tested(path);
                FileType::of(path.metadata().ok().as_ref())
            }
        };
        self.file_types.insert(path.as_os_str().as_bytes().into(), file_type);
        file_type
    }

    /// The files that are dependencies so far, each with whether its content is covered.
    #[doc(hidden)]
    pub fn files(&self) -> impl Iterator<Item = (&Path, bool)> {
        self.dependencies.iter().filter_map(|it| match it.condition {
            Condition::Content { .. } | Condition::Unchanged(Some(_)) => Some((it.path(), true)),
            Condition::Type(FileType::File) => Some((it.path(), false)),
            _ => None,
        })
    }

    /// Adds the dependencies of an earlier job whose result this job used.
    pub fn inherit(&mut self, dependencies: &[Dependency]) {
        self.dependencies.extend_from_slice(dependencies);
    }

    /// Adds the dependencies of an earlier job that read the same as this one. Fails unless they
    /// hold now, and no file among them has changed since the start.
    #[doc(hidden)]
    pub fn confirm(&mut self, dependencies: &[Dependency]) -> Result<(), Uncacheable> {
        let files = FileStates::default();
        for dependency in dependencies {
            let path = dependency.path();
            let is_new = matches!(files.status(path), (FileType::File, Some(now)) if !now.is_before(self.start));
            if is_new || dependency.check(&files).is_err() {
                return Err(Uncacheable::about(path, "changed during the build"));
            }
        }
        self.inherit(dependencies);
        Ok(())
    }

    /// The dependencies. Fails if a link or a directory in their paths was swapped during the job.
    #[doc(hidden)]
    pub fn verified_dependencies(&self) -> Result<Vec<Dependency>, Uncacheable> {
        let dependencies = self.dependencies();
        self.swaps.check(dependencies.iter().map(Dependency::path)).map(|()| dependencies)
    }

    /// The dependencies recorded so far, without duplicates.
    pub fn dependencies(&self) -> Vec<Dependency> {
        let missing = self.missing.iter().map(|(directory, (stamp, names))| {
            Dependency::new(directory, Condition::Missing { names: names.clone(), stamp: *stamp })
        });
        let mut seen = HashSet::default();
        self.dependencies.iter().filter(|&it| seen.insert(it)).cloned().chain(missing).collect()
    }
}
