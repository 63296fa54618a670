//! Arranges a linked file's section headers as other tools expect them.

use anyhow::{Result, ensure};
use goblin::elf::section_header::*;
use goblin::elf64::sym::SIZEOF_SYM;

use crate::elf::{Rewrite, extent};

/// Where a symbol has the index of its section.
const INDEX: usize = 6;

/// GNU strip counts an empty section to any segment at its offset, and then damages that segment.
pub(super) fn park_empty_sections(rewrite: &mut Rewrite) {
    let Some(names) = rewrite.sections.get(usize::from(rewrite.header.e_shstrndx)) else { return };
    let in_no_segment = names.sh_offset + 1;
    let empty = rewrite.sections[1..].iter_mut().filter(|it| it.sh_size == 0 && !it.is_alloc());
    empty.for_each(|it| it.sh_offset = in_no_segment);
}

/// patchelf counts on the order of the addresses, and otherwise overwrites what follows the program headers.
pub(super) fn sort_sections(rewrite: &mut Rewrite) -> Result<()> {
    let sections = &rewrite.sections;
    let mut order = Vec::from_iter(0..sections.len());
    order[1..]
        .sort_by_key(|&it| if sections[it].is_alloc() { sections[it].sh_addr } else { u64::MAX });
    if order.is_sorted() {
        return Ok(());
    }
    ensure!(order.len() < SHN_LORESERVE as usize, "it has too many sections");
    let mut places = vec![0; order.len()];
    order.iter().enumerate().for_each(|(new, &old)| places[old] = new as u32);
    let renumbered = |index: u32| places.get(index as usize).copied().unwrap_or(index);

    let mut patches = Vec::new();
    for table in sections.iter().filter(|it| matches!(it.sh_type, SHT_SYMTAB | SHT_DYNSYM)) {
        let mut symbols = rewrite.contents.slice(extent(table)).parts().concat();
        for symbol in symbols.as_chunks_mut::<SIZEOF_SYM>().0 {
            let index = renumbered(u16::from_le_bytes([symbol[INDEX], symbol[INDEX + 1]]).into());
            symbol[INDEX..][..2].copy_from_slice(&(index as u16).to_le_bytes());
        }
        patches.push((table.sh_offset, symbols.into()));
    }
    let sorted = order.iter().map(|&old| {
        let section = sections[old].clone();
        let names_a_section = matches!(section.sh_type, SHT_REL | SHT_RELA)
            || section.sh_flags & u64::from(SHF_INFO_LINK) != 0;
        let sh_info = if names_a_section { renumbered(section.sh_info) } else { section.sh_info };
        SectionHeader { sh_link: renumbered(section.sh_link), sh_info, ..section }
    });
    rewrite.sections = sorted.collect();
    rewrite.header.e_shstrndx = renumbered(rewrite.header.e_shstrndx.into()) as u16;
    rewrite.contents = rewrite.contents.patch(patches)?;
    Ok(())
}
