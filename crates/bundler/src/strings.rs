//! Finds the strings in an ELF file's data, through relocations where there are any. Unlike local
//! symbols, they survive `strip`.

use std::collections::HashSet;

use object::SectionFlags::Elf;
use object::elf::SHF_ALLOC;
use object::{
    Architecture, File, Object, ObjectKind, ObjectSection, ObjectSymbol, Relocation,
    RelocationKind, RelocationTarget, SectionKind,
};

/// The last string that is referred to before each call of `function`, with no other call between.
///
/// Code that loads the function's address may keep it for a series of calls, which then have no
/// relocations. Such a series lasts until the code names another function.
pub(crate) fn passed_to<'a>(elf: &File<'a>, function: &str) -> Vec<&'a [u8]> {
    if elf.symbol_by_name(function).is_none() {
        return Vec::new();
    }
    let mut strings = Vec::new();
    for section in elf.sections().filter(|section| section.kind() == SectionKind::Text) {
        let (mut recent, mut is_in_series) = (Vec::new(), false);
        for (_, relocation) in section.relocations() {
            let is_call = relocation.kind() == RelocationKind::PltRelative;
            let callee = import_at(elf, &relocation).unwrap_or_default();
            if !is_call && callee != function && (!is_in_series || callee.is_empty()) {
                if let Some((SectionKind::ReadOnlyString, bytes)) = referred_to(elf, &relocation) {
                    recent.extend(bytes.split(|&byte| byte == 0).next());
                }
                continue;
            }
            let last = recent.last().copied();
            if is_in_series {
                // Variables and textures are registered with their names too.
                let takes_a_name = callee.contains("Register") && !callee.contains("FatBinary");
                strings.extend(recent.iter().filter(|&&it| !takes_a_name || Some(it) != last));
            }
            strings.extend(last.filter(|_| callee == function));
            recent.clear();
            is_in_series = callee == function && !is_call;
        }
    }
    strings
}

fn import_at<'a>(elf: &File<'a>, relocation: &Relocation) -> Option<&'a str> {
    let RelocationTarget::Symbol(symbol) = relocation.target() else { return None };
    elf.symbol_by_index(symbol).ok().filter(|it| it.is_undefined())?.name().ok()
}

/// The kind of section that an object's relocation points into, and its bytes from there on.
pub(crate) fn referred_to<'a>(
    elf: &File<'a>,
    relocation: &Relocation,
) -> Option<(SectionKind, &'a [u8])> {
    let RelocationTarget::Symbol(symbol) = relocation.target() else { return None };
    let symbol = elf.symbol_by_index(symbol).ok()?;
    let section = elf.section_by_index(symbol.section_index()?).ok()?;
    // On x86-64, a relative address counts from the end of its four bytes.
    let is_relative =
        elf.architecture() == Architecture::X86_64 && relocation.kind() == RelocationKind::Relative;
    let addend = relocation.addend().checked_add(if is_relative { 4 } else { 0 })?;
    let start = usize::try_from(symbol.address().checked_add_signed(addend)?).ok()?;
    Some((section.kind(), section.data().ok()?.get(start..)?))
}

/// A linked file's bytes from `address` to the end of that section.
pub(crate) fn at_address<'a>(elf: &File<'a>, address: u64) -> Option<&'a [u8]> {
    let is_loaded = |flags| matches!(flags, Elf { sh_flags, .. } if sh_flags.contains(SHF_ALLOC));
    let is_linked = elf.kind() != ObjectKind::Relocatable;
    elf.sections().filter(|it| is_linked && is_loaded(it.flags())).find_map(|section| {
        let start = address.checked_sub(section.address())? as usize;
        section.data().ok()?.get(start..).filter(|rest| !rest.is_empty())
    })
}

/// The NUL-separated strings in the file's read-only data, which excludes its device code.
pub(crate) fn constants<'a>(elf: &File<'a>) -> HashSet<&'a [u8]> {
    let sections = elf.sections().filter(|it| it.name().is_ok_and(|name| name.contains("rodata")));
    sections.flat_map(|it| it.data()).flat_map(|data| data.split(|&byte| byte == 0)).collect()
}
