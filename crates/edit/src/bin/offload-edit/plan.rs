//! Edits a file or all files of a directory, and writes nothing yet.

use std::collections::BTreeMap;
use std::collections::hash_map::{Entry, HashMap};
use std::fs::{self, Metadata};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use edit::{Change, Edited, Findings, Request};
use files::Bytes;
use walkdir::WalkDir;

pub(crate) struct Plan {
    /// The file or directory, with its links resolved.
    pub(crate) root: PathBuf,
    /// By their paths below the root. A directory comes before its contents.
    pub(crate) items: BTreeMap<PathBuf, Item>,
    pub(crate) findings: Findings,
}

pub(crate) struct Item {
    /// Where it comes from, which may be another build.
    pub(crate) source: PathBuf,
    pub(crate) metadata: Metadata,
    pub(crate) is_new: bool,
    /// An earlier item that is the same file.
    pub(crate) twin: Option<PathBuf>,
    pub(crate) edited: Edited,
}

impl Plan {
    pub(crate) fn new(path: &Path, others: &[PathBuf], request: &Request) -> Result<Self> {
        let resolved = |path: &Path| {
            fs::canonicalize(path).with_context(|| format!("cannot read '{}'", path.display()))
        };
        let root = resolved(path)?;
        ensure!(root.is_dir() || root.is_file(), "not a regular file or a directory");
        let mut builds = vec![list(&root)?];
        for other in others {
            let other_root = resolved(other)?;
            let is_alike = other_root.is_dir() == root.is_dir();
            ensure!(is_alike, "only one of it and '{}' is a directory", other.display());
            builds.push(list(&other_root)?);
        }

        let (mut items, mut findings, mut seen) =
            (BTreeMap::new(), Findings::default(), HashMap::new());
        for name in std::collections::BTreeSet::from_iter(builds.iter().flat_map(BTreeMap::keys)) {
            let versions = Vec::from_iter(builds.iter().filter_map(|it| it.get(name)));
            let (source, metadata) = versions[0].clone();
            let is_new = !builds[0].contains_key(name);
            let mut item = Item { source, metadata, is_new, twin: None, edited: Edited::default() };
            match seen.entry((item.metadata.dev(), item.metadata.ino())) {
                _ if !item.metadata.is_file() => {}
                Entry::Occupied(first) => item.twin = Some(PathBuf::clone(first.get())),
                Entry::Vacant(first) => {
                    first.insert(name.clone());
                    let paths = Vec::from_iter(versions.iter().map(|it| &*it.0));
                    item.edited = match root.is_dir() {
                        true => edit_all(&paths, Some(builds.len()), request)
                            .with_context(|| format!("in '{}'", name.display()))?,
                        false => edit_all(&paths, None, request)?,
                    };
                    findings.add_file(&name.to_string_lossy(), item.edited.findings.clone());
                }
            }
            items.insert(name.clone(), item);
        }
        findings.check_loose_files(request)?;
        Ok(Self { root, items, findings })
    }

    /// What becomes of an item, or of the file that it is a link to.
    pub(crate) fn change<'a>(&'a self, item: &'a Item) -> &'a Change {
        let target =
            item.metadata.is_symlink().then(|| fs::canonicalize(&item.source).ok()).flatten();
        let linked = target.and_then(|it| self.items.get(it.strip_prefix(&self.root).ok()?));
        match (linked.map(|it| self.change(it)), &item.twin) {
            (Some(removed @ Change::Removed), _) => removed,
            (_, Some(first)) => &self.items[first].edited.change,
            _ => &item.edited.change,
        }
    }

    /// Before and after.
    pub(crate) fn sizes(&self) -> [u64; 2] {
        let files = self.items.values().filter(|it| it.metadata.is_file() && it.twin.is_none());
        let after = files.clone().map(|it| match &it.edited.change {
            Change::None => it.metadata.len(),
            Change::Rewritten(contents) => contents.size(),
            Change::Removed => 0,
        });
        [files.filter(|it| !it.is_new).map(|it| it.metadata.len()).sum(), after.sum()]
    }
}

fn list(root: &Path) -> Result<BTreeMap<PathBuf, (PathBuf, Metadata)>> {
    let entries = WalkDir::new(root).into_iter().map(|entry| {
        let entry = entry?;
        Ok((entry.path().strip_prefix(root)?.into(), (entry.path().into(), entry.metadata()?)))
    });
    entries.collect()
}

/// Edits the first of `paths`, and adds the others. For a file of a directory, `builds` says how many there should be.
fn edit_all(paths: &[&Path], builds: Option<usize>, request: &Request) -> Result<Edited> {
    let edit = |bytes: &Bytes, other: Option<&Bytes>, request: &Request| match builds {
        Some(builds) => edit::edit_collected(bytes, other, builds > paths.len(), request),
        None => edit::edit(bytes, other, request),
    };
    let own = files::read(paths[0])?;
    // Several builds are first merged into a copy of which only the images are used. Otherwise each
    // step would leave the containers of the one before behind.
    let only_add = Request { moves_containers: true, ..Request::default() };
    let merge = |all: Bytes, path: &&Path| {
        let merged = edit(&all, Some(&files::read(path)?), &only_add)?;
        let Change::Rewritten(contents) = &merged.change else { return Ok(all) };
        let bytes = contents.gather()?;
        edit::check(&bytes, &merged.findings).map(|()| bytes)
    };
    let other = match &paths[1..] {
        [] => None,
        [other] => Some(files::read(other)?),
        others => Some(others.iter().try_fold(own.clone(), merge)?),
    };
    edit(&own, other.as_ref(), request)
}
