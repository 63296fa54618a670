//! Reads containers of any format that lie back to back. It reads their tables, and no image.

use std::sync::LazyLock;

use aho_corasick::{AhoCorasick, MatchKind};

use crate::bundle::{self, Record, Table, compressed};
use crate::{Damage, fatbin, offload_binary, slice};

/// The containers' first bytes, with the version where the magic alone would occur by chance.
const SIGNATURES: [&[u8]; 7] = [
    bundle::MAGIC.as_bytes(),
    b"CCOB\x01\0",
    b"CCOB\x02\0",
    b"CCOB\x03\0",
    b"\x10\xff\x10\xad\x01\0\0\0",
    b"\x10\xff\x10\xad\x02\0\0\0",
    b"\x50\xed\x55\xba\x01\0\x10\0",
];

/// One container of device images.
#[derive(Debug)]
pub struct Container<'a> {
    /// The size of its undamaged part, without the padding that follows.
    pub size: usize,
    pub contents: Contents<'a>,
}

/// A container's format, and what its table lists.
#[derive(Debug)]
pub enum Contents<'a> {
    OffloadBinary(Vec<offload_binary::Image<'a>>),
    /// Clang's offload bundle. If it is damaged, entries may lie beyond its end.
    Bundle(Vec<Record>),
    /// A compressed offload bundle, of which nothing has been expanded.
    CompressedBundle(compressed::Header<'a>),
    /// NVIDIA's fat binary, with an error for each damaged entry.
    Fatbin(Vec<Result<fatbin::Entry<'a>, crate::Error>>),
}

/// Whether `bytes` start as a container does.
pub fn is_container(bytes: &[u8]) -> bool {
    bundle::is_binary(bytes)
        || bytes.starts_with(offload_binary::MAGIC)
        || bytes.starts_with(&fatbin::MAGIC)
}

/// Reads the container that `bytes` start with.
pub fn read(bytes: &[u8]) -> Result<Container<'_>, Damage> {
    let (size, contents) = if bytes.starts_with(offload_binary::MAGIC) {
        let header = slice(bytes, 0, offload_binary::HEADER_SIZE as u64)?;
        let stated = u64::from_le_bytes(header.as_chunks().0[1]);
        let size = (stated as usize).clamp(header.len(), bytes.len());
        (size, Contents::OffloadBinary(offload_binary::read(&bytes[..size])?))
    } else if bytes.starts_with(bundle::MAGIC.as_bytes()) {
        let Table::Complete(records) = bundle::table(bytes)? else {
            return Err(Damage::BundleTable);
        };
        let table_size = bundle::table_size(records.iter().map(|record| &*record.id));
        let present =
            records.iter().filter(|it| it.size > 0 && slice(bytes, it.offset, it.size).is_ok());
        let size = present.map(|it| (it.offset + it.size) as usize).fold(table_size, usize::max);
        (size, Contents::Bundle(records))
    } else if bytes.starts_with(bundle::COMPRESSED_MAGIC.as_bytes()) {
        let header = compressed::Header::parse(bytes)?;
        (header.total_size as usize, Contents::CompressedBundle(header))
    } else if bytes.starts_with(&fatbin::MAGIC) {
        let fatbin::Container { size, entries } = fatbin::read(bytes)?;
        (size, Contents::Fatbin(entries))
    } else {
        return Err(Damage::NoContainer);
    };
    Ok(Container { size, contents })
}

/// Each container in `bytes` with its offset. There may be zeros between them. After an error,
/// the walk continues at the next signature.
pub fn walk(bytes: &[u8]) -> Walk<'_> {
    Walk { bytes, offset: 0 }
}

#[derive(Debug)]
pub struct Walk<'a> {
    bytes: &'a [u8],
    offset: usize,
}

impl Walk<'_> {
    /// Skips what remains of a damaged container, whose size cannot be trusted.
    pub fn skip_to_signature(&mut self) {
        static NEXT: LazyLock<AhoCorasick> = LazyLock::new(|| searcher(&[]));
        let rest = &self.bytes[self.offset..];
        self.offset += NEXT.find(rest).map_or(rest.len(), |found| found.start());
    }
}

impl<'a> Iterator for Walk<'a> {
    type Item = (usize, Result<Container<'a>, Damage>);

    fn next(&mut self) -> Option<Self::Item> {
        let start = self.offset + self.bytes[self.offset..].iter().position(|&byte| byte != 0)?;
        let container = read(&self.bytes[start..]);
        self.offset = start + container.as_ref().map_or(1, |it| it.size);
        if container.is_err() {
            self.skip_to_signature();
        }
        Some((start, container))
    }
}

/// Searches for the start of a container, or for one of the `others`.
pub fn searcher(others: &[&[u8]]) -> AhoCorasick {
    let patterns = [&SIGNATURES, others].concat();
    let built = AhoCorasick::builder().match_kind(MatchKind::LeftmostFirst).build(patterns);
    built.expect("a few short patterns fit any automaton")
}
