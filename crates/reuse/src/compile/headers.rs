//! From the files that a front end read to the facts that its result rests on.
//!
//! Those are the files' contents, and the absence of each file that would have been found instead.

use std::collections::BTreeSet;
use std::os::unix::ffi::OsStrExt;
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use cache::{DependencyTracker, Digest, Uncacheable};
use foldhash::{HashMap, HashSet};
use formats::depfile;

use crate::cached_job::CachedJob;
use crate::lock;
use crate::scan::{PROBES, Scan};
use toolchain::arguments::path_of;
use toolchain::cc1::Cc1;

const READS_CLOCK: &str = "uses the date or the time";

pub(super) fn clock_read_by(path: &Path) -> Uncacheable {
    Uncacheable::about(path, READS_CLOCK)
}

pub(super) fn is_about_the_clock(reason: &Uncacheable) -> bool {
    reason.0.ends_with(READS_CLOCK)
}

/// A file is held in memory while it is scanned.
const LARGEST_SOURCE: u64 = 8 << 20;

/// What is known about the text that a front end has seen.
#[derive(Debug, Clone, Default)]
pub(super) struct Seen {
    pub(super) files: Vec<PathBuf>,
    pub(super) bytes: u64,
    /// The macros that test for files.
    pub(super) probes: Vec<String>,
    /// Whether the user's own code may compute with the name of a file.
    pub(super) names_files: bool,
    /// Whether the user's own code has pragmas that do not work from a preamble, or after one.
    pub(super) has_lost_pragma: bool,
    pub(super) pops_macro: bool,
}

pub(super) fn read_source(path: &Path) -> Result<Vec<u8>, Uncacheable> {
    match path.metadata().map_err(Uncacheable::unreadable(path))? {
        found if !found.is_file() => Err(Uncacheable::about(path, "is not a regular file")),
        found if found.len() > LARGEST_SOURCE => Err(Uncacheable::about(path, "is too large")),
        _ => std::fs::read(path).map_err(Uncacheable::unreadable(path)),
    }
}

/// Notes what the front end of `line` depends on, but for the content of its source. It has read
/// `files`, after a preamble that had seen `before`.
pub(super) fn observe(
    job: &CachedJob<'_>,
    line: &Cc1,
    files: &[PathBuf],
    before: &Seen,
    watch: &mut DependencyTracker,
) -> Result<Seen, Uncacheable> {
    Observer::new(job, line, watch).observe(files, before)
}

/// The same for a preamble, whose source is no file but `text`.
pub(super) fn observe_preamble(
    job: &CachedJob<'_>,
    line: &Cc1,
    text: &[u8],
    files: &[PathBuf],
    watch: &mut DependencyTracker,
) -> Result<Seen, Uncacheable> {
    let mut observer = Observer::new(job, line, watch);
    observer.texts.push(Text::held(&line.source, text.into()));
    observer.observe(files, &Seen::default())
}

struct Text {
    path: PathBuf,
    /// The text itself, if no file has it.
    held: Option<Vec<u8>>,
    scanned: Arc<(Digest, Scan)>,
}

impl Text {
    fn held(path: &Path, text: Vec<u8>) -> Self {
        Self { path: path.into(), scanned: scanned(&text, &PROBES), held: Some(text) }
    }

    fn scan(&self) -> &Scan {
        &self.scanned.1
    }

    fn rescan(&mut self, probes: &[String]) -> Result<(), Uncacheable> {
        let again =
            scanned(&self.held.clone().map_or_else(|| read_source(&self.path), Ok)?, probes);
        if again.0 != self.scanned.0 {
            return Err(Uncacheable::about(&self.path, "changed during the build"));
        }
        self.scanned = again;
        Ok(())
    }
}

fn scanned(text: &[u8], probes: &[impl AsRef<str>]) -> Arc<(Digest, Scan)> {
    Arc::new((cache::digest(text), Scan::new(text, probes)))
}

