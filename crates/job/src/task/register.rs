//! What each runtime is told about a link's images.

use bundler::Machine;
use exec::{FileId, Paths};
use link::Object;
use target::Model;

use super::image::PackedImage;
use super::inputs::{Error, read, read_all};

/// DPC++ leaves smaller images as they are.
const SMALLEST_COMPRESSED: usize = 512;

#[derive(Debug, Clone, Hash)]
pub enum Registration {
    OpenMp { llvm_major: u32, images: Vec<PackedImage>, has_entries: bool, is_partial: bool },
    HipOrCuda { model: Model, llvm_major: u32, fatbin: FileId, hosts: Vec<Object> },
    Sycl { targets: Vec<SyclTarget>, image_version: u16 },
}

#[derive(Debug, Clone, Hash)]
pub struct SyclTarget {
    pub name: String,
    pub compile_options: String,
    pub link_options: String,
    /// The level of zstd, under `--offload-compress`.
    pub compression: Option<i32>,
    pub images: Vec<SyclImage>,
}

/// One row of `sycl-post-link`'s table, with its code translated.
#[derive(Debug, Clone, Copy, Hash)]
pub struct SyclImage {
    pub code: FileId,
    pub properties: FileId,
    pub symbols: FileId,
}

impl SyclImage {
    fn files(&self) -> [FileId; 3] {
        [self.code, self.properties, self.symbols]
    }
}

impl Registration {
    pub(super) fn inputs(&self) -> Vec<FileId> {
        match self {
            Self::OpenMp { images, .. } => images.iter().map(|image| image.file).collect(),
            Self::HipOrCuda { fatbin, .. } => vec![*fatbin],
            Self::Sycl { targets, .. } => {
                targets.iter().flat_map(|it| &it.images).flat_map(SyclImage::files).collect()
            }
        }
    }

    pub(super) fn object(&self, machine: Machine, paths: &Paths) -> Result<Vec<u8>, Error> {
        match self {
            Self::OpenMp { llvm_major, images, has_entries, is_partial } => {
                let contents = read_all(paths, images.iter().map(|image| image.file))?;
                let images: Vec<_> =
                    images.iter().zip(&contents).map(|(image, data)| image.holding(data)).collect();
                let register = if *is_partial {
                    bundler::register_openmp_relocatable
                } else {
                    bundler::register_openmp
                };
                Ok(register(machine, *llvm_major, &images, *has_entries)?)
            }
            Self::HipOrCuda { model, llvm_major, fatbin, hosts } => {
                let mut parts = hosts.iter().flat_map(|object| &object.parts);
                let has_entries = parts.any(|part| part.model == *model && !part.is_bundled);
                let (major, fatbin) = (*llvm_major, &read(paths, *fatbin)?);
                let hosts: Vec<&[u8]> = hosts.iter().map(|object| &*object.host).collect();
                Ok(match model {
                    Model::Hip => {
                        bundler::register_hip(machine, major, fatbin, &hosts, has_entries)
                    }
                    _ => bundler::register_cuda(machine, major, fatbin, &hosts),
                }?)
            }
            Self::Sycl { targets, image_version } => sycl(machine, targets, *image_version, paths),
        }
    }
}

fn sycl(
    machine: Machine,
    targets: &[SyclTarget],
    image_version: u16,
    paths: &Paths,
) -> Result<Vec<u8>, Error> {
    let mut contents = Vec::new();
    for target in targets {
        let mut images = Vec::new();
        for image in &target.images {
            let code = read(paths, image.code)?;
            let level = target.compression.filter(|_| code.len() >= SMALLEST_COMPRESSED);
            let compressed = level.map(|level| zstd::bulk::compress(&code, level)).transpose()?;
            let (properties, symbols) =
                (read(paths, image.properties)?, read(paths, image.symbols)?);
            images.push((code, compressed, properties, symbols));
        }
        contents.push((target, images));
    }
    let mut described = Vec::new();
    for (target, files) in &contents {
        let mut images = Vec::new();
        for (code, compressed, properties, symbols) in files {
            let kernels = str::from_utf8(symbols)?.lines().collect();
            let properties = formats::sycl::read_properties(str::from_utf8(properties)?)?;
            let expanded_size = compressed.as_ref().map(|_| code.len());
            let code = compressed.as_deref().unwrap_or(code);
            images.push(bundler::SyclImage { code, expanded_size, kernels, properties });
        }
        let SyclTarget { name, compile_options, link_options, .. } = target;
        described.push(bundler::SyclTarget { name, compile_options, link_options, images });
    }
    Ok(bundler::register_sycl_as(machine, &described, image_version)?)
}
