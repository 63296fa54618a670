//! Writes an ELF file's headers again after parts of it have changed their sizes.

use std::ops::Range;

use anyhow::{Context, Result, ensure};
use files::Bytes;
use formats::elf::{File, damaged};
use formats::slice;
use goblin::container::Ctx;
use goblin::elf::section_header::SHN_LORESERVE;
use goblin::elf::{Header, ProgramHeader, SectionHeader};
use goblin::elf64::{
    header::SIZEOF_EHDR, program_header::SIZEOF_PHDR, section_header::SIZEOF_SHDR,
};
use scroll::Pwrite;

use crate::Rope;

/// A 64-bit little-endian file. All offsets refer to `contents` until [`Self::finish`].
pub(crate) struct Rewrite {
    pub(crate) header: Header,
    pub(crate) sections: Vec<SectionHeader>,
    pub(crate) segments: Vec<ProgramHeader>,
    pub(crate) contents: Rope,
    /// Ranges that get contents of another size.
    pub(crate) resized: Vec<(Range<u64>, Rope)>,
    /// The names of the added sections, until [`Self::store_names`].
    new_names: Vec<u8>,
    context: Ctx,
    /// How many section headers fit where they are. They are cut off if they end the file.
    room: usize,
    count: usize,
}

pub(crate) fn is_supported(file: &File<'_>) -> bool {
    file.context.is_big() && file.context.is_little_endian()
}

pub(crate) fn segments(bytes: &[u8], file: &File<'_>) -> Result<Vec<ProgramHeader>> {
    let Header { e_phoff, e_phnum, e_phentsize, .. } = file.header;
    if e_phnum == 0 {
        return Ok(Vec::new());
    }
    ensure!(
        usize::from(e_phentsize) == SIZEOF_PHDR,
        damaged("its program headers have an odd size")
    );
    let table = slice(bytes, e_phoff, u64::from(e_phnum) * SIZEOF_PHDR as u64)?;
    let segments = ProgramHeader::parse(table, 0, e_phnum.into(), file.context).map_err(damaged)?;
    for segment in segments.iter().filter(|it| it.p_filesz > 0) {
        slice(bytes, segment.p_offset, segment.p_filesz)?;
    }
    Ok(segments)
}

/// The bytes that a section takes in the file. Its reader has checked them.
pub(crate) fn extent(section: &SectionHeader) -> Range<u64> {
    section.sh_offset..section.sh_offset + section.file_range().map_or(0, |_| section.sh_size)
}

pub(crate) fn overlap(one: &Range<u64>, other: &Range<u64>) -> bool {
    one.start.max(other.start) < one.end.min(other.end)
}

impl Rewrite {
    pub(crate) fn new(bytes: &Bytes, file: &File<'_>) -> Result<Self> {
        let (header, count) = (file.header, file.sections.len());
        ensure!(
            usize::from(header.e_shentsize) == SIZEOF_SHDR,
            damaged("its section headers have an odd size")
        );
        let (segments, start) = (segments(bytes, file)?, header.e_shoff as usize);
        let ends = file.sections.iter().map(|it| Some(it.file_range()?.end));
        let ends = ends.flatten().chain(segments.iter().map(|it| it.file_range().end));
        let is_last = ends.chain([header.e_phoff as usize, SIZEOF_EHDR]).all(|end| end <= start)
            && bytes
                .get(start + count * SIZEOF_SHDR..)
                .is_some_and(|it| it.iter().all(|&it| it == 0));
        let (contents, room) =
            if is_last { (bytes.slice(..start), 0) } else { (bytes.clone(), count) };
        let (sections, context) = (file.sections.clone(), file.context);
        Ok(Self {
            header,
            sections,
            segments,
            contents: contents.into(),
            resized: Vec::new(),
            new_names: Vec::new(),
            context,
            room,
            count,
        })
    }

    /// Gives new contents to a section that is in no segment. What follows moves by a multiple of `step`.
    pub(crate) fn replace(&mut self, index: usize, mut contents: Rope, step: u64) {
        let old = extent(&self.sections[index]);
        self.sections[index].sh_size = contents.size();
        let remainder = (old.end - old.start).wrapping_sub(contents.size()) % step;
        contents.fill_to(contents.size() + remainder);
        self.resized.push((old, contents));
    }

    /// Returns its index.
    pub(crate) fn add_section(&mut self, name: &str, header: SectionHeader) -> Result<usize> {
        let names = self.sections.get(usize::from(self.header.e_shstrndx));
        let old_names = names.context("it has too many sections")?.sh_size as usize;
        self.sections.push(SectionHeader { sh_name: old_names + self.new_names.len(), ..header });
        self.new_names.extend(name.bytes().chain([0]));
        Ok(self.sections.len() - 1)
    }

    /// Call it once, after the last section is added. The names go after any new segment, since
    /// patchelf 0.14 fails if the dynamic strings end the file.
    pub(crate) fn store_names(&mut self) {
        let index = usize::from(self.header.e_shstrndx);
        let Some(table) = self.sections.get_mut(index) else { return };
        let mut names = self.contents.slice(extent(table));
        names.push(std::mem::take(&mut self.new_names));
        if self.segments.iter().any(|it| it.p_offset > table.sh_offset && it.p_filesz > 0) {
            (table.sh_offset, table.sh_size) = (self.contents.size(), names.size());
            self.contents.append(names);
        } else if names.size() != table.sh_size {
            self.replace(index, names, 8);
        }
    }

    pub(crate) fn finish(mut self) -> Result<Rope> {
        let (mut contents, moves) = self.contents.splice(self.resized)?;
        let mut sections = vec![0; self.sections.len() * SIZEOF_SHDR];
        for (section, out) in self.sections.iter().zip(sections.chunks_mut(SIZEOF_SHDR)) {
            let sh_offset = moves.follow(section.sh_offset);
            out.pwrite_with(SectionHeader { sh_offset, ..section.clone() }, 0, self.context)?;
        }
        let mut segments = vec![0; self.segments.len() * SIZEOF_PHDR];
        for (segment, out) in self.segments.iter().zip(segments.chunks_mut(SIZEOF_PHDR)) {
            let p_offset = moves.follow(segment.p_offset);
            out.pwrite_with(ProgramHeader { p_offset, ..segment.clone() }, 0, self.context)?;
        }

        let header = &mut self.header;
        (header.e_phoff, header.e_phnum) =
            (moves.follow(header.e_phoff), self.segments.len().try_into()?);
        if self.sections.len() != self.count {
            let count = self.sections.len().max(self.count);
            ensure!(count < SHN_LORESERVE as usize, "it has too many sections");
            header.e_shnum = self.sections.len() as u16;
        }
        let mut patches =
            Vec::from_iter((!segments.is_empty()).then(|| (header.e_phoff, segments.into())));
        if self.sections.len() <= self.room {
            header.e_shoff = moves.follow(header.e_shoff);
            patches.push((header.e_shoff, sections.into()));
        } else {
            contents.align(8);
            header.e_shoff = contents.size();
            contents.push(sections);
        }
        let mut start = vec![0; SIZEOF_EHDR];
        start.pwrite_with(*header, 0, scroll::LE)?;
        patches.push((0, start.into()));
        contents.patch(patches)
    }
}
