//! The images in containers, wherever those were found.

use std::sync::LazyLock;

use aho_corasick::AhoCorasick;
use formats::bundle::{self, Id, Record, Table, compressed};
use formats::offload_binary::{self, ImageKind, Producer};
use formats::{fatbin, slice};

use super::kind_of;
use crate::error::Error;
use crate::image::{Bundle, Image, Kind, Label, Packing, Payload};
use crate::span::Span;

pub(super) const NVIDIA_TRIPLE: &str = "nvptx64-nvidia-cuda";

/// The containers' first bytes, with the version where the magic alone would turn up by chance.
pub(super) const SIGNATURES: [&[u8]; 7] = [
    bundle::MAGIC.as_bytes(),
    b"CCOB\x01\0",
    b"CCOB\x02\0",
    b"CCOB\x03\0",
    b"\x10\xff\x10\xad\x01\0\0\0",
    b"\x10\xff\x10\xad\x02\0\0\0",
    b"\x50\xed\x55\xba\x01\0\x10\0",
];

pub(crate) struct Container {
    /// As far as it is sound.
    pub(crate) size: usize,
    pub(crate) images: Bundle,
}

pub(super) fn is_container(start: &[u8]) -> bool {
    let bundles = [bundle::MAGIC, bundle::COMPRESSED_MAGIC].map(str::as_bytes);
    let others = [offload_binary::MAGIC, &fatbin::MAGIC];
    bundles.iter().chain(&others).any(|magic| start.starts_with(magic))
}

/// Reads containers that lie back to back, with or without zeros between. `is_final` says that
/// they are what HIP's runtime loads, so that an ID implies a format and no image need be touched.
pub(super) fn all(data: &Span, is_final: bool) -> Vec<Bundle> {
    static NEXT: LazyLock<AhoCorasick> = LazyLock::new(|| super::scan::searcher(&SIGNATURES));
    let mut bundles = Vec::new();
    // An offload binary has one image as a rule, and its neighbours have the alternatives.
    let mut binaries = Bundle::new();
    let mut rest = &data[..];
    while let Some(start) = rest.iter().position(|&byte| byte != 0) {
        let span = data.of(&rest[start..]);
        let Container { size, images } = one(&span, is_final)
            .unwrap_or_else(|error| Container { size: 1, images: vec![Err(error)] });
        rest = &rest[start + size..];
        if images.iter().any(Result::is_err) {
            rest = &rest[NEXT.find(rest).map_or(rest.len(), |found| found.start())..];
        }
        let blame = |error: Error| error.within("the container", span.offset());
        let images = images.into_iter().map(|image| image.map_err(blame));
        if span.starts_with(offload_binary::MAGIC) {
            binaries.extend(images);
        } else {
            bundles.push(images.collect());
        }
    }
    bundles.push(binaries);
    bundles
}

/// Reads the container that `span` starts with.
pub(crate) fn one(span: &Span, is_final: bool) -> Result<Container, Error> {
    if span.starts_with(offload_binary::MAGIC) {
        offload_binary(span)
    } else if span.starts_with(bundle::MAGIC.as_bytes()) {
        plain_bundle(span, is_final)
    } else if span.starts_with(bundle::COMPRESSED_MAGIC.as_bytes()) {
        compressed_bundle(span, is_final)
    } else if span.starts_with(&fatbin::MAGIC) {
        fatbin(span)
    } else {
        Err(Error::NoContainer)
    }
}

fn offload_binary(span: &Span) -> Result<Container, Error> {
    const HEADER_SIZE: u64 = 32;
    let size = u64::from_le_bytes(slice(span, 0, HEADER_SIZE)?.as_chunks().0[1]);
    let binary = &span[..size.clamp(HEADER_SIZE, span.size()) as usize];
    let describe = |image: &offload_binary::Image<'_>| {
        let kind = match image.kind {
            ImageKind::Object => Kind::Elf,
            ImageKind::Bitcode => Kind::Bitcode,
            ImageKind::Cubin => Kind::Cubin,
            ImageKind::Fatbin => Kind::Fatbinary,
            ImageKind::Ptx => Kind::Ptx,
            ImageKind::SpirV => Kind::SpirV,
            ImageKind::None | ImageKind::Other(_) => Kind::None,
        };
        let producer = match image.producer {
            Producer::OpenMp => "openmp",
            Producer::Cuda => "cuda",
            Producer::Hip => "hip",
            Producer::Sycl => "sycl",
            Producer::None | Producer::Other(_) => "none",
        };
        let label = Label::new(kind, image.arch(), image.triple(), producer);
        Ok(Image::plain(label, span.of(image.data)))
    };
    let images = offload_binary::read(binary)?.iter().map(describe).collect();
    Ok(Container { size: binary.len(), images })
}

