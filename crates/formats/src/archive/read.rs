//! Reads GNU, BSD and thin archives, as far as they are undamaged.
//!
//! goblin's own walk refuses names that are not UTF-8. `object`'s refuses truncated members, and
//! thin archives that refer to members of other archives.

use std::iter;

use goblin::archive::{MAGIC, MemberHeader, SIZEOF_HEADER};
use scroll::Pread;

use crate::{Damage, slice};

const THIN_MAGIC: &[u8] = b"!<thin>\n";

/// One file in an archive.
#[derive(Debug, Clone, Copy)]
pub struct Member<'a> {
    /// In a thin archive, this is a path relative to the archive's directory.
    pub name: &'a [u8],
    /// The offset of its header, by which the archive's index refers to it.
    pub header: usize,
    /// `None` in a thin archive; see [`Member::in_file`].
    pub data: Option<&'a [u8]>,
    /// If a thin archive names another archive, the offset of the member's header in that one.
    pub nested: Option<usize>,
}

/// A member that cannot be read in full.
#[derive(Debug)]
pub struct DamagedMember<'a> {
    /// The offset of its header.
    pub header: usize,
    /// What is wrong.
    pub cause: Damage,
    /// The part that could be read.
    pub remains: Option<Member<'a>>,
}

/// Whether `bytes` start as an archive does, thin or not.
pub fn is_archive(bytes: &[u8]) -> bool {
    bytes.starts_with(MAGIC) || is_thin(bytes)
}

/// Whether `bytes` start as an archive that holds only the paths of its members.
pub fn is_thin(bytes: &[u8]) -> bool {
    bytes.starts_with(THIN_MAGIC)
}

/// The members in order, without the archive's own tables. A damaged header ends the walk.
pub fn members(archive: &[u8]) -> impl Iterator<Item = Result<Member<'_>, DamagedMember<'_>>> {
    let mut walk = Walk { archive, offset: MAGIC.len(), long_names: &[] };
    iter::from_fn(move || walk.next_member())
}

impl<'a> Member<'a> {
    /// The name and contents of a thin archive's member, given the `file` that it names.
    pub fn in_file(&self, file: &'a [u8]) -> Result<(&'a [u8], &'a [u8]), Damage> {
        let Some(header) = self.nested else { return Ok((self.name, file)) };
        let mut walk = Walk { archive: file, offset: MAGIC.len(), long_names: &[] };
        // The table of long names comes before the first member.
        walk.next_member();
        walk.offset = header;
        let member = walk.next_member().ok_or(Damage::MemberHeader)?.map_err(|it| it.cause)?;
        Ok((member.name, member.data.ok_or(Damage::MemberHeader)?))
    }
}

/// Each symbol in a GNU archive's index, with the offset of its member's header.
pub fn index(archive: &[u8]) -> Vec<(&[u8], usize)> {
    let read = || {
        let (name, size) = header_at(archive, MAGIC.len())?;
        let width = [(&b"/"[..], 4), (b"/SYM64/", 8)].into_iter().find(|it| it.0 == name)?.1;
        let table = archive[MAGIC.len() + SIZEOF_HEADER..].get(..size)?;
        let big_endian = |bytes: &[u8]| bytes.iter().fold(0, |sum, &it| sum << 8 | usize::from(it));
        let mut numbers = table.chunks_exact(width).map(big_endian);
        let count = numbers.next()?;
        let names = table.get(count.checked_add(1)?.checked_mul(width)?..)?;
        Some(names.split(|&byte| byte == 0).zip(numbers.take(count)).collect())
    };
    read().unwrap_or_default()
}

struct Walk<'a> {
    archive: &'a [u8],
    offset: usize,
    long_names: &'a [u8],
}

impl<'a> Walk<'a> {
    fn next_member(&mut self) -> Option<Result<Member<'a>, DamagedMember<'a>>> {
        while self.offset < self.archive.len() {
            let header = self.offset;
            let damaged = |cause, remains| Some(Err(DamagedMember { header, cause, remains }));
            let Some((field, size)) = header_at(self.archive, header) else {
                self.offset = self.archive.len();
                return damaged(Damage::MemberHeader, None);
            };
            let is_table = matches!(field, b"/" | b"//" | b"/SYM64/" | b"/<ECSYMBOLS>/");
            let is_stored = is_table || !is_thin(self.archive);
            let (start, size) = (header + SIZEOF_HEADER, if is_stored { size } else { 0 });
            self.offset = (start + size).next_multiple_of(2);

            let whole = slice(self.archive, start as u64, size as u64);
            let data = whole.clone().unwrap_or(&self.archive[start..]);
            if field == b"//" {
                self.long_names = data;
            }
            let named = self.split_name(field, data);
            let (name, data) = named.unwrap_or((field, data));
            let nested = field.strip_prefix(b"/").and_then(|it| it.split(|&it| it == b':').nth(1));
            let (data, nested) = (is_stored.then_some(data), nested.and_then(number));
            let is_member = !is_table && !name.starts_with(b"__.SYMDEF");
            match (whole, is_member.then_some(Member { name, header, data, nested })) {
                (Err(cause), remains) => return damaged(cause, remains),
                (_, None) => {}
                (_, remains) if named.is_none() => return damaged(Damage::MemberName, remains),
                (_, Some(member)) => return Some(Ok(member)),
            }
        }
        None
    }

    /// A member's name and contents. GNU's `/12` refers to that offset in the table of long names.
    /// BSD's `#1/12` says that the first 12 bytes of the data are the name.
    fn split_name(&self, field: &'a [u8], data: &'a [u8]) -> Option<(&'a [u8], &'a [u8])> {
        let (name, data) = if let Some(offset) = field.strip_prefix(b"/").and_then(number) {
            let rest = self.long_names.get(offset..)?;
            let is_end = |&at: &usize| rest[at] == 0 || rest[..at].ends_with(b"/");
            (&rest[..memchr::memchr2_iter(b'\n', 0, rest).find(is_end)?], data)
        } else if let Some(length) = field.strip_prefix(b"#1/").and_then(number) {
            data.split_at_checked(length)?
        } else {
            (field, data)
        };
        let name = name.split(|&byte| byte == 0).next()?;
        Some((name.strip_suffix(b"/").unwrap_or(name), data))
    }
}

/// The name field and the size in the header at `offset`.
fn header_at(archive: &[u8], offset: usize) -> Option<(&[u8], usize)> {
    let header =
        archive.pread::<MemberHeader>(offset).ok().filter(|it| it.terminator == *b"`\n")?;
    Some((archive[offset..][..header.identifier.len()].trim_ascii_end(), header.size().ok()?))
}

/// The decimal number at the start of a field.
fn number(field: &[u8]) -> Option<usize> {
    str::from_utf8(field.split(|byte| b" /:".contains(byte)).next()?).ok()?.parse().ok()
}