/// The command line as the directives that it stands for.
fn directives(line: &Cc1) -> Vec<u8> {
    let defined = line.values(&["-D"]).map(|definition| {
        let parts = Vec::from_iter(definition.as_bytes().splitn(2, |&byte| byte == b'='));
        [b"#define ", &parts.join(&b' ')[..], b"\n"].concat()
    });
    let included = (line.values(&["-include", "-imacros"]))
        .map(|name| [b"#include \"", name.as_bytes(), b"\"\n"].concat());
    defined.chain(included).flatten().collect()
}

struct Observer<'a> {
    job: &'a CachedJob<'a>,
    line: &'a Cc1,
    watch: &'a mut DependencyTracker,
    texts: Vec<Text>,
    /// The digest of each file by its identity.
    read: HashMap<(u64, u64), Digest>,
    bytes: u64,
}

impl<'a> Observer<'a> {
    fn new(job: &'a CachedJob<'a>, line: &'a Cc1, watch: &'a mut DependencyTracker) -> Self {
        let texts = vec![Text::held("<command line>".as_ref(), directives(line))];
        Self { job, line, watch, texts, read: HashMap::default(), bytes: 0 }
    }

    fn observe(mut self, files: &[PathBuf], before: &Seen) -> Result<Seen, Uncacheable> {
        files.iter().try_for_each(|file| self.add_file(file))?;
        let probes = self.follow_probes(&before.probes)?;
        self.check_texts()?;
        self.add_searches(files, &before.files)?;
        let users = self.texts.iter().filter(|text| self.line.is_users(&text.path));
        let any = |has: fn(&Scan) -> bool| users.clone().any(|text| has(text.scan()));
        Ok(Seen {
            files: files.into(),
            bytes: self.bytes,
            probes,
            names_files: any(|scan| scan.names_files),
            has_lost_pragma: any(|scan| scan.has_lost_pragma),
            pops_macro: any(|scan| scan.pops_macro),
        })
    }

    fn add_file(&mut self, path: &Path) -> Result<(), Uncacheable> {
        if self.job.call.inputs.iter().any(|input| input == path) {
            // The key has it.
            self.texts.push(Text::held(path, read_source(path)?));
            return Ok(());
        }
        let stamp = self.watch.stamp(path)?;
        let known = lock(&self.job.shared.scans.0).get(&stamp).cloned();
        let scanned = match known {
            Some(known) => known,
            None => {
                let scanned = scanned(&read_source(path)?, &PROBES);
                self.watch.stamp(path)?;
                lock(&self.job.shared.scans.0).insert(stamp, Arc::clone(&scanned));
                scanned
            }
        };
        match is_same(path, &self.line.source) {
            true => self.watch.was_keyed(path, scanned.0, stamp),
            false => self.watch.was_read_as(path, scanned.0, stamp),
        }
        if self.names_by_inode() {
            self.watch.was_identified(path, stamp);
        }
        self.read.insert(stamp.identity(), scanned.0);
        self.bytes += stamp.size();
        self.texts.push(Text { path: path.into(), held: None, scanned });
        Ok(())
    }

    /// OpenMP names kernels after the inodes of their files, as HIP does static ones without an ID.
    fn names_by_inode(&self) -> bool {
        let line = self.line;
        line.has(&["-fopenmp-targets=*", "--offload-targets=*", "-fopenmp-is-target-device"])
            || (line.has(&["-fgpu-rdc"]) && !line.has(&["-cuid=*", "-fsycl*"]))
    }

    /// Scans again for the macros that stand for probes, until there are no more. Returns them.
    fn follow_probes(&mut self, inherited: &[String]) -> Result<Vec<String>, Uncacheable> {
        let mut probes = BTreeSet::from(PROBES.map(String::from));
        loop {
            let defined = self.texts.iter().flat_map(|text| &text.scan().probes);
            let count = probes.len();
            probes.extend(defined.chain(inherited).cloned());
            let list = Vec::from_iter(probes.iter().cloned());
            if probes.len() == count {
                return Ok(list);
            }
            self.texts.iter_mut().try_for_each(|text| text.rescan(&list))?;
        }
    }

