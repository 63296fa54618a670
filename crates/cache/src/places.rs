//! Paths that differ between runs or machines, and the names that stand for them in the cache.

use std::os::unix::ffi::OsStrExt;
use std::path::Path;

/// Each path with its stand-in, which has NULs around it, as no word or path has.
#[derive(Debug, Clone, Default)]
pub struct Places(Vec<Place>);

#[derive(Debug, Clone)]
struct Place {
    path: Vec<u8>,
    name: Vec<u8>,
}

impl Places {
    /// Lets `name` stand for `path`, and for it in the paths below it.
    #[must_use]
    pub fn with(mut self, name: &str, path: &Path) -> Self {
        let path = path.as_os_str().as_bytes();
        let path = path.strip_suffix(b"/").unwrap_or(path).to_vec();
        if !path.is_empty() {
            // The longest goes first.
            let at = self.0.partition_point(|place| place.path.len() >= path.len());
            self.0.insert(at, Place { path, name: format!("\0{name}\0").into() });
        }
        self
    }

    /// A word or a message as it is in the cache. Only whole paths and their starts are replaced.
    pub fn hide(&self, text: &[u8]) -> Vec<u8> {
        let is_of_name =
            |byte: &u8| byte.is_ascii_alphanumeric() || b"._-+".contains(byte) || *byte > 127;
        let mut starts = [false; 256];
        self.0.iter().for_each(|place| starts[usize::from(place.path[0])] = true);
        replaced(
            text,
            |byte| starts[usize::from(byte)],
            |at| {
                let (before, rest) = text.split_at(at);
                let is_inside = before.last().is_some_and(|it| is_of_name(it) || *it == b'/');
                // An option such as `-I`, or the end of a colour, may come right before a path.
                if is_inside && !matches!(before, [b'-', _] | [.., b'[', b'0' | b'1', b'm']) {
                    return None;
                }
                let is_here = |place: &&Place| {
                    rest.strip_prefix(&*place.path)
                        .is_some_and(|after| !after.first().is_some_and(is_of_name))
                };
                self.0.iter().find(is_here).map(|place| (&place.path, &place.name))
            },
        )
    }

    /// A text from the cache as it is here.
    pub fn reveal(&self, text: &[u8]) -> Vec<u8> {
        let find = |at: usize| self.0.iter().find(|place| text[at..].starts_with(&place.name));
        replaced(text, |byte| byte == 0, |at| find(at).map(|place| (&place.name, &place.path)))
    }
}

/// At each byte that `may_start` an old text, `find` gives that and the new text for it.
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
