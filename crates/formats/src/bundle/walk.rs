//! Steps through binary and compressed bundles that lie back to back, as in `.hip_fatbin`.

use std::borrow::Cow;

use super::compressed::{Header, MAX_EXPANDED_SIZE};
use super::{COMPRESSED_MAGIC, Entry, MAGIC};
use crate::Error;
use crate::reader::Reader;

/// One bundle as it lies in a file.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Stored<'a> {
    /// Where it starts in the bytes given to [`walk`].
    pub offset: u64,
    /// All of it, without the padding that follows.
    pub bytes: &'a [u8],
    /// What is known without expanding anything.
    pub contents: Contents<'a>,
}

/// The two forms of a bundle that is not text.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Contents<'a> {
    /// A binary bundle's entries.
    Plain(Vec<Entry<'a>>),
    /// A compressed bundle's header.
    Compressed(Header<'a>),
}

/// The bundles in `bytes`, with or without zeros between. An error is the last item, because only
/// a sound header tells where the next bundle starts: the magic bytes occur in payloads too.
pub fn walk(bytes: &[u8]) -> impl Iterator<Item = Result<Stored<'_>, Error>> {
    let mut rest = Some(Reader::new("an offload bundle's header", bytes));
    std::iter::from_fn(move || {
        let mut input = rest.take()?;
        let stored = input.skip_padding().then(|| read_stored(&mut input))?;
        rest = stored.is_ok().then_some(input);
        Some(stored)
    })
}

/// The entries of each bundle in `bytes`. None may be compressed; see [`expand_all`].
pub fn read(bytes: &[u8]) -> Result<Vec<Vec<Entry<'_>>>, Error> {
    let entries = |stored| match stored? {
        Stored { contents: Contents::Plain(entries), .. } => Ok(entries),
        Stored { offset, .. } => Err(Error::CompressedBundle { offset }),
    };
    walk(bytes).map(entries).collect()
}

/// Refuses `files`, such as an archive's members, if their bundles together expand beyond the limit
/// for one. Damage is left for [`walk`] to report.
pub fn check_expansion<'a>(files: impl IntoIterator<Item = &'a [u8]>) -> Result<(), Error> {
    let mut total = 0;
    for stored in files.into_iter().flat_map(walk).flatten() {
        if let Contents::Compressed(header) = stored.contents {
            total += header.expanded_size;
        }
        if total > MAX_EXPANDED_SIZE {
            return Err(Error::TotalExpansion(MAX_EXPANDED_SIZE));
        }
    }
    Ok(())
}

/// The same bundles, with each compressed one expanded.
pub fn expand_all(bytes: &[u8]) -> Result<Cow<'_, [u8]>, Error> {
    check_expansion([bytes])?;
    let bundles = walk(bytes).collect::<Result<Vec<_>, _>>()?;
    if bundles.iter().all(|stored| matches!(stored.contents, Contents::Plain(_))) {
        return Ok(bytes.into());
    }
    let mut out = Vec::new();
    for stored in bundles {
        match stored.contents {
            Contents::Plain(_) => out.extend(stored.bytes),
            Contents::Compressed(header) if out.is_empty() => out = header.expand()?,
            Contents::Compressed(header) => out.extend(header.expand()?),
        }
    }
    Ok(out.into())
}

fn read_stored<'a>(input: &mut Reader<'a>) -> Result<Stored<'a>, Error> {
    let offset = input.offset();
    let (size, contents) = if input.bytes().starts_with(COMPRESSED_MAGIC.as_bytes()) {
        let header = Header::read(*input)?;
        (header.total_size, Contents::Compressed(header))
    } else {
        let (size, entries) = read_plain(*input)?;
        (size, Contents::Plain(entries))
    };
    Ok(Stored { offset, bytes: input.take("the offload bundle", size)?.bytes(), contents })
}

/// A binary bundle's size, which it does not state, and its entries.
fn read_plain(bundle: Reader<'_>) -> Result<(u64, Vec<Entry<'_>>), Error> {
    let mut header = bundle;
    header.magic("an offload bundle", MAGIC.as_bytes())?;

    let mut entries = Vec::new();
    let mut data_end = 0;
    for _ in 0..header.u64()? {
        let (offset, size, id_size) = (header.u64()?, header.u64()?, header.u64()?);
        let id = header.take("an entry's ID", id_size)?.text()?;
        // An empty entry's offset means nothing.
        let offset = if size == 0 { 0 } else { offset };
        entries.push(Entry { id, data: bundle.part("an entry", offset, size)?.bytes() });
        data_end = data_end.max(offset + size);
    }
    // Overlapping entries could make the time to copy them quadratic in the input.
    if entries.iter().map(|entry| entry.data.len() as u64).sum::<u64>() > data_end {
        return Err(bundle.expected("an offload bundle whose entries do not overlap"));
    }
    Ok((data_end.max(header.offset() - bundle.offset()), entries))
}
