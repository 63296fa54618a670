//! The members and the index of an archive, whether it holds its members or only names them.

use std::fs::{File, Metadata};
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use files::Bytes;
use object::read::archive::{ArchiveFile, ArchiveOffset};

use crate::line::os;
use crate::{Error, Origin};

const THIN_MAGIC: &[u8] = b"!<thin>\n";
const HEADER_SIZE: usize = 60;

/// The same file has the same identity under every name.
pub(crate) type Identity = (u64, u64);

pub(crate) fn identity(metadata: &Metadata) -> Identity {
    (metadata.dev(), metadata.ino())
}

pub(crate) fn open(path: &Path) -> Result<(File, Identity), Error> {
    let opened = File::open(path).and_then(|file| Ok((identity(&file.metadata()?), file)));
    let (identity, file) = opened.map_err(|cause| Error::Read { path: path.into(), cause })?;
    Ok((file, identity))
}

pub(crate) fn map(file: &File, path: &Path) -> Result<Bytes, Error> {
    files::map(file).map_err(|cause| Error::Read { path: path.into(), cause })
}

#[derive(Debug, Clone)]
pub(crate) struct Member {
    pub(crate) origin: Origin,
    /// The file that holds just it, if it is a member of a thin archive.
    pub(crate) own_file: Option<Identity>,
    pub(crate) bytes: Bytes,
    /// The offset by which the archive's index knows it.
    pub(crate) header: usize,
}

pub(crate) fn members_of(path: &Path) -> Result<Vec<Member>, Error> {
    members(path, &map(&open(path)?.0, path)?)
}

/// An archive's members, or else the file itself.
pub(crate) fn members(path: &Path, bytes: &Bytes) -> Result<Vec<Member>, Error> {
    let whole = Origin { path: path.into(), member: None };
    if bytes.starts_with(THIN_MAGIC) {
        let named =
            thin_members(bytes).ok_or_else(|| whole.damaged("a member's header is damaged"))?;
        // A missing member is the linker's to report, and only if it is needed.
        return Ok(named.iter().filter_map(|it| it.load(path)).collect());
    }
    let Ok(archive) = ArchiveFile::parse(&**bytes) else {
        return Ok(vec![Member { origin: whole, own_file: None, bytes: bytes.clone(), header: 0 }]);
    };
    let mut members = Vec::new();
    for member in archive.members() {
        let member = member.map_err(|cause| whole.damaged(cause))?;
        let origin = Origin { path: path.into(), member: Some(os(member.name()).into()) };
        let data = member.data(&**bytes).map_err(|cause| origin.damaged(cause))?;
        let header = (member.file_range().0 as usize).saturating_sub(HEADER_SIZE);
        members.push(Member { origin, own_file: None, bytes: bytes.slice_ref(data), header });
    }
    Ok(members)
}

/// What a thin archive says of a member.
pub(crate) struct ThinMember<'a> {
    pub(crate) name: &'a [u8],
    /// Where it is in the file of that name, if that is an archive itself.
    nested: Option<u64>,
    header: usize,
}

impl ThinMember<'_> {
    fn load(&self, archive: &Path) -> Option<Member> {
        let path = archive.with_file_name(os(self.name));
        let (file, identity) = open(&path).ok()?;
        let whole = map(&file, &path).ok()?;
        let (name, own_file, bytes) = match self.nested {
            None => (self.name, Some(identity), whole.clone()),
            Some(offset) => {
                let member =
                    ArchiveFile::parse(&*whole).ok()?.member(ArchiveOffset(offset)).ok()?;
                (member.name(), None, whole.slice_ref(member.data(&*whole).ok()?))
            }
        };
        let origin = Origin { path: archive.into(), member: Some(os(name).into()) };
        Some(Member { origin, own_file, bytes, header: self.header })
    }
}

/// The name and the size in the header at `offset`.
fn header_at(archive: &[u8], offset: usize) -> Option<(&[u8], usize)> {
    let header = archive.get(offset..)?.get(..HEADER_SIZE).filter(|it| it.ends_with(b"`\n"))?;
    Some((header[..16].trim_ascii_end(), number(&header[48..58])?))
}

fn number<T: std::str::FromStr>(digits: &[u8]) -> Option<T> {
    str::from_utf8(digits).ok()?.trim_end_matches([' ', '/']).parse().ok()
}

/// GNU ar names a member `/NAME`, or `/NAME:OFFSET` inside another archive, which `object` cannot read.
pub(crate) fn thin_members(archive: &[u8]) -> Option<Vec<ThinMember<'_>>> {
    let (mut members, mut names, mut offset) = (Vec::new(), &[][..], THIN_MAGIC.len());
    while offset < archive.len() {
        let (header, (name, size)) = (offset, header_at(archive, offset)?);
        offset += HEADER_SIZE;
        match name {
            b"/" | b"/SYM64/" | b"//" => {
                names = archive[offset..].get(..size)?;
                offset += size.next_multiple_of(2);
            }
            [b'/', place @ ..] => {
                let mut numbers = place.splitn(2, |&byte| byte == b':');
                let name = names.get(number(numbers.next()?)?..)?;
                let name = &name[..memchr::memmem::find(name, b"/\n")?];
                members.push(ThinMember { name, nested: numbers.next().and_then(number), header });
            }
            _ => members.push(ThinMember { name: name.strip_suffix(b"/")?, nested: None, header }),
        }
    }
    Some(members)
}

/// Each symbol in a GNU archive's index, with the offset of its member's header.
pub(crate) fn index(archive: &[u8]) -> Vec<(&[u8], usize)> {
    let read = || {
        let (name, size) = header_at(archive, THIN_MAGIC.len())?;
        let width = [(&b"/"[..], 4), (b"/SYM64/", 8)].into_iter().find(|it| it.0 == name)?.1;
        let table = archive[THIN_MAGIC.len() + HEADER_SIZE..].get(..size)?;
        let mut words = table
            .chunks_exact(width)
            .map(|it| it.iter().fold(0, |word, &byte| word << 8 | usize::from(byte)));
        let count = words.next()?;
        let names =
            table.get(count.checked_add(1)?.checked_mul(width)?..)?.split(|&byte| byte == 0);
        Some(names.zip(words.take(count)).collect())
    };
    read().unwrap_or_default()
}

/// The modules of a bitcode file, or of an archive that holds nothing else.
pub fn bitcode_in(path: &Path) -> Result<Option<Vec<Bytes>>, Error> {
    if !path.is_file() {
        return Ok(None);
    }
    let members = members_of(path)?.into_iter();
    Ok(members.map(|it| formats::bitcode::is_bitcode(&it.bytes).then_some(it.bytes)).collect())
}

/// Whether a file is an archive or a shared library.
pub fn is_library(file: &[u8]) -> bool {
    file.starts_with(b"!<")
        || matches!(bundler::read_object(file), Err(bundler::Error::NotRelocatable))
}
