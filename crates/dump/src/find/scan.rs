//! Searches bytes that no header describes. A signature that starts nothing readable is ignored.

use std::sync::LazyLock;

use aho_corasick::AhoCorasick;
use formats::container::{self, Container};
use formats::expand::{self, Codec, ZSTD_MAGIC};
use goblin::elf::header::ELFMAG;

use super::{bare, containers};
use crate::error::Error;
use crate::image::{Bundle, Image, Packing, Payload, Unit};
use crate::span::Span;
use formats::elf;

/// Searches all of `file` but the parts in `searched`.
pub(super) fn between(file: &Span, mut searched: Vec<Span>, unit: &mut Unit) {
    searched.sort_by_key(Span::offset);
    let mut start = 0;
    for part in &searched {
        let offset = part.offset() as usize;
        search(&file.of(&file[start..offset.max(start)]), unit);
        start = start.max(offset + part.len());
    }
    search(&file.of(&file[start..]), unit);
}

fn search(data: &Span, unit: &mut Unit) {
    static NEXT: LazyLock<AhoCorasick> =
        LazyLock::new(|| container::searcher(&[ELFMAG, ZSTD_MAGIC]));
    let mut binaries = Bundle::new();
    let mut rest = &data[..];
    while let Some(found) = NEXT.find(rest) {
        let span = data.of(&rest[found.start()..]);
        let mut size = 1;
        if let Ok(Some(image)) = loose_image(&span) {
            size = image.info.stored as usize;
            unit.add_loose(Ok(image));
        } else if let Ok(Container { size: whole, contents }) = container::read(&span)
            && let images = containers::images(&span, contents, false)
            && images.iter().any(Result::is_ok)
        {
            size = whole;
            if let Some(bundle) = containers::group(&span, images, &mut binaries) {
                unit.add_bundle(bundle);
            }
        }
        rest = &rest[found.start() + size..];
    }
    if !binaries.is_empty() {
        unit.add_bundle(binaries);
    }
}

/// A device's ELF file, or a zstd frame that holds device code.
fn loose_image(span: &Span) -> Result<Option<Image>, Error> {
    if span.starts_with(ELFMAG) && bare::is_device_code(span) {
        return bare::image(&span.part(0, elf::File::parse(span)?.size())?).map(Some);
    }
    if !span.starts_with(ZSTD_MAGIC)
        || !bare::is_device_code(&expand::zstd_prefix(span, bare::START_SIZE as u64)?)
    {
        return Ok(None);
    }
    let stored = span.of(expand::zstd_frame(span)?);
    let size = expand::zstd_size(&stored)?;
    let payload = Payload { stored, packing: Packing::Codec(Codec::Zstd), size };
    Ok(Some(Image::new(bare::label(&payload.expand()?)?, payload, 0..size)))
}