    fn check_texts(&self) -> Result<(), Uncacheable> {
        let has_fixed_clock = self.line.has(&["-source-date-epoch"]);
        for text in &self.texts {
            let scan = text.scan();
            let doubt = match scan.doubt {
                _ if scan.reads_clock && !has_fixed_clock => READS_CLOCK,
                _ if scan.renames_itself && self.names_by_inode() => "has '#line'",
                Some(doubt) => doubt,
                None => continue,
            };
            return Err(Uncacheable::about(&text.path, doubt));
        }
        Ok(())
    }

    /// Tries each name in every folder. Which comes first is clang's business.
    fn add_searches(&mut self, files: &[PathBuf], earlier: &[PathBuf]) -> Result<(), Uncacheable> {
        let folders = self.line.search_folders();
        if let Some(map) = folders.iter().find(|folder| folder.is_file()) {
            return Err(Uncacheable::about(map, "is a header map"));
        }
        let mut search = Search {
            watch: self.watch,
            folders: folders.iter().map(PathBuf::as_path).collect(),
            tried: HashSet::default(),
            found: HashSet::default(),
        };
        let scratch = &self.job.shared.scratch;
        let beside = |path: &'_ PathBuf| {
            Some(path.parent().unwrap_or(path).to_owned()).filter(|it| !it.starts_with(scratch))
        };
        for text @ Text { path, .. } in &self.texts {
            for sought in &text.scan().sought {
                search.seek(
                    path_of(&sought.name),
                    beside(path).filter(|_| sought.is_quoted).as_slice(),
                );
            }
        }

        // What a macro has named can only be worked out from the paths of the files.
        let is_own = |file: &PathBuf| is_same(file, &self.line.source) || file.starts_with(scratch);
        let is_explained = files.iter().all(|it| is_own(it) || search.found.contains(&plain(it)));
        let computing =
            self.texts.iter().filter(|it| it.scan().has_computed_include || !is_explained);
        let local =
            Vec::from_iter(BTreeSet::from_iter(computing.filter_map(|it| beside(&it.path))));
        if !local.is_empty() {
            let starts = search.folders.iter().copied().chain(local.iter().map(PathBuf::as_path));
            let starts = Vec::from_iter(starts.map(plain));
            for file in files.iter().chain(earlier).filter(|it| !is_own(it)).map(|it| plain(it)) {
                for name in starts.iter().filter_map(|start| file.strip_prefix(start).ok()) {
                    search.seek(name, &local);
                }
            }
        }

        let listed = HashSet::from_iter(files.iter().map(|file| plain(file)));
        let measures_files = self.texts.iter().any(|text| text.scan().measures_files);
        for path in BTreeSet::from_iter(search.found.difference(&listed)) {
            let stamp = self.watch.stamp(path)?;
            match self.read.get(&stamp.identity()) {
                // Clang may have read it under this name too.
                Some(&digest) => self.watch.was_read_as(path, digest, stamp),
                None if measures_files => self.watch.was_read(path)?,
                None => drop(self.watch.was_tested(path)),
            }
        }
        Ok(())
    }
}

struct Search<'a> {
    watch: &'a mut DependencyTracker,
    folders: Vec<&'a Path>,
    tried: HashSet<Vec<u8>>,
    found: HashSet<PathBuf>,
}

impl Search<'_> {
    fn seek(&mut self, name: &Path, local: &[PathBuf]) {
        let is_new = self.tried.insert(name.as_os_str().as_bytes().into());
        let common = self.folders.iter().copied().filter(|_| is_new);
        for folder in local.iter().map(PathBuf::as_path).chain(common) {
            self.found.extend(self.watch.was_sought(folder, name).map(|path| plain(&path)));
        }
    }
}

/// A path without `.` and doubled slashes.
pub(super) fn plain(path: &Path) -> PathBuf {
    path.components().filter(|&part| part != Component::CurDir).collect()
}

/// Whether a word of a depfile names the source of `line`.
pub(super) fn is_source(prerequisite: &[u8], line: &Cc1) -> bool {
    is_same(path_of(&depfile::unquoted(prerequisite)), &line.source)
}

pub(super) fn is_same(one: &Path, other: &Path) -> bool {
    one.file_name() == other.file_name() && plain(one) == plain(other)
}
