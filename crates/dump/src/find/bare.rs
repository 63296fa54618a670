//! Device images that no container describes.

use formats::{amdgpu, bitcode, cubin, fatbin, spirv};
use goblin::elf::header::{EI_ABIVERSION, ELFMAG, EM_AMDGPU, EM_CUDA};

use crate::elf;
use crate::error::Error;
use crate::image::{Image, Kind, Label};
use crate::span::Span;

pub(super) const NVIDIA_TRIPLE: &str = "nvptx64-nvidia-cuda";
/// Enough of an image to tell its format, even after the comments that PTX starts with.
pub(super) const START_SIZE: usize = 4096;

/// Tells an image's format from its first bytes.
pub(crate) fn kind_of(start: &[u8]) -> Kind {
    if start.starts_with(ELFMAG) {
        if elf::machine(start) == Some(EM_CUDA) { Kind::Cubin } else { Kind::Elf }
    } else if bitcode::is_bitcode(start) {
        Kind::Bitcode
    } else if start.starts_with(spirv::MAGIC) {
        Kind::SpirV
    } else if start.starts_with(&fatbin::MAGIC) {
        Kind::Fatbinary
    } else if ptx_target(start).is_some() {
        Kind::Ptx
    } else {
        Kind::None
    }
}

/// Whether the first bytes are those of an image that [`label`] can describe.
pub(super) fn is_device_code(start: &[u8]) -> bool {
    matches!(kind_of(start), Kind::Cubin | Kind::SpirV | Kind::Ptx)
        || elf::machine(start) == Some(EM_AMDGPU)
}

pub(super) fn image(data: &Span) -> Result<Image, Error> {
    Ok(Image::plain(label(data)?, data.clone()))
}

/// What device code says of itself.
pub(super) fn label(data: &[u8]) -> Result<Label, Error> {
    let kind = kind_of(data);
    let (arch, triple) = match kind {
        Kind::SpirV => (String::new(), "spirv64-unknown-unknown"),
        Kind::Ptx => (ptx_target(data).unwrap_or_default().to_owned(), NVIDIA_TRIPLE),
        _ => {
            let file = elf::File::parse(data)?;
            let (abi, flags) = (file.header.e_ident[EI_ABIVERSION], file.header.e_flags);
            if kind == Kind::Cubin {
                (cubin::processor(abi, flags, file.data_of(cubin::COMPAT_SECTION)?)?, NVIDIA_TRIPLE)
            } else {
                (amdgpu::target_id(abi, flags), "amdgcn-amd-amdhsa")
            }
        }
    };
    Ok(Label::new(kind, &arch, triple, "none"))
}

/// PTX opens with `.version` and `.target`.
fn ptx_target(data: &[u8]) -> Option<&str> {
    let text = data[..data.len().min(START_SIZE)].utf8_chunks().next()?.valid();
    let mut lines =
        text.lines().map(str::trim).filter(|it| !it.is_empty() && !it.starts_with("//"));
    lines.next()?.strip_prefix(".version")?;
    lines.next()?.strip_prefix(".target")?.trim().split([',', ' ', '\t']).next()
}
