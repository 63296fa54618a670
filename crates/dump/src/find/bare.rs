//! Device images that no container describes.

use formats::{amdgpu, bitcode, cubin, fatbin, spirv};
use goblin::elf::header::{EI_ABIVERSION, ELFMAG, EM_AMDGPU, EM_CUDA};

use crate::elf;
use crate::error::Error;
use crate::image::{Format, Image, Label};
use crate::span::Span;

pub(super) const NVIDIA_TRIPLE: &str = "nvptx64-nvidia-cuda";
/// Enough of an image to tell its format, even after the comments that PTX starts with.
pub(super) const START_SIZE: usize = 4096;

/// Tells an image's format from its first bytes.
pub(crate) fn format_of(start: &[u8]) -> Format {
    if start.starts_with(ELFMAG) {
        if elf::machine(start) == Some(EM_CUDA) { Format::Cubin } else { Format::Elf }
    } else if bitcode::is_bitcode(start) {
        Format::Bitcode
    } else if start.starts_with(spirv::MAGIC) {
        Format::SpirV
    } else if start.starts_with(&fatbin::MAGIC) {
        Format::Fatbinary
    } else if ptx_target(start).is_some() {
        Format::Ptx
    } else {
        Format::None
    }
}

/// Whether the first bytes are those of an image that [`label`] can describe.
pub(super) fn is_device_code(start: &[u8]) -> bool {
    matches!(format_of(start), Format::Cubin | Format::SpirV | Format::Ptx)
        || elf::machine(start) == Some(EM_AMDGPU)
}

pub(super) fn image(data: &Span) -> Result<Image, Error> {
    Ok(Image::plain(label(data)?, data.clone()))
}

/// Reads an image's label from its own header.
pub(super) fn label(data: &[u8]) -> Result<Label, Error> {
    let kind = format_of(data);
    let (arch, triple) = match kind {
        Format::SpirV => (String::new(), "spirv64-unknown-unknown"),
        Format::Ptx => (ptx_target(data).unwrap_or_default().to_owned(), NVIDIA_TRIPLE),
        _ => {
            let file = elf::File::parse(data)?;
            let (abi, flags) = (file.header.e_ident[EI_ABIVERSION], file.header.e_flags);
            if kind == Format::Cubin {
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
