//! Static libraries: the members of one, and a new one with an index.

use std::borrow::Cow;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};

/// One file in an archive.
#[derive(Debug, PartialEq, Eq)]
pub struct Member<'a> {
    /// As the archive spells it.
    pub name: PathBuf,
    /// The contents.
    pub data: Cow<'a, [u8]>,
}

/// Whether `bytes` start as an archive does, thin or not.
pub fn is_archive(bytes: &[u8]) -> bool {
    formats::archive::is_archive(bytes)
}

/// The members of the archive that was read from `path`, beside which a thin one's are found.
pub fn read<'a>(path: &Path, bytes: &'a [u8]) -> Result<Vec<Member<'a>>> {
    ensure!(is_archive(bytes), "not a valid archive");
    let mut members = Vec::new();
    for member in formats::archive::members(bytes) {
        let name = PathBuf::from(OsStr::from_bytes(member.name.unwrap_or_default()));
        if let Some(damage) = member.damage {
            bail!("{}{damage}", member.name.map_or(String::new(), |_| in_member(&name) + ": "));
        }
        let data = match member.data {
            Some(data) => data.into(),
            None => member.in_file(&files::read(&path.with_file_name(&name))?)?.1.to_vec().into(),
        };
        members.push(Member { name, data });
    }
    Ok(members)
}

/// The context of an error in a member.
pub fn in_member(name: &Path) -> String {
    format!("in member '{}'", name.display())
}

/// An archive whose index has the symbols of those members that are ELF or bitcode.
pub fn write(members: &[Member<'_>]) -> Result<Vec<u8>> {
    let mut index = Vec::new();
    for (number, Member { name, data }) in members.iter().enumerate() {
        let names = match bundler::definitions(data) {
            Err(bundler::Error::NotElf) => continue,
            names => names.with_context(|| in_member(name))?,
        };
        index.extend(names.into_iter().map(|name| (name, number)));
    }
    let members: Vec<_> =
        members.iter().map(|member| (member.name.as_os_str().as_bytes(), &*member.data)).collect();
    let mut bytes = Vec::new();
    formats::archive::write_indexed(&mut bytes, &members, &index)?;
    Ok(bytes)
}
