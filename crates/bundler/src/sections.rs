//! The containers in a host file as they are, whatever is in them and whether it is linked or not.

use std::borrow::Cow;

use formats::bundle::{self, Entry};
use formats::host::{HostFile, Role, Section};
use formats::offload_binary;

use crate::Error;
use crate::editor::Editor;
use crate::parse::host_file;

/// The bundle entries that an ELF file has a section for.
pub fn bundle_sections(elf: &[u8]) -> Result<Vec<Entry<'_>>, Error> {
    let file = host_file(elf)?;
    let mut names = file.headers.as_ref().ok_or(Error::NotElf)?.iter().map(|header| header.name);
    if names.any(|it| it.starts_with(bundle::MAGIC.as_bytes()) && str::from_utf8(it).is_err()) {
        return Err(Error::Damaged("the ID of a bundle entry is not UTF-8".into()));
    }
    let sections = whole_sections(&file, |role| matches!(role, Role::BundleEntry(_)))?;
    let entries = sections.into_iter().filter_map(|section| match (section.role, section.data) {
        (Role::BundleEntry(id), Cow::Borrowed(data)) => Some(Entry { id, data }),
        _ => None,
    });
    Ok(entries.collect())
}

/// The object that [`embed_bundle_sections`](crate::embed_bundle_sections) was given, but for an
/// empty section in the place of each entry.
pub fn without_bundle_sections(object: &[u8]) -> Result<Vec<u8>, Error> {
    let mut editor = Editor::new(object)?;
    editor.discard_unloaded(|name| name.starts_with(bundle::MAGIC))?;
    editor.finish()
}

/// The runs of offload binaries in an ELF file, in bitcode or in a bare file of them. Anything
/// else is [`Error::NotElf`].
pub fn offload_binaries(file: &[u8]) -> Result<Vec<Cow<'_, [u8]>>, Error> {
    if file.starts_with(offload_binary::MAGIC) {
        return Ok(vec![file.into()]);
    }
    let sections = whole_sections(&host_file(file)?, |role| role == Role::OffloadBinaries)?;
    Ok(sections.into_iter().map(|section| section.data).collect())
}

/// The sections whose role `is_wanted`. A truncated one is an error.
fn whole_sections<'a>(
    file: &HostFile<'a>,
    is_wanted: impl Fn(Role<'_>) -> bool + Copy,
) -> Result<Vec<Section<'a>>, Error> {
    let whole = |section: Result<Section<'a>, _>| match section.map_err(Error::Bitcode)? {
        Section { damage: Some(damage), .. } => Err(Error::Damaged(damage.to_string())),
        section => Ok(section),
    };
    file.sections(is_wanted).map(whole).collect()
}
