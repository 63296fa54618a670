//! Finds the containers to which a linked file stores an offset, as `.long symbol - .` makes one.
//!
//! The linker leaves no trace of such a word, so each word is tried against each place that it could
//! count from. Only a container's start is a match, since an edit changes what lies inside anyway.

use std::ops::Range;

use formats::host::SYCL_INDEX;
use goblin::elf::header::ET_EXEC;
use goblin::elf::section_header::SHT_PROGBITS;
use rayon::prelude::*;

use super::addresses::Host;
use super::annex::RECORDS;
use super::pointers::{Pointers, Storage, WORD};

/// These are full of small numbers, none of which is an offset to device code.
const OF_KNOWN_FORMAT: [&str; 5] =
    [SYCL_INDEX, ".eh_frame", ".eh_frame_hdr", ".gcc_except_table", RECORDS];

/// So far into an object, a word may be unaligned, as in a packed structure.
const PACKED: usize = 256;

/// A larger section would have a match for too many containers by chance. It is searched only where a
/// compiler puts offsets: in tables, in packed structures and in the aligned words of data.
const SEARCHED_WHOLE: u64 = 16 << 20;

/// Those of `starts` that an offset leads to. `used` are the addresses that code or a pointer takes.
pub(super) fn reached(
    host: &Host<'_>,
    pointers: &Pointers,
    used: impl Iterator<Item = u64>,
    starts: &[u64],
) -> Vec<u64> {
    let sections = (0..host.file.sections.len()).map(|it| host.range(it).start);
    let symbols = host.symbols.values().flatten().map(|it| it.address);
    let mut objects = Vec::from_iter(used.chain(sections).chain(symbols).chain([u64::MAX]));
    objects.par_sort_unstable();
    objects.dedup();
    let (span, table) = (host.span(), host.offset_table());
    let search = Search { host, span, starts: Starts::new(starts), table };
    let found = objects.par_windows(2).flat_map_iter(|it| search.in_object(it[0]..it[1]));
    // A word that only looks like a pointer may be an offset all the same.
    let is_in_pointer = |&(at, start): &(u64, u64)| {
        let mut around = pointers.within(at.saturating_sub(WORD - 1)..at + 1).iter();
        around.any(|it| it.target == start || !matches!(it.storage, Storage::Plain))
    };
    found.filter(|it| !is_in_pointer(it)).map(|(_, start)| start).collect()
}

struct Search<'a> {
    host: &'a Host<'a>,
    span: Range<u64>,
    starts: Starts,
    table: Option<u64>,
}

impl Search<'_> {
    /// The address of each offset, with the start that it leads to.
    fn in_object(&self, Range { start, end }: Range<u64>) -> Vec<(u64, u64)> {
        let host = self.host;
        let holds_data = |&it: &usize| {
            host.is_mapped(it)
                && host.section(it).sh_type == SHT_PROGBITS
                && !host.holds_images(it)
                && !OF_KNOWN_FORMAT.contains(&host.name(it))
        };
        let Some(section) = host.section_at(start).filter(holds_data) else { return Vec::new() };
        let rest = host.contents(&(start..host.range(section).end));
        // An offset of 64 bits starts with one of 32.
        let word = |place: usize| {
            let offset = i32::from_le_bytes(*rest.get(place..)?.first_chunk()?);
            Some((start + place as u64, i64::from(offset)))
        };
        let relative = |(at, offset)| [at, start].map(|base: u64| base.wrapping_add_signed(offset));

        let size = (end - start).min(rest.len() as u64) as usize;
        let (unaligned, aligned) = match host.section(section) {
            whole if whole.sh_size <= SEARCHED_WHOLE => (size, 0),
            code if code.is_executable() => (0, 0),
            _ => (size.min(PACKED), size),
        };
        let places = (0..unaligned).chain((unaligned..aligned).step_by(4));
        // Code may take an address in the middle of a table.
        let table = (0..size + PACKED)
            .step_by(4)
            .map_while(word)
            .take_while(|&it| it.1 != 0 && relative(it).iter().any(|it| self.span.contains(it)));
        let is_fixed = host.file.header.e_type == ET_EXEC;
        let mut found = Vec::new();
        places.filter_map(word).chain(table).for_each(|(at, offset)| {
            let mut note = |start: Option<u64>| found.extend(start.map(|it| (at, it)));
            relative((at, offset)).into_iter().for_each(|it| note(self.starts.at(it)));
            note(self.starts.at(offset as u64).filter(|_| is_fixed));
            note(self.counted_from_table(at, offset));
        });
        found
    }

    /// An offset from the global offset table always has 64 bits.
    fn counted_from_table(&self, at: u64, low_half: i64) -> Option<u64> {
        let table = self.table?;
        let start = self.starts.at(table.wrapping_add_signed(low_half))?;
        (self.host.number(at, WORD)? == start.wrapping_sub(table)).then_some(start)
    }
}

/// Looks a start up by the low half of its address.
struct Starts {
    /// In the order of that half.
    all: Vec<u64>,
    /// By the lowest bits, which rule nearly every word out at once.
    may_be: Vec<bool>,
}

impl Starts {
    const FILTER: usize = 1 << 18;

    fn new(all: &[u64]) -> Self {
        let (mut all, mut may_be) = (all.to_vec(), vec![false; Self::FILTER]);
        all.sort_by_key(|&it| it as u32);
        all.iter().for_each(|&it| may_be[it as usize % Self::FILTER] = true);
        Self { all, may_be }
    }

    #[inline]
    fn at(&self, address: u64) -> Option<u64> {
        let all = self.may_be[address as usize % Self::FILTER].then_some(&self.all)?;
        all.binary_search_by_key(&(address as u32), |&it| it as u32).ok().map(|it| all[it])
    }
}
