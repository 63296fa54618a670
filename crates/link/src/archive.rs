//! Opens a link's input files, and the members of those that are archives.

use std::fs::{File, Metadata};
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use files::Bytes;
use formats::archive;

use crate::command::os;
use crate::{Error, Origin};

const FIRST_HEADER: usize = 8;

/// A file's device and inode, which are the same under every name.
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
    /// For a member of a thin archive, the separate file that holds it.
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
    let origin =
        |name: Option<&[u8]>| Origin { path: path.into(), member: name.map(|it| os(it).into()) };
    let whole =
        || vec![Member { origin: origin(None), own_file: None, bytes: bytes.clone(), header: 0 }];
    if !archive::is_archive(bytes) {
        return Ok(whole());
    }
    let mut members = Vec::new();
    for member in archive::members(bytes) {
        let archive::Member { name, header, data, .. } = member;
        match (&member.damage, data) {
            // The linker itself rejects an archive whose first header or table is unreadable.
            (Some(_), None) if header == FIRST_HEADER && !archive::is_thin(bytes) => {
                return Ok(whole());
            }
            (Some(damage), _) => return Err(origin(name).damaged(damage)),
            (None, Some(data)) => {
                let bytes = bytes.slice_ref(data);
                members.push(Member { origin: origin(name), own_file: None, bytes, header });
            }
            // The linker reports a missing file, and only if it needs that member.
            (None, None) => members.extend(load_thin_member(path, member)),
        }
    }
    Ok(members)
}

fn load_thin_member(archive: &Path, member: archive::Member<'_>) -> Option<Member> {
    let path = archive.with_file_name(os(member.name?));
    let (file, identity) = open(&path).ok()?;
    let whole = map(&file, &path).ok()?;
    let (name, data) = member.in_file(&whole).ok()?;
    Some(Member {
        origin: Origin { path: archive.into(), member: Some(os(name).into()) },
        own_file: member.nested.is_none().then_some(identity),
        bytes: whole.slice_ref(data),
        header: member.header,
    })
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
