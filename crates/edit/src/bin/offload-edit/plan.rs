//! Edits a file or all files of a directory, and writes nothing yet.

use std::collections::{BTreeMap, BTreeSet, HashMap};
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
    is_merge: bool,
}

pub(crate) struct Item {
    /// Where it comes from, which may be another build.
    pub(crate) source: PathBuf,
    pub(crate) metadata: Metadata,
    pub(crate) is_new: bool,
    /// The item that a symbolic link leads to, unless that is outside the directory.
    pub(crate) target: Option<PathBuf>,
    /// An earlier item that is the same file, in all builds.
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

        let (mut items, mut findings) = (BTreeMap::new(), Findings::default());
        let mut seen = HashMap::<_, Vec<&PathBuf>>::new();
        let versions = |name: &Path| Vec::from_iter(builds.iter().filter_map(|it| it.get(name)));
        let is_in = |name: &Path| Vec::from_iter(builds.iter().map(|it| it.contains_key(name)));
        for name in BTreeSet::from_iter(builds.iter().flat_map(BTreeMap::keys)) {
            let (all, is_in) = (versions(name), is_in(name));
            let Listed { source, metadata, target } = all[0].clone();
            ensure!(
                all.iter().all(|it| it.metadata.file_type() == metadata.file_type()),
                "'{}' is not of one kind in all builds, such as a file or a link",
                name.display()
            );
            let (mut twin, mut edited) = (None, Edited::default());
            if metadata.is_file() {
                let earlier = seen.entry(inode(&metadata)).or_default();
                twin =
                    earlier.iter().find(|it| are_same(&versions(it), &all)).map(|&it| it.clone());
                if twin.is_none() {
                    earlier.push(name);
                    let paths = Vec::from_iter(all.iter().map(|it| &*it.source));
                    edited = match root.is_dir() {
                        true => edit_all(&paths, Some(builds.len()), request)
                            .with_context(|| format!("in '{}'", name.display()))?,
                        false => edit_all(&paths, None, request)?,
                    };
                    findings.add_file(&name.to_string_lossy(), &is_in, edited.findings.clone());
                }
            }
            let item = Item { source, metadata, is_new: !is_in[0], target, twin, edited };
            items.insert(name.clone(), item);
        }
        for (name, item) in items.iter().filter(|(_, it)| it.twin.is_some() || it.target.is_some())
        {
            let found = &original(&items, item).edited.findings;
            findings.add_link(&name.to_string_lossy(), &is_in(name), found);
        }
        findings.check_loose_files(request)?;
        let is_needed = !request.keep.is_empty() && !request.allows_missing;
        ensure!(!findings.labels.is_empty() || !is_needed, "it has no device code");
        Ok(Self { root, items, findings, is_merge: !others.is_empty() })
    }

    /// What the user may not expect of the result.
    pub(crate) fn notes(&self, request: &Request) -> Vec<String> {
        let Findings { labels, images_added, images_after, units_lacking, notes, .. } =
            &self.findings;
        let mut notes = Vec::from_iter(notes.iter().cloned());
        if labels.is_empty() {
            notes.push("it has no device code".into());
        } else if *images_after == 0 {
            notes.push("it has no device code left".into());
        } else if *units_lacking > 0 {
            notes.push(format!(
                "code is missing in {units_lacking} of its bundles, as --allow-missing accepts"
            ));
        }
        if self.is_merge && *images_added == 0 {
            notes.push("there is no image to add".into());
        }
        let unmatched =
            request.drop.iter().filter(|name| !labels.iter().any(|it| it.is_named(name)));
        notes.extend(unmatched.map(|name| format!("there is no image for '{name}' to drop")));
        let outward = self.items.iter().filter(|(_, it)| {
            it.metadata.is_symlink() && it.target.is_none() && it.source.exists()
        });
        notes.extend(outward.map(|(name, _)| {
            format!("'{}' is a link out of the directory, and is not followed", name.display())
        }));
        notes
    }

    /// What becomes of an item, or of the file that it is a link to.
    pub(crate) fn change<'a>(&'a self, item: &'a Item) -> &'a Change {
        match &original(&self.items, item).edited.change {
            Change::Rewritten(_) if item.metadata.is_symlink() => &Change::None,
            change => change,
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

/// The item that holds the contents which links lead to.
fn original<'a>(items: &'a BTreeMap<PathBuf, Item>, item: &'a Item) -> &'a Item {
    let file = item.target.as_ref().and_then(|it| items.get(it)).unwrap_or(item);
    file.twin.as_ref().map_or(file, |it| &items[it])
}

pub(crate) fn inode(metadata: &Metadata) -> (u64, u64) {
    (metadata.dev(), metadata.ino())
}

/// Whether two names have the same contents in each build. What cannot be read is reported later.
fn are_same(one: &[&Listed], other: &[&Listed]) -> bool {
    let read = |it: &Listed| files::read(&it.source).ok();
    one.len() == other.len()
        && one.iter().zip(other).all(|(one, other)| {
            inode(&one.metadata) == inode(&other.metadata)
                || read(one).is_some_and(|it| Some(it) == read(other))
        })
}

/// One build's version of an item.
#[derive(Clone)]
struct Listed {
    source: PathBuf,
    metadata: Metadata,
    target: Option<PathBuf>,
}

fn list(root: &Path) -> Result<BTreeMap<PathBuf, Listed>> {
    let entries = WalkDir::new(root).into_iter().map(|entry| {
        let entry = entry?;
        let target = entry.path_is_symlink().then(|| fs::canonicalize(entry.path()).ok()).flatten();
        let target = target.and_then(|it| Some(it.strip_prefix(root).ok()?.into()));
        let listed = Listed { source: entry.path().into(), metadata: entry.metadata()?, target };
        Ok((entry.path().strip_prefix(root)?.into(), listed))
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
    let allows_missing = request.allows_missing;
    let only_add = Request { moves_containers: true, allows_missing, ..Request::default() };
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
