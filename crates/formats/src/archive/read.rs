//! Reads GNU, BSD and thin archives, as far as they are undamaged.
//!
//! goblin's own walk refuses names that are not UTF-8. `object`'s refuses truncated members, and
//! thin archives that refer to members of other archives.

use goblin::archive::{MAGIC, MemberHeader, SIZEOF_HEADER};
use scroll::Pread;

use crate::{Damage, slice};

const THIN_MAGIC: &[u8] = b"!<thin>\n";

/// One file in an archive.
#[derive(Debug, Default)]
pub struct Member<'a> {
    /// In a thin archive, this is a path relative to the archive's directory. It is `None` if the
    /// `damage` is in a header or in one of the archive's tables.
    pub name: Option<&'a [u8]>,
    /// The offset of its header, by which the archive's index refers to it.
    pub header: usize,
    /// `None` in a thin archive; see [`Member::in_file`].
    pub data: Option<&'a [u8]>,
    /// If a thin archive names another archive, the offset of the member's header in that one.
    pub nested: Option<usize>,
    /// If set, `name` and `data` are as much as could be read.
    pub damage: Option<Damage>,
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
pub fn members(archive: &[u8]) -> Members<'_> {
    Members { archive, offset: MAGIC.len(), long_names: &[] }
}

impl<'a> Member<'a> {
    /// The name and contents of a thin archive's member, given the `file` that it names.
    pub fn in_file(&self, file: &'a [u8]) -> Result<(&'a [u8], &'a [u8]), Damage> {
        let Some(header) = self.nested else { return Ok((self.name.unwrap_or_default(), file)) };
        let mut members = members(file);
        // This reads the table of long names, which comes before the first member.
        members.next();
        members.offset = header;
        match members.next().unwrap_or_default() {
            Member { name: Some(name), data: Some(data), damage: None, .. } => Ok((name, data)),
            Member { damage, .. } => Err(damage.unwrap_or(Damage::MemberHeader)),
        }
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

pub struct Members<'a> {
    archive: &'a [u8],
    offset: usize,
    long_names: &'a [u8],
}

impl<'a> Iterator for Members<'a> {
    type Item = Member<'a>;

    fn next(&mut self) -> Option<Member<'a>> {
        while self.offset < self.archive.len() {
            let header = self.offset;
            let nameless = |damage| Some(Member { header, damage, ..Member::default() });
            let Some((field, size)) = header_at(self.archive, header) else {
                self.offset = self.archive.len();
                return nameless(Some(Damage::MemberHeader));
            };
            let is_table = matches!(field, b"/" | b"//" | b"/SYM64/" | b"/<ECSYMBOLS>/");
            let is_stored = is_table || !is_thin(self.archive);
            let (start, size) = (header + SIZEOF_HEADER, if is_stored { size } else { 0 });
            self.offset = (start + size).next_multiple_of(2);

            let whole = slice(self.archive, start as u64, size as u64);
            let data = whole.clone().unwrap_or(&self.archive[start..]);
            let named = split_name(field, self.long_names, data);
            let (name, data) = named.unwrap_or((field, data));
            let damage = whole.err().or(named.is_none().then_some(Damage::MemberName));
            if !is_table && !name.starts_with(b"__.SYMDEF") {
                let nested = field.splitn(2, |&byte| byte == b':').nth(1);
                let nested = nested.and_then(number).filter(|_| field.starts_with(b"/"));
                let (name, data) = (Some(name), is_stored.then_some(data));
                return Some(Member { name, header, data, nested, damage });
            } else if damage.is_some() {
                return nameless(damage);
            } else if field == b"//" {
                self.long_names = data;
            }
        }
        None
    }
}

/// A member's name and contents. GNU's `/12` refers to that offset in the `table` of long names.
/// BSD's `#1/12` says that the first 12 bytes of the data are the name.
fn split_name<'a>(
    field: &'a [u8],
    table: &'a [u8],
    data: &'a [u8],
) -> Option<(&'a [u8], &'a [u8])> {
    let (name, data) = if let Some(offset) = field.strip_prefix(b"/").and_then(number) {
        let rest = table.get(offset..)?;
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
