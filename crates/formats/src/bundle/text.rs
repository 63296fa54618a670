//! Text bundles, in which comment lines mark each entry's start and end.

use memchr::{memchr, memmem};

use super::{Entry, MAGIC};
use crate::Error;
use crate::reader::Reader;

const COMMENTS: [&str; 3] = ["//", "#", ";"];

fn marker(comment: &str, edge: &str) -> String {
    format!("\n{comment} {MAGIC}__{edge}__ ")
}

/// Writes a text bundle, whose marker lines start with `comment` (`//`, `#` or `;`).
pub fn write_text(entries: &[Entry<'_>], comment: &str) -> Vec<u8> {
    let mut out = Vec::new();
    for Entry { id, data } in entries {
        out.extend(format!("{}{id}\n", marker(comment, "START")).as_bytes());
        out.extend(*data);
        out.extend(format!("{}{id}\n", marker(comment, "END")).as_bytes());
    }
    out
}

/// Whether `bytes` start as [`write_text`] starts a bundle.
pub fn is_text(bytes: &[u8]) -> bool {
    COMMENTS.iter().any(|comment| bytes.starts_with(marker(comment, "START").as_bytes()))
}

/// Reads a text bundle, with the kind of comment that its first marker has. Text outside the
/// markers is ignored, so a file without any has no entries.
pub fn read_text(bytes: &[u8]) -> Result<Vec<Entry<'_>>, Error> {
    let find = |text, marker: &str| memmem::find(text, marker.as_bytes());
    let first_uses = COMMENTS.map(|it| Some((find(bytes, &marker(it, "START"))?, it)));
    let Some((_, comment)) = first_uses.into_iter().flatten().min() else { return Ok(Vec::new()) };
    let (start, end) = (marker(comment, "START"), marker(comment, "END"));

    let mut input = Reader::new("a text bundle", bytes);
    let mut entries = Vec::new();
    while let Some(gap) = find(input.bytes(), &start) {
        let offset = input.offset() + gap as u64 + 1;
        let unended = || Error::Expected { what: "a text entry that has an end marker", offset };
        input.take("a marker", (gap + start.len()) as u64)?;
        let id_size = memchr(b'\n', input.bytes()).ok_or_else(unended)?;
        let id = input.take("an entry's ID", id_size as u64)?.text()?;
        input.take("a marker", 1)?;
        let size = find(input.bytes(), &end).ok_or_else(unended)?;
        entries.push(Entry { id, data: input.take("an entry", size as u64)?.bytes() });
    }
    Ok(entries)
}
