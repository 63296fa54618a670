//! Steps through an `ar` archive, thin or not, without needing its index or its end.

use goblin::archive::{MAGIC, Member as Header, SIZEOF_HEADER};

use crate::error::Error;
use crate::span::Span;

const THIN_MAGIC: &[u8] = b"!<thin>\n";

pub(crate) enum Member {
    /// Its contents, which are cut short if the archive is.
    Stored { name: String, data: Span },
    /// A path from the archive's folder.
    Thin { name: String },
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
        let mut offset = start;
        let header = match Header::parse(archive, &mut offset) {
            Ok(header) if archive[start..][..SIZEOF_HEADER].ends_with(b"`\n") => header,
            _ => return (members, fail(Error::damaged("archive", "expected a member's header"))),
        };
        let is_table = matches!(header.raw_name().trim_end(), "/" | "//" | "/SYM64/");
        let name = long_name(header.raw_name(), names).unwrap_or(header.extended_name().into());
        if archive.starts_with(THIN_MAGIC) && !is_table {
            members.push(Member::Thin { name });
            start = offset;
            continue;
        }
        let rest = archive.get(offset..).unwrap_or(&archive[..0]);
        let data = rest.get(..header.size()).unwrap_or(rest);
        if !is_table {
            members.push(Member::Stored { name, data: archive.of(data).into_file() });
        } else if header.raw_name().starts_with("//") {
            names = data;
        }
        if let Err(error) = archive.part(offset as u64, header.size() as u64) {
            return (members, fail(error));
        }
        start = (offset + data.len()).next_multiple_of(2);
    }
    (members, None)
}

/// `/12` stands for the name at that offset of the table.
fn long_name(field: &str, names: &[u8]) -> Option<String> {
    let offset: usize = field.strip_prefix('/')?.trim_end().parse().ok()?;
    let name = names.get(offset..)?.split(|byte| b"\n\0".contains(byte)).next()?;
    Some(String::from_utf8_lossy(name.strip_suffix(b"/").unwrap_or(name)).into_owned())
}
