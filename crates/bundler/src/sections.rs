//! The containers in a host file as they are, whatever is in them and whether it is linked or not.

use std::borrow::Cow;

use formats::bundle::{self, Entry};
use formats::{bitcode, offload_binary};
use object::elf::ELFMAG;
use object::{Object, ObjectSection};

use crate::editor::Editor;
use crate::error::{Error, damaged};

/// The bundle entries that an ELF file has a section for.
pub fn bundle_sections(elf: &[u8]) -> Result<Vec<Entry<'_>>, Error> {
    let sections = sections_after(bundle::MAGIC, elf)?;
    Ok(sections.into_iter().map(|(id, data)| Entry { id, data }).collect())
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
        Ok(vec![file.into()])
    } else if bitcode::is_bitcode(file) {
        let embedded = bitcode::embedded_objects(file).map_err(Error::Bitcode)?;
        Ok(embedded.into_iter().map(Cow::from).collect())
    } else {
        let sections = sections_after(offload_binary::SECTION, file)?.into_iter();
        Ok(sections.filter(|(rest, _)| rest.is_empty()).map(|(_, data)| data.into()).collect())
    }
}

/// The sections whose names start with `prefix`: the rest of each name, and the contents.
fn sections_after<'a>(prefix: &str, elf: &'a [u8]) -> Result<Vec<(&'a str, &'a [u8])>, Error> {
    if !elf.starts_with(&ELFMAG) {
        return Err(Error::NotElf);
    }
    let mut found = Vec::new();
    for section in object::File::parse(elf).map_err(damaged)?.sections() {
        if section.name_bytes().map_err(damaged)?.starts_with(prefix.as_bytes()) {
            let name = section.name().map_err(damaged)?;
            found.push((&name[prefix.len()..], section.data().map_err(damaged)?));
        }
    }
    Ok(found)
}
