//! Replaces paths that differ between runs or machines with placeholders, and back.

use std::os::unix::ffi::OsStrExt;
use std::path::Path;

/// Maps paths to placeholders. A placeholder is a name between NULs, which no argument contains.
#[derive(Debug, Clone, Default)]
pub struct PathMap(Vec<Mapping>);

#[derive(Debug, Clone)]
struct Mapping {
    path: Vec<u8>,
    name: Vec<u8>,
}

impl PathMap {
    /// Adds the placeholder `name` for `path`. It also applies to the paths below `path`.
    #[must_use]
    pub fn with(mut self, name: &str, path: &Path) -> Self {
        let path = path.as_os_str().as_bytes();
        let path = path.strip_suffix(b"/").unwrap_or(path).to_vec();
        if !path.is_empty() {
            // Longer paths go first, so that the longest match wins.
            let at = self.0.partition_point(|mapping| mapping.path.len() >= path.len());
            self.0.insert(at, Mapping { path, name: format!("\0{name}\0").into() });
        }
        self
    }

    /// Replaces the mapped paths in an argument or a message with their placeholders.
    pub fn hide(&self, text: &[u8]) -> Vec<u8> {
        let is_name_byte =
            |byte: &u8| byte.is_ascii_alphanumeric() || b"._-+".contains(byte) || *byte > 127;
        let mut starts = [false; 256];
        self.0.iter().for_each(|mapping| starts[usize::from(mapping.path[0])] = true);
        let find = |at: usize| {
            let (before, rest) = text.split_at(at);
            let is_inside = before.last().is_some_and(|it| is_name_byte(it) || *it == b'/');
            // A path may directly follow an option such as `-I`, or an ANSI colour code.
            if is_inside && !matches!(before, [b'-', _] | [.., b'[', b'0' | b'1', b'm']) {
                return None;
            }
            let is_here = |mapping: &&Mapping| {
                rest.strip_prefix(&*mapping.path)
                    .is_some_and(|after| !after.first().is_some_and(is_name_byte))
            };
            self.0.iter().find(is_here).map(|mapping| (&mapping.path, &mapping.name))
        };
        replaced(text, |byte| starts[usize::from(byte)], find)
    }

    /// Replaces the placeholders in `text` with this machine's paths.
    pub fn reveal(&self, text: &[u8]) -> Vec<u8> {
        let find = |at: usize| self.0.iter().find(|mapping| text[at..].starts_with(&mapping.name));
        replaced(text, |byte| byte == 0, |at| find(at).map(|it| (&it.name, &it.path)))
    }
}

/// Search and replace. At each byte that passes `may_start`, `find` may return an (old, new) pair.
fn replaced<'a>(
    text: &[u8],
    may_start: impl Fn(u8) -> bool,
    find: impl Fn(usize) -> Option<(&'a Vec<u8>, &'a Vec<u8>)>,
) -> Vec<u8> {
    let (mut result, mut copied) = (Vec::with_capacity(text.len()), 0);
    for at in (0..text.len()).filter(|&at| may_start(text[at])) {
        if let Some((old, new)) = (at >= copied).then(|| find(at)).flatten() {
            result.extend_from_slice(&text[copied..at]);
            result.extend_from_slice(new);
            copied = at + old.len();
        }
    }
    result.extend_from_slice(&text[copied..]);
    result
}
