//! Gathers, after a piece of work, the facts that held all through it.

use std::collections::BTreeMap;
use std::fs::Metadata;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Component, Path, PathBuf};
use std::time::Duration;

use foldhash::{HashMap, HashSet};

use crate::fact::{Claim, Fact, Kind, Unsure};
use crate::route::Routes;
use crate::stamp::{Moment, fresh_metadata};
use crate::{Digest, Stamp};

/// Started before the work. A file that has changed since then may have been read in either state.
#[derive(Debug)]
pub struct Watch {
    start: Moment,
    facts: Vec<Fact>,
    routes: Routes,
    /// The names that were looked for in vain, by folder.
    lacking: BTreeMap<PathBuf, (Option<Stamp>, Vec<Vec<u8>>)>,
    kinds: HashMap<Vec<u8>, Kind>,
    /// For each content that was read, one path of each file that has it.
    copies: HashMap<Digest, Vec<(PathBuf, Stamp)>>,
}

impl Watch {
    /// Waits for the clock's next tick if need be, so that files saved before `launch` count as old.
    pub(crate) fn start(launch: Moment) -> Self {
        let tick = (0..20).take_while(|_| Moment::before_future_changes() <= launch);
        tick.for_each(|_| std::thread::sleep(Duration::from_millis(1)));
        let (facts, lacking, kinds, copies) = Default::default();
        let start = Moment::before_future_changes();
        Self { start, facts, routes: Routes::since(start), lacking, kinds, copies }
    }

    /// Call this before the work, for a folder that it will read from and that may be written to.
    #[doc(hidden)]
    pub fn will_search(&mut self, folder: &Path) {
        self.routes.remember(folder);
    }

    /// The stamp of a regular file that has not changed since the start.
    pub fn stamp(&self, path: &Path) -> Result<Stamp, Unsure> {
        if let Some(link) = path.symlink_metadata().ok().filter(Metadata::is_symlink) {
            self.unchanged(path, &link)?;
        }
        match fresh_metadata(path).map_err(Unsure::unreadable(path))? {
            file if file.is_file() => self.unchanged(path, &file),
            _ => Err(Unsure::about(path, "is not a regular file")),
        }
    }

    fn unchanged(&self, path: &Path, file: &Metadata) -> Result<Stamp, Unsure> {
        let stamp = Some(Stamp::new(file)).filter(|stamp| stamp.is_before(self.start));
        stamp.ok_or_else(|| Unsure::about(path, "changed during the build"))
    }

    /// Notes that a file was read, whose `digest` was taken before its `stamp`.
    pub fn was_read_as(&mut self, path: &Path, digest: Digest, stamp: Stamp) {
        self.facts.push(Fact::new(path, Claim::Holds { digest, stamp: stamp.settled(self.start) }));
        self.relate_to_copies(path, digest, stamp);
    }

    /// The same for a file whose digest is in the key.
    #[doc(hidden)]
    pub fn was_keyed(&mut self, path: &Path, digest: Digest, stamp: Stamp) {
        self.facts.push(Fact::new(path, Claim::Is(Kind::File)));
        self.relate_to_copies(path, digest, stamp);
    }

    fn relate_to_copies(&mut self, path: &Path, digest: Digest, stamp: Stamp) {
        let copies = self.copies.entry(digest).or_default();
        let twin = |other: &Path, is_same| {
            Fact::new(path, Claim::Twin { other: other.as_os_str().as_bytes().into(), is_same })
        };
        match copies.iter().find(|(_, other)| other.identity() == stamp.identity()) {
            Some((same, _)) => self.facts.extend((same != path).then(|| twin(same, true))),
            None => {
                self.facts.extend(copies.iter().map(|(other, _)| twin(other, false)));
                copies.push((path.into(), stamp));
            }
        }
    }

    /// Fails unless the work has written `path`, where an earlier build may have left a file.
    #[doc(hidden)]
    pub fn was_written(&self, path: &Path) -> Result<(), Unsure> {
        match Stamp::of(path).filter(|stamp| !stamp.is_before(self.start)) {
            Some(_) => Ok(()),
            None => Err(Unsure::about(path, "was not written")),
        }
    }

