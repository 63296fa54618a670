//! The images in containers, wherever those were found.

use formats::bundle::{self, Id, Record, compressed};
use formats::container::{self, Contents};
use formats::fatbin;
use formats::offload_binary::{self, ImageKind};

use super::bare::{NVIDIA_TRIPLE, START_SIZE, format_of};
use crate::error::Error;
use crate::image::{Bundle, Format, Image, Label, Packing, Payload, within};
use crate::span::Span;

/// Reads containers that lie back to back. `is_final` says that HIP's runtime loads them. Then
/// an entry's ID implies its format, and no image has to be read.
pub(super) fn all(data: &Span, is_final: bool) -> Vec<Bundle> {
    let (mut bundles, mut binaries) = (Vec::new(), Bundle::new());
    let mut walk = container::walk(data);
    while let Some((offset, container)) = walk.next() {
        let span = data.of(&data[offset..]);
        let images = match container {
            Ok(container) => images(&span, container.contents, is_final),
            Err(damage) => vec![Err(damage.into())],
        };
        if images.iter().any(Result::is_err) {
            walk.skip_to_signature();
        }
        bundles.extend(group(&span, images, &mut binaries));
    }
    bundles.extend((!binaries.is_empty()).then_some(binaries));
    bundles
}

/// Makes a bundle of the images of the container at `span`. An offload binary usually has only
/// one image, so the images of all neighbouring ones are gathered in `binaries` instead.
pub(super) fn group(span: &Span, images: Bundle, binaries: &mut Bundle) -> Option<Bundle> {
    let images = within(images, "the container", span.offset());
    if span.starts_with(offload_binary::MAGIC) {
        binaries.extend(images);
        return None;
    }
    Some(images)
}

/// The images of the container that `span` starts with.
pub(crate) fn one(span: &Span) -> Result<Bundle, Error> {
    Ok(images(span, container::read(span)?.contents, false))
}

/// Describes the `contents` of the container that `span` starts with.
pub(super) fn images(span: &Span, contents: Contents<'_>, is_final: bool) -> Bundle {
    match contents {
        Contents::OffloadBinary(all) => all.iter().map(|it| Ok(binary_image(span, it))).collect(),
        Contents::Bundle(all) => {
            all.iter().filter_map(|it| bundled_image(span, it, is_final)).collect()
        }
        Contents::CompressedBundle(header) => {
            compressed_images(span, &header, is_final).unwrap_or_else(|error| vec![Err(error)])
        }
        Contents::Fatbin(all) => all.into_iter().map(|it| Ok(fatbin_image(span, it?))).collect(),
    }
}

fn binary_image(span: &Span, image: &offload_binary::Image<'_>) -> Image {
    let kind = match image.kind {
        ImageKind::Object => Format::Elf,
        ImageKind::Bitcode => Format::Bitcode,
        ImageKind::Cubin => Format::Cubin,
        ImageKind::Fatbin => Format::Fatbinary,
        ImageKind::Ptx => Format::Ptx,
        ImageKind::SpirV => Format::SpirV,
        ImageKind::None | ImageKind::Other(_) => Format::None,
    };
    let label = Label::new(kind, image.arch(), image.triple(), image.producer.name());
    Image::plain(label, span.of(image.data))
}

fn bundled_image(span: &Span, record: &Record, is_final: bool) -> Option<Result<Image, Error>> {
    let data = (record.size > 0).then(|| span.part(record.offset, record.size))?;
    let image = data.and_then(|data| entry(&record.id, &data, is_final).transpose());
    let offset = span.offset().saturating_add(record.offset);
    image.map_err(|error| error.within(format_args!("entry {}", record.id), offset)).transpose()
}

fn compressed_images(
    span: &Span,
    header: &compressed::Header<'_>,
    is_final: bool,
) -> Result<Bundle, Error> {
    let stored = span.part(0, header.total_size)?;
    let payload =
        Payload { stored, packing: Packing::CompressedBundle, size: header.expanded_size };
    let mut records = header.table()?;
    records.retain(|record| record.size > 0);
    let last_start = records.iter().map(|record| record.offset).max().unwrap_or_default();
    let (mut prefix, mut images) = (Vec::new(), Bundle::new());
    for Record { id, offset, size } in records {
        let label = label(&id, is_final, || {
            if prefix.is_empty() {
                prefix = header.expand_prefix(last_start + START_SIZE as u64)?;
            }
            let rest = &prefix[offset as usize..];
            Ok(format_of(rest.get(..size as usize).unwrap_or(rest)))
        })?;
        let image = |label| Ok(Image::new(label, payload.clone(), offset..offset + size));
        images.extend(label.map(image));
    }
    Ok(images)
}

fn fatbin_image(span: &Span, entry: fatbin::Entry<'_>) -> Image {
    let kind = match entry.kind {
        fatbin::EntryKind::Ptx => Format::Ptx,
        fatbin::EntryKind::Cubin => Format::Cubin,
        fatbin::EntryKind::LtoIr => Format::LtoIr,
        fatbin::EntryKind::Other(number) => Format::Other(number),
    };
    let fatbin::Payload { stored, codec, size } = entry.payload;
    let packing = codec.map_or(Packing::Plain, Packing::Codec);
    let label = Label::new(kind, &entry.processor, NVIDIA_TRIPLE, "cuda");
    Image::new(label, Payload { stored: span.of(stored), packing, size }, entry.range)
}

pub(super) fn text(span: &Span) -> Result<Bundle, Error> {
    let entries = bundle::read_text(span)?.into_iter();
    Ok(entries.filter_map(|found| entry(found.id, &span.of(found.data), false)).collect())
}

/// Empty entries and the host's are not images.
pub(super) fn entry(id: &str, data: &Span, is_final: bool) -> Option<Result<Image, Error>> {
    let label =
        label(id, is_final, || Ok(format_of(data))).transpose().filter(|_| !data.is_empty())?;
    Some(label.map(|label| Image::plain(label, data.clone())))
}

/// `None` for the host's entry. `look` finds the format by reading the image.
pub(super) fn label(
    id: &str,
    is_final: bool,
    look: impl FnOnce() -> Result<Format, Error>,
) -> Result<Option<Label>, Error> {
    let id = Id::parse(id).ok_or_else(|| Error::BadId(id.to_owned()))?;
    let producer = match id.kind {
        "host" => return Ok(None),
        "hipv4" => "hip",
        other => other,
    };
    let kind = if is_final && id.triple.starts_with("amdgcn") { Format::Elf } else { look()? };
    Ok(Some(Label::new(kind, id.processor, id.triple, producer)))
}
