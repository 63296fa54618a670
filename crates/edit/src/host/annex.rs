//! The new sections at the end of a linked file, for records that no longer fit where they were.
//!
//! The loader must relocate the pointers in them, so its table of relocations grows and moves there too.

use std::ops::Range;

use anyhow::{Context, Result};
use goblin::elf::SectionHeader;
use goblin::elf::dynamic::{DT_RELA, DT_RELASZ};
use goblin::elf::header::ET_EXEC;
use goblin::elf::section_header::{SHF_ALLOC, SHF_WRITE, SHT_PROGBITS, SHT_RELA};

use super::addresses::Host;
use super::placement::Run;
use super::pointers;
use super::spare::Spare;
use crate::Rope;
use crate::elf::{Rewrite, extent};

/// The annex's section for records, and for what SYCL's lead to.
pub(super) const RECORDS: &str = ".offload_records";

const ALIGN: u64 = 16;

/// It only hands out addresses. They are filled like any others, through an edit's outcome.
#[derive(Default)]
pub(super) struct Annex {
    /// Each with its name, in the order of their addresses.
    sections: Vec<(String, Range<u64>)>,
    end: u64,
    /// The old sections whose names pass to new ones.
    pub(super) replaced: Vec<usize>,
}

/// What goes into the annex, by address.
#[derive(Default)]
pub(super) struct Contents {
    pub(super) values: Vec<(u64, Rope)>,
    pub(super) pointers: Vec<(u64, u64)>,
}

impl Annex {
    pub(super) fn at(start: u64) -> Self {
        Self { end: start, ..Self::default() }
    }

    pub(super) fn allocate(&mut self, name: &str, size: u64) -> u64 {
        let start = self.end.next_multiple_of(ALIGN);
        self.end = start + size;
        match self.sections.last_mut().filter(|it| it.0 == name) {
            Some((_, range)) => range.end = self.end,
            None => self.sections.push((name.into(), start..self.end)),
        }
        start
    }

    pub(super) fn end(&self) -> u64 {
        self.end
    }

    pub(super) fn contains(&self, address: u64) -> bool {
        self.sections.first().is_some_and(|(_, first)| (first.start..self.end).contains(&address))
    }

    /// Adds its sections' headers, and returns what the new segment must hold.
    pub(super) fn build(
        self,
        host: &Host<'_>,
        rewrite: &mut Rewrite,
        Contents { values, pointers }: Contents,
        spare: &mut Spare,
    ) -> Result<Vec<Run>> {
        if self.sections.is_empty() {
            return Ok(Vec::new());
        }
        // Without its dot, the name means nothing to any tool.
        self.replaced.iter().for_each(|&it| rewrite.sections[it].sh_name += 1);
        let words = pointers.iter().map(|(at, it)| (*at, it.to_le_bytes().to_vec().into()));
        let mut all = Rope::default();
        all.fill_to(self.end - spare.start);
        // A list that was copied still has the other build's pointers in it.
        for patches in [values, words.collect()] {
            all =
                all.patch(patches.into_iter().map(|(at, it)| (at - spare.start, it)).collect())?;
        }

        let header = SectionHeader {
            sh_type: SHT_PROGBITS,
            sh_flags: (SHF_ALLOC | SHF_WRITE).into(),
            sh_addralign: ALIGN,
            ..SectionHeader::default()
        };
        let mut runs = Vec::new();
        for (name, Range { start, end }) in self.sections {
            let contents = all.slice(start - spare.start..end - spare.start);
            runs.push(Run {
                section: rewrite.add_section(&name, header.clone())?,
                start,
                contents,
            });
        }
        if host.file.header.e_type != ET_EXEC {
            runs.push(more_relocations(host, rewrite, &pointers, spare)?);
        }
        Ok(runs)
    }
}

fn more_relocations(
    host: &Host<'_>,
    rewrite: &mut Rewrite,
    pointers: &[(u64, u64)],
    spare: &mut Spare,
) -> Result<Run> {
    let entry = |tag| host.dynamic_entries().find(|it| it.tag == tag);
    let found = entry(DT_RELA).zip(entry(DT_RELASZ)).and_then(|(start, size)| {
        let index = host.section_at(start.value)?;
        let SectionHeader { sh_type, sh_addr, sh_size, .. } = *host.section(index);
        ((sh_type, sh_addr, sh_size) == (SHT_RELA, start.value, size.value))
            .then_some((index, [start.offset, size.offset]))
    });
    let (section, offsets) =
        found.context("cannot add to a file whose dynamic relocations are not one section")?;

    let mut contents = rewrite.contents.slice(extent(host.section(section)));
    contents.push(Vec::from_iter(
        pointers.iter().flat_map(|&(at, target)| pointers::relocation(host, at, target)),
    ));
    let start = spare.end.next_multiple_of(ALIGN);
    spare.end = start + contents.size();
    let numbers = [start, contents.size()].map(|it| Rope::from(it.to_le_bytes().to_vec()));
    rewrite.contents = rewrite.contents.patch(offsets.into_iter().zip(numbers).collect())?;
    Ok(Run { section, start, contents })
}
