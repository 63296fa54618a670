//! The images in containers, wherever those were found.

use formats::bundle::{self, Entry, Id};
use formats::offload_binary::{self, ImageKind, Producer};

use crate::error::Error;
use crate::image::Image;

pub(super) fn offload_binaries<'a>(bytes: &'a [u8]) -> Result<Vec<Image<'a>>, Error> {
    let describe = |image: &offload_binary::Image<'a>| Image {
        kind: image.kind,
        producer: image.producer,
        triple: image.triple(),
        arch: image.arch(),
    };
    Ok(offload_binary::read(bytes)?.iter().map(describe).collect())
}

pub(super) fn bundles(bytes: &[u8]) -> Result<Vec<Image<'_>>, Error> {
    bundle_entries(bundle::read(bytes)?.into_iter().flatten())
}

/// Host entries and empty ones are not images.
pub(super) fn bundle_entries<'a>(
    entries: impl IntoIterator<Item = Entry<'a>>,
) -> Result<Vec<Image<'a>>, Error> {
    let mut images = Vec::new();
    for Entry { id, data } in entries.into_iter().filter(|entry| !entry.data.is_empty()) {
        let id = Id::parse(id).ok_or_else(|| Error::BadId(id.escape_debug().to_string()))?;
        let producer = match id.kind {
            "host" => continue,
            "openmp" => Producer::OpenMp,
            "cuda" => Producer::Cuda,
            "hip" | "hipv4" => Producer::Hip,
            "sycl" => Producer::Sycl,
            _ => Producer::None,
        };
        images.push(Image { kind: kind_of(data), producer, triple: id.triple, arch: id.processor });
    }
    Ok(images)
}

/// Tells an image's format from its first bytes, for containers that do not state it.
pub(super) fn kind_of(data: &[u8]) -> ImageKind {
    match data.first_chunk() {
        Some(b"\x7fELF") => ImageKind::Object,
        Some(b"BC\xc0\xde") => ImageKind::Bitcode,
        Some(b"\x03\x02\x23\x07") => ImageKind::SpirV,
        Some(b"\x50\xed\x55\xba") => ImageKind::Fatbin,
        _ => ImageKind::None,
    }
}
