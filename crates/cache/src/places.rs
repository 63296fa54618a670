//! Paths that differ from one run to the next, and the names that stand for them in the cache.

use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use aho_corasick::{AhoCorasick, AhoCorasickKind, MatchKind};

/// Each path with its stand-in, which has NULs around it, as no word or path has.
#[derive(Debug, Clone, Default)]
pub struct Places {
    paths: Vec<Vec<u8>>,
    names: Vec<Vec<u8>>,
}

impl Places {
    /// Lets `name` stand for `path`.
    #[must_use]
    pub fn with(mut self, name: &str, path: &Path) -> Self {
        self.paths.push(path.as_os_str().as_bytes().into());
        self.names.push(format!("\0{name}\0").into());
        self
    }

    /// Turns texts into what they are in the cache.
    pub fn hider(&self) -> impl Fn(&[u8]) -> Vec<u8> {
        replacer(&self.paths, &self.names)
    }

    /// Turns texts from the cache into what they are here.
    pub fn revealer(&self) -> impl Fn(&[u8]) -> Vec<u8> {
        replacer(&self.names, &self.paths)
    }
}

fn replacer(old: &[Vec<u8>], new: &[Vec<u8>]) -> impl Fn(&[u8]) -> Vec<u8> {
    let finder = AhoCorasick::builder()
        .match_kind(MatchKind::LeftmostLongest)
        .kind(Some(AhoCorasickKind::NoncontiguousNFA))
        .build(old)
        .expect("paths are far shorter than its limits");
    move |text| finder.replace_all_bytes(text, new)
}
