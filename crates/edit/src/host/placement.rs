//! Gives the pieces of one section their addresses.

use std::collections::BTreeSet;

use formats::host::SYCL_INDEX;
use formats::{bundle, fatbin, offload_binary};
use goblin::elf::SectionHeader;
use goblin::elf::section_header::SHF_ALLOC;

use super::addresses::{Host, Symbol};
use super::one_run;
use super::pieces::{Piece, Place};
use super::spare::Spare;
use crate::Rope;
use crate::elf::Rewrite;

const MAX_ALIGN: u64 = 4096;

/// A section must be in the file as a whole, so it is split in two where this much of it is free.
const LARGE_GAP: u64 = 16 << 10;

pub(super) struct Placed {
    pub(super) section: usize,
    /// In their old order, each with its new address.
    pieces: Vec<(Piece, u64)>,
    pub(super) runs: Vec<Run>,
}

/// Pieces that lie together, and so make one section.
pub(super) struct Run {
    pub(super) section: usize,
    pub(super) start: u64,
    pub(super) contents: Rope,
}

impl Placed {
    /// Adds a header to `sections` for each run but the first.
    pub(super) fn new(
        host: &Host<'_>,
        section: usize,
        mut pieces: Vec<Piece>,
        spare: &mut Spare,
        sections: &mut Vec<SectionHeader>,
    ) -> Self {
        pieces.sort_by_key(|it| (it.part.range.start, it.part.range.end));
        let together = in_one_run(host, section, &pieces, spare);
        let is_one_run = together.is_some();
        let pieces = together.unwrap_or_else(|| {
            let addresses = addresses(host, section, &pieces, spare);
            pieces.into_iter().zip(addresses).collect()
        });
        let mut present = Vec::from_iter(pieces.iter().filter(|it| it.0.contents.size() > 0));
        present.sort_by_key(|(_, address)| *address);

        let is_mapped = host.is_mapped(section);
        let whole = Run { section, start: host.range(section).start, contents: Rope::default() };
        let mut runs = Vec::from_iter((!is_mapped).then_some(whole));
        let (mut was_left, mut left_behind) = (false, BTreeSet::new());
        for &(ref piece, start) in present {
            let is_left = piece.place == Place::LeftBehind;
            let large_gap = if is_left { LARGE_GAP } else { large_gap(host, section) };
            let is_near = |run: &Run| {
                (start - run.start < run.contents.size() + large_gap || (is_one_run && !is_left))
                    && is_left == was_left
                    && (start < spare.start) == (run.start < spare.start)
            };
            match runs.last_mut() {
                Some(run) if !is_mapped || is_near(run) => {
                    run.contents.fill_to(start - run.start);
                    run.contents.append(piece.contents.clone());
                }
                Some(_) => {
                    runs.push(Run {
                        section: sections.len(),
                        start,
                        contents: piece.contents.clone(),
                    });
                    sections.push(host.section(section).clone());
                }
                None => runs.push(Run { section, start, contents: piece.contents.clone() }),
            }
            // Without the first letter of its name, it is no unit for us or for cuobjdump.
            if let Some(run) = runs.last().filter(|_| is_left) {
                sections[run.section].sh_name = host.section(section).sh_name + 1;
                left_behind.insert(runs.len() - 1);
            }
            was_left = is_left;
        }
        // llvm-objdump lists each section that starts like a container, whatever its name.
        for number in left_behind {
            let Run { section, start, contents } = &mut runs[number];
            let rest = contents.slice(1..contents.size());
            *contents = contents.slice(0..1);
            let rest = Run { section: sections.len(), start: *start + 1, contents: rest };
            sections.push(SectionHeader { sh_addralign: 1, ..sections[*section].clone() });
            runs.push(rest);
        }
        if runs.is_empty() {
            let header = &mut sections[section];
            (header.sh_addr, header.sh_size) = (0, 0);
            header.sh_flags &= !u64::from(SHF_ALLOC);
        }
        Self { section, pieces, runs }
    }

    /// Each pointer to the pieces, with its new target.
    pub(super) fn pointers(&self) -> impl Iterator<Item = (u64, u64)> {
        self.pieces.iter().flat_map(|(piece, address)| {
            piece.pointers.iter().map(move |(at, offset)| (*at, address + offset))
        })
    }

    /// A symbol of this section, once it has followed the piece that it names.
    pub(super) fn follow(&self, symbol: &Symbol) -> Symbol {
        let Some(first) = self.runs.first() else {
            return Symbol { address: 0, size: 0, ..*symbol };
        };
        // What is left behind comes before the piece that replaces it.
        let earlier = self.pieces.partition_point(|it| it.0.part.range.start <= symbol.address);
        let (piece, address) = match self.pieces[..earlier].last() {
            _ if symbol.is_section => return Symbol { address: first.start, ..*symbol },
            Some(named) if named.0.part.range.start == symbol.address => named,
            _ => return *symbol,
        };
        let run =
            self.runs.iter().find(|it| (it.start..it.start + it.contents.size()).contains(address));
        match run.filter(|_| piece.contents.size() > 0) {
            Some(run) => {
                let size = if symbol.size == 0 { 0 } else { piece.contents.size() };
                Symbol { section: run.section, address: *address, size, ..*symbol }
            }
            None => Symbol { address: first.start, size: 0, ..*symbol },
        }
    }

