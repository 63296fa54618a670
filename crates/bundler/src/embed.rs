//! Puts device code into a host object, in the sections that clang would have used.

use formats::bundle::{self, Entry};
use formats::{fatbin, host, offload_binary};
use object::elf::{SHF_EXCLUDE, SHT_PROGBITS, SectionFlags, SectionType};

use crate::Error;
use crate::editor::Editor;

/// The fat binary that the host compilation is given (`-fcuda-include-gpubinary`), so that it need
/// not wait for the device compilations. [`replace_hip_fatbin`] replaces it.
pub const HIP_FATBIN_PLACEHOLDER: &[u8] = b"offload-cc: the HIP fat binary goes here";

/// Adds a `.llvm.offloading` section that holds `binaries`, after any that the object has.
pub fn embed_offload_binaries(host: &[u8], binaries: &[u8]) -> Result<Vec<u8>, Error> {
    use offload_binary::{ALIGN, SECTION, SECTION_TYPE};

    let mut editor = Editor::new(host)?;
    editor.add(SECTION, SectionType(SECTION_TYPE), SHF_EXCLUDE, ALIGN as u64, binaries)?;
    editor.finish()
}

/// Adds a section for each entry. A host entry's data is not used: its section is one zero byte,
/// which stands for the object itself.
///
/// `target_symbols` go into `.tgtsym`, from which DPC++ learns what an archive member defines.
pub fn embed_bundle_sections(
    host: &[u8],
    entries: &[Entry<'_>],
    target_symbols: &[String],
) -> Result<Vec<u8>, Error> {
    let mut editor = Editor::new(host)?;
    for entry in entries {
        let data = if entry.id.starts_with("host-") { &[0] } else { entry.data };
        editor.add(&[bundle::MAGIC, entry.id].concat(), SHT_PROGBITS, SHF_EXCLUDE, 1, data)?;
    }
    if !target_symbols.is_empty() {
        let names = target_symbols.join("\0") + "\0";
        editor.add(".tgtsym", SHT_PROGBITS, SectionFlags(0), 1, names.as_bytes())?;
    }
    editor.finish()
}

/// Puts `fatbin` in the place of [`HIP_FATBIN_PLACEHOLDER`].
///
/// Clang embeds nothing in a unit without kernels or device variables. Such an object comes back
/// unchanged.
pub fn replace_hip_fatbin(host: &[u8], fatbin: &[u8]) -> Result<Vec<u8>, Error> {
    replace_placeholder(host, &[bundle::HIP_SECTION], host::HIP_WRAPPERS, fatbin)
}

/// Like [`replace_hip_fatbin`], for a CUDA object that was compiled with the same placeholder.
pub fn replace_cuda_fatbin(host: &[u8], fatbin: &[u8]) -> Result<Vec<u8>, Error> {
    let names = [fatbin::SECTION, fatbin::RELOCATABLE_SECTION];
    replace_placeholder(host, &names, host::CUDA_WRAPPERS, fatbin)
}

fn replace_placeholder(
    host: &[u8],
    names: &[&str],
    wrappers: &str,
    fatbin: &[u8],
) -> Result<Vec<u8>, Error> {
    let mut editor = Editor::new(host)?;
    let sections: Vec<_> = names.iter().flat_map(|name| editor.find(name)).collect();
    let section = match sections[..] {
        [section] => section,
        [] if editor.find(wrappers).is_empty() => return Ok(host.to_vec()),
        _ => return Err(Error::NoPlaceholder),
    };
    let (offset, contents) = editor.contents(section)?;
    if contents.strip_suffix(b"\0").unwrap_or(contents) != HIP_FATBIN_PLACEHOLDER {
        return Err(Error::NotPlaceholder { offset, size: contents.len() as u64 });
    }
    editor.replace(section, fatbin)?;
    editor.finish()
}