    /// Notes that a file was read.
    pub fn was_read(&mut self, path: &Path) -> Result<(), Unsure> {
        // Opening a fifo would block.
        self.stamp(path)?;
        let digest = crate::digest_of_file(path).map_err(Unsure::unreadable(path))?;
        self.was_read_as(path, digest, self.stamp(path)?);
        Ok(())
    }

    /// Notes that the result has a file's device and inode in it.
    pub fn was_identified(&mut self, path: &Path, stamp: Stamp) {
        let (device, inode) = stamp.identity();
        self.facts.push(Fact::new(path, Claim::Identity(device, inode)));
    }

    /// Notes that the result has a folder's name in it.
    pub fn must_be_at(&mut self, path: &Path) {
        let spelling = path.as_os_str().as_bytes().into();
        self.facts.push(Fact::new(path, Claim::At(spelling)));
    }

    /// Notes that any change at all to a file or folder matters, as does its coming to exist.
    pub fn must_stay(&mut self, path: &Path) -> Result<(), Unsure> {
        let stamp =
            fresh_metadata(path).ok().map(|found| self.unchanged(path, &found)).transpose()?;
        self.facts.push(Fact::new(path, Claim::Untouched(stamp)));
        Ok(())
    }

    /// Notes whether `path` is a file, a folder or nothing, and returns whether it is a file.
    pub fn was_tested(&mut self, path: &Path) -> bool {
        let kind = Kind::of(fresh_metadata(path).ok().as_ref());
        self.facts.push(Fact::new(path, Claim::Is(kind)));
        kind == Kind::File
    }

    /// Notes that the file `name` may have been looked for in `folder`. Returns its path if it is
    /// there, for the caller to note what else became of it.
    pub fn was_sought(&mut self, folder: &Path, name: &Path) -> Option<PathBuf> {
        let mut path =
            PathBuf::from(if folder.as_os_str().is_empty() { ".".as_ref() } else { folder });
        let mut kind = Kind::Folder;
        for part in name.components().filter(|&part| part != Component::CurDir) {
            path.push(part);
            let known = self.kinds.get(path.as_os_str().as_bytes()).copied();
            kind = known.unwrap_or_else(|| self.look_at(&path));
            if kind == Kind::Absent {
                break;
            }
        }
        // The search passes over a folder of that name, which may yet become a file.
        if matches!(kind, Kind::Folder | Kind::Special) {
            self.was_tested(&path);
        }
        (kind == Kind::File).then_some(path)
    }

    fn look_at(&mut self, path: &Path) -> Kind {
        let kind = match (path.symlink_metadata(), path.parent().zip(path.file_name())) {
            (Err(cause), Some((folder, name))) if cause.kind() == io::ErrorKind::NotFound => {
                // A folder that has gained the name since is not settled.
                let settled = || Stamp::of(folder).and_then(|stamp| stamp.settled(self.start));
                let entry = self.lacking.entry(folder.into());
                entry.or_insert_with(|| (settled(), Vec::new())).1.push(name.as_bytes().into());
                Kind::Absent
            }
            (Ok(found), _) if !found.is_symlink() => Kind::of(Some(&found)),
            // A link can come to lead somewhere without a change to its folder.
            _ => {
                self.was_tested(path);
                Kind::of(path.metadata().ok().as_ref())
            }
        };
        self.kinds.insert(path.as_os_str().as_bytes().into(), kind);
        kind
    }

    /// Adds the facts of earlier work whose result this work used.
    pub fn inherit(&mut self, facts: &[Fact]) {
        self.facts.extend_from_slice(facts);
    }

    /// The [facts](Self::facts), if their paths have led to the same places since the start.
    #[doc(hidden)]
    pub fn lasting_facts(&self) -> Result<Vec<Fact>, Unsure> {
        let facts = self.facts();
        self.routes.check(facts.iter().map(Fact::path)).map(|()| facts)
    }

    /// All that has been noted, each fact once.
    pub fn facts(&self) -> Vec<Fact> {
        let lacking = self.lacking.iter().map(|(folder, (stamp, names))| {
            Fact::new(folder, Claim::Lacks { names: names.clone(), stamp: *stamp })
        });
        let mut seen = HashSet::default();
        self.facts.iter().filter(|&fact| seen.insert(fact)).cloned().chain(lacking).collect()
    }
}