fn plain_bundle(span: &Span, is_final: bool) -> Result<Container, Error> {
    let Table::Complete(records) = bundle::table(span)? else {
        return Err(Error::damaged("offload bundle", "its table of entries is cut off"));
    };
    let table_size = |record: &Record| 3 * size_of::<u64>() + record.id.len();
    let mut size =
        bundle::MAGIC.len() + size_of::<u64>() + records.iter().map(table_size).sum::<usize>();
    let mut images = Bundle::new();
    for record in records.iter().filter(|record| record.size > 0) {
        let image = span.part(record.offset, record.size).and_then(|data| {
            size = size.max(record.offset as usize + data.len());
            let label = label(&record.id, is_final, || Ok(kind_of(&data)))?;
            Ok(label.map(|label| Image::plain(label, data)))
        });
        let offset = span.offset().saturating_add(record.offset);
        let blame = |error: Error| error.within(format_args!("entry {}", record.id), offset);
        images.extend(image.map_err(blame).transpose());
    }
    Ok(Container { size, images })
}

fn compressed_bundle(span: &Span, is_final: bool) -> Result<Container, Error> {
    let header = compressed::Header::parse(span)?;
    let stored = span.part(0, header.total_size)?;
    let payload =
        Payload { stored, packing: Packing::CompressedBundle, size: header.expanded_size };
    let read = || {
        let mut records = header.table()?;
        records.retain(|record| record.size > 0);
        let last_start = records.iter().map(|record| record.offset).max().unwrap_or_default();
        let mut prefix = Vec::new();
        let mut images = Bundle::new();
        for Record { id, offset, size } in records {
            let label = label(&id, is_final, || {
                if prefix.is_empty() {
                    prefix = header.expand_prefix(last_start + super::bare::START_SIZE as u64)?;
                }
                let rest = &prefix[offset as usize..];
                Ok(kind_of(rest.get(..size as usize).unwrap_or(rest)))
            })?;
            let image = |label| Ok(Image::new(label, payload.clone(), offset..offset + size));
            images.extend(label.map(image));
        }
        Ok(images)
    };
    let images = read().unwrap_or_else(|error| vec![Err(error)]);
    Ok(Container { size: payload.stored.len(), images })
}

fn fatbin(span: &Span) -> Result<Container, Error> {
    let describe = |entry: fatbin::Entry<'_>| {
        let kind = match entry.kind {
            fatbin::Kind::Ptx => Kind::Ptx,
            fatbin::Kind::Cubin => Kind::Cubin,
            fatbin::Kind::LtoIr => Kind::LtoIr,
            fatbin::Kind::Other(number) => Kind::Other(number),
        };
        let fatbin::Payload { stored, codec, size } = entry.payload;
        let packing = codec.map_or(Packing::Plain, Packing::Codec);
        let label = Label::new(kind, &entry.processor, NVIDIA_TRIPLE, "cuda");
        Image::new(label, Payload { stored: span.of(stored), packing, size }, entry.range)
    };
    let fatbin::Container { size, entries } = fatbin::read(span)?;
    Ok(Container { size, images: entries.into_iter().map(|it| Ok(describe(it?))).collect() })
}

pub(super) fn text(span: &Span) -> Result<Bundle, Error> {
    let entries = bundle::read_text(span)?.into_iter();
    Ok(entries.filter_map(|found| entry(found.id, &span.of(found.data))).collect())
}

/// Empty entries and the host's are not images.
pub(super) fn entry(id: &str, data: &Span) -> Option<Result<Image, Error>> {
    let label = label(id, false, || Ok(kind_of(data))).transpose().filter(|_| !data.is_empty())?;
    Some(label.map(|label| Image::plain(label, data.clone())))
}

/// `None` for the host's entry.
pub(super) fn label(
    id: &str,
    is_final: bool,
    look: impl FnOnce() -> Result<Kind, Error>,
) -> Result<Option<Label>, Error> {
    let id = Id::parse(id).ok_or_else(|| Error::BadId(id.to_owned()))?;
    let producer = match id.kind {
        "host" => return Ok(None),
        "hipv4" => "hip",
        other => other,
    };
    let kind = if is_final && id.triple.starts_with("amdgcn") { Kind::Elf } else { look()? };
    Ok(Some(Label::new(kind, id.processor, id.triple, producer)))
}
