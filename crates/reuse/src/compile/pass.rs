//! One run of clang's front end, which is made to list the files that it reads.

use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Output;

use exec::Leash;
use formats::depfile;
use tempfile::TempDir;

use super::line::Line;
use crate::words::{bytes_of, path_of};

/// Runs the commands of one compile, and holds their temporaries.
pub(super) struct Bench<'a> {
    pub(super) leash: &'a Leash<'a>,
    pub(super) folder: TempDir,
    /// Whether the user's depfile has system headers in it, as with `-MD` and not with `-MMD`.
    pub(super) lists_system: bool,
}

pub(super) struct Pass {
    pub(super) output: Output,
    /// As the user's depfile would spell them.
    pub(super) prerequisites: Vec<Vec<u8>>,
    /// Those, and the system headers.
    pub(super) files: Vec<PathBuf>,
}

impl Bench<'_> {
    pub(super) fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub(super) fn run(&self, line: &Line) -> Option<Pass> {
        let (rule, graph) = (self.path("reads.d"), self.path("reads.dot"));
        let listing = line.clone().with_value("-dependency-file", &rule).with_value("-MT", "x");
        let listing = match self.lists_system {
            true => listing.with(&["-sys-header-deps"]),
            // Only clang knows which headers are the system's, and only its graph ignores that.
            false => listing.with_value("-dependency-dot", &graph),
        };
        let output = self.leash.run(&listing.words())?;
        if !output.status.success() {
            return Some(Pass { output, prerequisites: Vec::new(), files: Vec::new() });
        }

        let rule = fs::read(rule).ok()?;
        let prerequisites =
            Vec::from_iter(depfile::prerequisites(&rule).into_iter().map(Vec::from));
        let mut files = Vec::from_iter(
            prerequisites.iter().map(|it| path_of(&depfile::unquoted(it)).to_owned()),
        );
        if !self.lists_system {
            let root = line.paths(&["-isysroot"]).last().unwrap_or("/".as_ref());
            files.extend(nodes(&fs::read(graph).ok()?, root));
        }
        let mut seen = HashSet::new();
        files.retain(|file| seen.insert(file.clone()));
        Some(Pass { output, prerequisites, files })
    }
}

/// The files of a graph. Clang takes `root` off their names, so each has two readings.
fn nodes(graph: &[u8], root: &Path) -> Vec<PathBuf> {
    let labels = graph.split(|&byte| byte == b'\n').filter_map(|line| {
        line[memchr::memmem::find(line, b"label=\"")? + 7..].strip_suffix(b"\"];")
    });
    let readings = labels.flat_map(|label| {
        let name = Vec::from_iter(label.iter().copied().filter(|&byte| byte != b'\\'));
        let both = [[bytes_of(root), &name].concat(), name].map(|it| path_of(&it).to_owned());
        let is_missing = !both.iter().any(|path| path.is_file());
        both.into_iter().filter(move |path| is_missing || path.is_file())
    });
    readings.collect()
}
