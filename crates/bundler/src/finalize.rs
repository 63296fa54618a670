//! Prepares an object for later links, once its device code has been linked.

use object::elf::ELFMAG;

use crate::editor::Editor;
use crate::kernels::{FATBIN_SYMBOL, HANDLE_SYMBOL};
use crate::read::{is_for_device_link, read_object};
use crate::{Error, entries};

/// Removes the device code that is still to be linked. A bare bundle is reduced to its host entry.
///
/// Bitcode cannot be edited, so it is an error if it embeds device code.
pub fn without_device_code(host: &[u8]) -> Result<Vec<u8>, Error> {
    // An ELF file's device code is not read: a partial link may have merged it inseparably.
    let entry = if host.starts_with(&ELFMAG) { None } else { read_object(host)?.host };
    let host = entry.as_deref().unwrap_or(host);
    if formats::bitcode::is_bitcode(host) {
        let is_plain = read_object(host)?.device_code.is_empty();
        return if is_plain { Ok(host.to_vec()) } else { Err(Error::EmbeddedInBitcode) };
    }
    let mut editor = Editor::new(host)?;
    editor.discard_unloaded(|name| is_for_device_link(name) || name == ".tgtsym")?;
    editor.finish()
}

/// Finishes the partial link of host objects with their registration objects: it removes the
/// unlinked device code, and keeps the entry tables apart from those of all other objects.
///
/// `tag` is made of letters, digits and `_`, and differs between the partial links of a program.
pub fn finalize(relocatable: &[u8], tag: &str) -> Result<Vec<u8>, Error> {
    // Linkers define bounds only for sections that are named like C identifiers.
    if !tag.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_') {
        return Err(Error::Write(format!("the tag '{tag}' is not part of a C identifier")));
    }
    let is_table = |name: &str| entries::SECTIONS.contains(&name);
    let stripped = without_device_code(relocatable)?;
    let mut editor = Editor::new(&stripped)?;
    editor.tag_sections(tag, |name| is_table(name.strip_prefix(".rela").unwrap_or(name)))?;
    editor.tag_symbols(tag, |symbol, is_defined| {
        let bounded = symbol.strip_prefix("__start_").or(symbol.strip_prefix("__stop_"));
        // Units without an ID all use the same two names.
        bounded.is_some_and(is_table)
            || is_defined && [FATBIN_SYMBOL, HANDLE_SYMBOL].contains(&symbol)
    })?;
    editor.finish()
}
