//! Steps through an `ar` archive, thin or not, without needing its index or its end.
//!
//! goblin's own walk takes only names that are UTF-8, and `object`'s no member that is cut off.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use goblin::archive::{MAGIC, MemberHeader, SIZEOF_HEADER};
use scroll::Pread;

use crate::error::Error;
use crate::span::Span;

const THIN_MAGIC: &[u8] = b"!<thin>\n";

pub(crate) enum Member {
    /// Its contents, which are cut short if the archive is.
    Stored { name: PathBuf, data: Span },
    /// A path from the archive's folder.
    Thin { name: PathBuf },
}

pub(crate) fn is_archive(start: &[u8]) -> bool {
    start.starts_with(MAGIC) || start.starts_with(THIN_MAGIC)
}

/// The members before the first damaged header, and what is wrong.
pub(crate) fn members(archive: &Span) -> (Vec<Member>, Option<Error>) {
    let (mut members, mut names) = (Vec::new(), &[][..]);
    let mut start = MAGIC.len();
    while start < archive.len() {
        let fail = |error: Error| Some(error.within("the member", start as u64));
        let Some((field, size)) = header(archive, start) else {
            return (members, fail(Error::damaged("archive", "expected a member's header")));
        };
        let (field, offset) = (field.trim_ascii_end(), start + SIZEOF_HEADER);
        let is_table = matches!(field, b"/" | b"//" | b"/SYM64/");
        if archive.starts_with(THIN_MAGIC) && !is_table {
            members.push(Member::Thin { name: split_name(field, names, &[]).0 });
            start = offset;
            continue;
        }
        let data = archive[offset..].get(..size).unwrap_or(&archive[offset..]);
        if !is_table {
            let (name, contents) = split_name(field, names, data);
            members.push(Member::Stored { name, data: archive.of(contents).into_file() });
        } else if field == b"//" {
            names = data;
        }
        if let Err(error) = archive.part(offset as u64, size as u64) {
            return (members, fail(error));
        }
        start = (offset + size).next_multiple_of(2);
    }
    (members, None)
}

/// A header's field for the name, and the size of what follows it.
fn header(archive: &[u8], start: usize) -> Option<([u8; 16], usize)> {
    let header: MemberHeader = archive.pread(start).ok()?;
    Some((header.identifier, header.size().ok()?)).filter(|_| header.terminator == *b"`\n")
}

/// A member's name and contents. `/12` stands for the name at that offset of `table`, and BSD's
/// `#1/12` for one of that length, which starts the data.
fn split_name<'a>(field: &[u8], table: &[u8], data: &'a [u8]) -> (PathBuf, &'a [u8]) {
    let number = |prefix| str::from_utf8(field).ok()?.strip_prefix(prefix)?.parse::<usize>().ok();
    let (name, contents) = (number("#1/").and_then(|length| data.split_at_checked(length)))
        .unwrap_or((number("/").and_then(|at| table.get(at..)).unwrap_or(field), data));
    let name = name.split(|byte| b"\n\0".contains(byte)).next().unwrap_or_default();
    (OsStr::from_bytes(name.strip_suffix(b"/").unwrap_or(name)).into(), contents)
}
