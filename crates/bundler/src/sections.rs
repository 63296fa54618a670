//! A host file's containers as raw bytes, linked or not, for the bundler and packager tools.

use std::borrow::Cow;

use formats::bundle::{self, Entry};
use formats::host::{self, Section};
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
    let mut entries = Vec::new();
    for section in file.sections(|name| host::bundle_id(name).is_some()) {
        if let (name, Cow::Borrowed(data)) = whole(section)? {
            entries.extend(host::bundle_id(name).map(|id| Entry { id, data }));
        }
    }
    Ok(entries)
}

/// Undoes [`embed_bundle_sections`](crate::embed_bundle_sections). An empty section remains in the
/// place of each entry.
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
    let file = host_file(file)?;
    file.sections(|name| name == offload_binary::SECTION).map(|it| Ok(whole(it)?.1)).collect()
}

/// A section's name and contents, unless it is truncated.
fn whole(section: Result<Section<'_>, formats::Error>) -> Result<(&str, Cow<'_, [u8]>), Error> {
    let Section { name, data, damage, .. } = section.map_err(Error::Bitcode)?;
    damage.map_or(Ok((name, data)), |damage| Err(Error::Damaged(damage.to_string())))
}
