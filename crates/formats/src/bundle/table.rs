//! The table at the start of a binary bundle, which lists its entries without them.

use super::{HEADER_SIZE, MAGIC, RECORD_SIZE};
use crate::Error;
use crate::reader::Reader;

/// Where one entry lies.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Record {
    /// What the entry is for; see [`Id`](super::Id).
    pub id: String,
    /// From the start of the bundle.
    pub offset: u64,
    /// In bytes.
    pub size: u64,
}

/// What the first bytes of a binary bundle tell.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Table {
    /// All records. They have not been checked against the bundle's size.
    Complete(Vec<Record>),
    /// The table goes on for at least this many bytes.
    NeedsMore(u64),
}

/// Reads the table from the first bytes of a binary bundle.
pub fn table(prefix: &[u8]) -> Result<Table, Error> {
    let mut input = Reader::new("an offload bundle's header", prefix);
    input.magic("an offload bundle", &MAGIC.as_bytes()[..prefix.len().min(MAGIC.len())])?;
    if prefix.len() < HEADER_SIZE {
        return Ok(Table::NeedsMore((HEADER_SIZE - prefix.len()) as u64));
    }

    let lacks = |input: Reader<'_>, records: u64, id_size: u64| {
        let needed = records.saturating_mul(RECORD_SIZE as u64).saturating_add(id_size);
        needed.checked_sub(input.bytes().len() as u64).filter(|&count| count > 0)
    };
    let count = input.u64()?;
    if let Some(more) = lacks(input, count, 0) {
        return Ok(Table::NeedsMore(more));
    }
    let mut records = Vec::new();
    for later_records in (0..count).rev() {
        let (offset, size, id_size) = (input.u64()?, input.u64()?, input.u64()?);
        if let Some(more) = lacks(input, later_records, id_size) {
            return Ok(Table::NeedsMore(more));
        }
        let id = input.take("an entry's ID", id_size)?.text()?.to_owned();
        records.push(Record { id, offset, size });
    }
    Ok(Table::Complete(records))
}
