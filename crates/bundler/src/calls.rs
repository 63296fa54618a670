//! The names that an ELF object's code passes to a runtime, read from its relocations. These stay
//! when the object is stripped of its local symbols.

use std::collections::HashSet;

use object::{
    Architecture, File, Object, ObjectSection, ObjectSymbol, Relocation, RelocationKind,
    RelocationTarget, SectionKind,
};

/// The last string that is referred to before each call of `function`, with no other call between.
///
/// Code that loads the function's address may keep it for a series of calls, which then have no
/// relocations. Such a series lasts until the code names another function.
pub(crate) fn strings_passed_to<'a>(elf: &File<'a>, function: &str) -> Vec<&'a [u8]> {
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
                recent.extend(string_at(elf, &relocation));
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

fn string_at<'a>(elf: &File<'a>, relocation: &Relocation) -> Option<&'a [u8]> {
    let RelocationTarget::Symbol(symbol) = relocation.target() else { return None };
    let symbol = elf.symbol_by_index(symbol).ok()?;
    let section = elf.section_by_index(symbol.section_index()?).ok()?;
    // On x86-64, a relative address counts from the end of its four bytes.
    let is_relative =
        elf.architecture() == Architecture::X86_64 && relocation.kind() == RelocationKind::Relative;
    let addend = relocation.addend().checked_add(if is_relative { 4 } else { 0 })?;
    let start = usize::try_from(symbol.address().checked_add_signed(addend)?).ok()?;
    let strings = section.data().ok().filter(|_| section.kind() == SectionKind::ReadOnlyString)?;
    strings.get(start..)?.split(|&byte| byte == 0).next()
}

/// Each run of bytes between zeros in the file's constant data, but for its device code.
pub(crate) fn constant_strings<'a>(elf: &File<'a>) -> HashSet<&'a [u8]> {
    let sections = elf.sections().filter(|it| it.name().is_ok_and(|name| name.contains("rodata")));
    sections
        .filter_map(|it| it.data().ok())
        .flat_map(|data| data.split(|&byte| byte == 0))
        .collect()
}
