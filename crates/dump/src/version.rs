//! The versions of images and containers, and the runtimes that they need.

use std::collections::HashMap;

use formats::bundle::compressed;
use formats::expand::Codec;
use formats::{elf, fatbin};
use goblin::elf::header::{EI_ABIVERSION, EM_AMDGPU};
use serde::Serialize;

use crate::image::{self, Format, Image, Packing, Unit};

#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub(crate) struct Versions {
    pub(crate) code_object_version: Option<u8>,
    /// Only a compressed bundle has one.
    pub(crate) bundle_version: Option<u16>,
    /// The first that is known to load the image, if older ones are known not to.
    pub(crate) runtime: Option<&'static str>,
}

/// One for each image. An image that cannot be read has no version of its own.
pub(crate) fn of(unit: &Unit) -> Vec<Versions> {
    let is_amds = |it: &&Image| {
        it.info.label.kind == Format::Elf && it.info.label.triple.starts_with("amdgcn")
    };
    let images = Vec::from_iter(unit.images.iter().filter(is_amds));
    let (read, _) = image::read_all(&images, |info, data| {
        let is_code_object = elf::machine(&data) == Some(EM_AMDGPU);
        Ok(is_code_object.then(|| (info.index, data[EI_ABIVERSION].saturating_add(2))))
    });
    let code_objects: HashMap<_, _> = read.into_iter().flatten().collect();
    let versions = unit.images.iter().map(|Image { info, payload, .. }| {
        let code_object_version = code_objects.get(&info.index).copied();
        let (bundle_version, for_container) = match payload.packing {
            Packing::CompressedBundle => {
                let version = compressed::Header::parse(&payload.stored).ok().map(|it| it.version);
                (version, version.and_then(compressed::runtime))
            }
            Packing::Codec(Codec::Zstd) if info.label.producer == "cuda" => {
                (None, Some(fatbin::ZSTD_RUNTIME))
            }
            Packing::Codec(Codec::Zstd) if info.label.producer == "sycl" => {
                (None, Some("DPC++ with zstd"))
            }
            _ => (None, None),
        };
        let for_image = (code_object_version == Some(6)).then_some("ROCm 6.3");
        Versions { code_object_version, bundle_version, runtime: for_container.max(for_image) }
    });
    versions.collect()
}
