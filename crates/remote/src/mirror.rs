//! The part of this machine's file system that a front end looks at, as a tree that can travel.
//!
//! Each file is at its real path, and links lead to it from the paths by which clang knows it. Clang's
//! virtual file system takes `..` out of a path before it follows any link, which the kernel does not.
//! So the tree may need links that this machine lacks, and each lookup is tried on it in the end.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::fs::Metadata;
use std::path::{Component, Path, PathBuf};

pub(crate) enum Entry {
    File(Metadata),
    Directory,
    /// To a real path.
    Link(PathBuf),
}

#[derive(Default)]
pub(crate) struct Mirror {
    entries: BTreeMap<PathBuf, Entry>,
    real_paths: HashMap<PathBuf, PathBuf>,
    absent: BTreeSet<PathBuf>,
}

impl Mirror {
    /// Each of `lookups` is a path, relative to `dir`, and whether anything is there. The error is one
    /// that no tree can answer as this machine does.
    pub(crate) fn new<'a>(
        dir: &Path,
        lookups: impl Iterator<Item = (&'a Path, bool)>,
    ) -> Result<Self, &'a Path> {
        let lookups = Vec::from_iter(lookups.map(|(path, exists)| (path, dir.join(path), exists)));
        let mut mirror = Self::default();
        mirror.add_real(dir);
        for (path, absolute, _) in lookups.iter().filter(|it| it.2) {
            mirror.add_real(absolute).ok_or(*path)?;
        }
        for (_, absolute, _) in lookups.iter().filter(|it| it.2) {
            mirror.add_links(absolute);
        }
        for (path, absolute, exists) in &lookups {
            let asked = without_dots(absolute);
            let found = mirror.resolved(&asked);
            let is_right = match exists {
                // Clang asks only whether the directory of `../name.h` is there.
                true if absolute.ends_with("..") => mirror.is_dir(&found),
                true => Some(&found) == mirror.real(absolute).as_ref(),
                false => !mirror.entries.contains_key(&found),
            };
            is_right.then_some(()).ok_or(*path)?;
            mirror.absent.extend((!exists).then_some(asked));
        }
        Ok(mirror)
    }

    /// Each directory comes before what is in it.
    pub(crate) fn entries(&self) -> impl Iterator<Item = (&Path, &Entry)> {
        self.entries.iter().map(|(path, entry)| (&**path, entry))
    }

    /// The lookups that find nothing, as the virtual file system spells them.
    pub(crate) fn absent(&self) -> impl Iterator<Item = &Path> {
        self.absent.iter().map(|path| &**path)
    }

    fn is_dir(&self, path: &Path) -> bool {
        let path = self.resolved(path);
        path == Path::new("/") || matches!(self.entries.get(&path), Some(Entry::Directory))
    }

    /// Like `canonicalize`, but each directory is looked at once.
    fn real(&mut self, path: &Path) -> Option<PathBuf> {
        if let Some(known) = self.real_paths.get(path) {
            return Some(known.clone());
        }
        let real = match path.parent().zip(path.file_name()) {
            Some((dir, name)) if !path.symlink_metadata().ok()?.is_symlink() => {
                self.real(dir)?.join(name)
            }
            _ => path.canonicalize().ok()?,
        };
        self.real_paths.insert(path.into(), real.clone());
        Some(real)
    }

    fn add_real(&mut self, path: &Path) -> Option<PathBuf> {
        let real = self.real(path)?;
        if !self.entries.contains_key(&real) {
            let metadata = real.metadata().ok().filter(|it| it.is_file() || it.is_dir())?;
            self.insert(
                &real,
                if metadata.is_dir() { Entry::Directory } else { Entry::File(metadata) },
            );
        }
        Some(real)
    }

    /// Makes `path` lead where it does on this machine, with each directory after its last `..`.
    fn add_links(&mut self, path: &Path) {
        let named = Vec::from_iter(path.ancestors().take_while(|it| it.file_name().is_some()));
        if let Some(dotted) = path.ancestors().find(|it| it.ends_with("..")) {
            self.add_links(&without_dots(dotted));
        }
        for path in named.into_iter().rev() {
            let Some(real) = self.add_real(path) else { return };
            let place = self.resolved(&without_dots(path));
            if place != real {
                self.insert(&place, Entry::Link(real));
            }
        }
    }

    /// What is there already stays.
    fn insert(&mut self, path: &Path, entry: Entry) {
        if let Some(dir) = path.parent().filter(|_| !self.entries.contains_key(path)) {
            self.insert(dir, Entry::Directory);
            self.entries.insert(path.into(), entry);
        }
    }

    /// Follows the tree's links.
    fn resolved(&self, path: &Path) -> PathBuf {
        path.components().fold(PathBuf::new(), |mut resolved, part| {
            resolved.push(part);
            match self.entries.get(&resolved) {
                Some(Entry::Link(target)) => target.clone(),
                _ => resolved,
            }
        })
    }
}

fn without_dots(path: &Path) -> PathBuf {
    path.components().fold(PathBuf::new(), |mut plain, part| {
        match part {
            Component::ParentDir => _ = plain.pop(),
            part => plain.push(part),
        }
        plain
    })
}

#[cfg(test)]
mod tests {
    use std::fs;
    use std::os::unix::fs::symlink;

    use super::*;

    /// `link` leads to `deep/er`, so `link/../a.h` is `deep/a.h`.
    fn mirrored(lookups: &[&'static str]) -> Result<Vec<String>, String> {
        let dir = tempfile::tempdir().unwrap();
        let root = dir.path().canonicalize().unwrap();
        fs::create_dir_all(root.join("deep/er")).unwrap();
        symlink("deep/er", root.join("link")).unwrap();
        for file in ["a.h", "b.h", "deep/a.h", "deep/c.h", "deep/er/d.h"] {
            fs::write(root.join(file), "").unwrap();
        }
        let lookups = lookups.iter().map(|it| (Path::new(it), root.join(it).exists()));
        let mirror = Mirror::new(&root, lookups).map_err(|path| path.display().to_string())?;
        let short = |path: &Path| Some(path.strip_prefix(&root).ok()?.display().to_string());
        let described = mirror.entries().filter_map(|(path, entry)| match entry {
            Entry::File(_) => short(path),
            Entry::Link(target) => Some(format!("{} -> {}", short(path)?, short(target)?)),
            Entry::Directory => None,
        });
        Ok(described.collect())
    }

    #[test]
    fn each_file_is_there_once_and_links_lead_to_it() {
        let entries =
            mirrored(&["link/d.h", "deep/er/d.h", "link/..", "link/../c.h", "./absent.h"]);
        assert_eq!(
            entries.unwrap(),
            ["c.h -> deep/c.h", "deep/c.h", "deep/er/d.h", "link -> deep/er"]
        );
    }

    #[test]
    fn a_lookup_that_would_find_another_file_is_refused() {
        assert_eq!(mirrored(&["a.h", "link/../a.h"]), Err("link/../a.h".into()));
        assert_eq!(mirrored(&["b.h", "link/../b.h"]), Err("link/../b.h".into()));
        assert_eq!(mirrored(&["c.h", "link/../c.h"]), Err("c.h".into()));
    }
}