    /// For a section that is in no segment.
    pub(super) fn replace_section(self, host: &Host<'_>, rewrite: &mut Rewrite, step: u64) {
        for Run { section, contents, .. } in self.runs {
            // An empty entry would still count as that target's code. Without its prefix it is none.
            if contents.size() == 0
                && !host.section(section).is_alloc()
                && host.name(section).starts_with(bundle::MAGIC)
            {
                rewrite.sections[section].sh_name += bundle::MAGIC.len();
            }
            rewrite.replace(section, contents, step);
        }
    }
}

pub(super) fn has_bytes_left_behind(host: &Host<'_>) -> bool {
    let with_images = host.device_sections.iter().map(|&it| host.name(it));
    let with_images = with_images.filter(|&it| it != SYCL_INDEX);
    let renamed = BTreeSet::from_iter(with_images.filter_map(|it| it.get(1..)));
    (0..host.file.sections.len()).any(|it| renamed.contains(host.name(it)))
}

fn alignment(host: &Host<'_>, section: usize) -> u64 {
    host.section(section).sh_addralign.clamp(1, MAX_ALIGN)
}

/// Some tools need more of a section to lie together.
fn large_gap(host: &Host<'_>, section: usize) -> u64 {
    match host.name(section) {
        // LLVM's tools read these only if they lie back to back.
        offload_binary::SECTION => alignment(host, section),
        // cuobjdump reads only the first section of a name.
        fatbin::SECTION | fatbin::RELOCATABLE_SECTION => 1 << 20,
        _ => LARGE_GAP,
    }
}

/// For NVIDIA's sections, if pins would scatter the pieces and need not.
fn in_one_run(
    host: &Host<'_>,
    section: usize,
    pieces: &[Piece],
    spare: &mut Spare,
) -> Option<Vec<(Piece, u64)>> {
    let has = |place| pieces.iter().any(|it| it.place == place);
    let is_nvidias = matches!(host.name(section), fatbin::SECTION | fatbin::RELOCATABLE_SECTION);
    if !is_nvidias || !(has(Place::Suspected) || has(Place::LeftBehind)) {
        return None;
    }
    let (whole, align) = (spare.usable(host.range(section)), alignment(host, section));
    if !has(Place::LeftBehind)
        && let Some(placed) = one_run::smallest(pieces, whole, align)
    {
        return Some(placed);
    }
    (!has(Place::Used)).then(|| {
        let (placed, end) = one_run::arrange(pieces, spare.end, align);
        spare.end = end;
        placed
    })
}

/// The pieces keep their order, as far as they fit around those that are pinned.
fn addresses(host: &Host<'_>, section: usize, pieces: &[Piece], spare: &mut Spare) -> Vec<u64> {
    let align = alignment(host, section);
    let (whole, is_mapped) = (spare.usable(host.range(section)), host.is_mapped(section));
    let put = |end: &mut u64, piece: &Piece| {
        let address = if piece.contents.size() == 0 { *end } else { end.next_multiple_of(align) };
        *end = address + piece.contents.size();
        address
    };
    let pins =
        Vec::from_iter(pieces.iter().filter(|it| it.is_pinned()).map(|it| it.part.range.start));

    let mut end = whole.start;
    // The space that the first pieces free is best left outside the section.
    if let Some(first_pin) = pins.first().filter(|_| is_mapped) {
        pieces.iter().take_while(|it| !it.is_pinned()).for_each(|it| _ = put(&mut end, it));
        end = whole.start + first_pin.saturating_sub(end) / align * align;
    }
    let mut addresses = Vec::from_iter(pieces.iter().map(|piece| {
        let old = piece.part.range.start;
        if piece.is_pinned() {
            end = old + piece.contents.size();
            return Some(old);
        }
        let limit = pins.get(pins.partition_point(|&it| it <= old)).copied();
        let mut new_end = end;
        let address = put(&mut new_end, piece);
        (new_end <= limit.unwrap_or(if is_mapped { whole.end } else { u64::MAX })).then(|| {
            end = new_end;
            address
        })
    }));
    if pins.is_empty() && addresses.contains(&None) {
        addresses.fill(None);
    }
    let after = if is_mapped { &mut spare.end } else { &mut end };
    addresses
        .into_iter()
        .zip(pieces)
        .map(|(address, piece)| address.unwrap_or_else(|| put(after, piece)))
        .collect()
}
