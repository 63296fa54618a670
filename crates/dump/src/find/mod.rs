//! Finds the device images in a file's bytes. It prints nothing.

mod containers;
mod elf;
mod sycl;

use formats::offload_binary::ImageKind;
use formats::{bundle, offload_binary};
use goblin::archive::{self, Archive};
use goblin::elf::header::ELFMAG;

use crate::error::Error;
use crate::image::Unit;

/// The file itself, or the members of an archive.
pub(crate) fn units(bytes: &[u8]) -> Vec<Unit<'_>> {
    if bytes.starts_with(archive::MAGIC) {
        members(bytes).unwrap_or_else(|error| vec![Err(error).into()])
    } else {
        vec![unit(bytes).unwrap_or_else(|| Err(Error::UnknownFormat).into())]
    }
}

/// Passes over members of unknown formats, since an archive may hold anything.
fn members(bytes: &[u8]) -> Result<Vec<Unit<'_>>, Error> {
    let archive = Archive::parse(bytes)
        .map_err(|error| Error::Damaged { format: "archive", cause: error.to_string() })?;
    let members = (0..archive.len()).filter_map(|index| archive.get_at(index));
    let units = members.filter_map(|member| {
        let unit = match slice(bytes, member.offset, member.size() as u64) {
            Ok(contents) => unit(contents)?,
            Err(error) => Err(error).into(),
        };
        Some(Unit { member: Some(member.extended_name().to_owned()), ..unit })
    });
    Ok(units.collect())
}

fn unit(bytes: &[u8]) -> Option<Unit<'_>> {
    let starts_with = |magic: &str| bytes.starts_with(magic.as_bytes());
    let found = if bytes.starts_with(ELFMAG) {
        return Some(elf::unit(bytes).unwrap_or_else(|error| Err(error).into()));
    } else if bytes.starts_with(offload_binary::MAGIC) {
        containers::offload_binaries(bytes)
    } else if starts_with(bundle::MAGIC) || starts_with(bundle::COMPRESSED_MAGIC) {
        containers::bundles(bytes)
    } else if starts_with("!<thin>\n") {
        Err(Error::Unsupported("thin archives"))
    } else if containers::kind_of(bytes) == ImageKind::Bitcode {
        Err(Error::Unsupported("bitcode files"))
    } else {
        return None;
    };
    Some(found.into())
}

fn slice(bytes: &[u8], offset: u64, size: u64) -> Result<&[u8], Error> {
    let range = offset as usize..offset.saturating_add(size) as usize;
    bytes.get(range).ok_or(Error::OutsideFile { offset, size })
}
