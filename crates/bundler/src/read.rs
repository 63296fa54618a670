//! Finds the device code in a link's input.

use formats::bundle::{self, Id};
use formats::offload_binary::{self, Image, Producer};
use object::elf::{self, FileHeader32, FileHeader64};
use object::read::elf::{FileHeader, SectionHeader};
use object::{Endianness, FileKind};

use crate::error::{Error, damaged};

/// The programming model that device code belongs to.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Language {
    /// OpenMP.
    OpenMp,
    /// HIP.
    Hip,
    /// CUDA.
    Cuda,
    /// SYCL.
    Sycl,
}

/// One target's code from one translation unit.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct DeviceCode<'a> {
    /// Which runtime it is for.
    pub language: Language,
    /// The target triple.
    pub triple: &'a str,
    /// The target ID, or `""`.
    pub processor: &'a str,
    /// Target features such as `+ptx84`. Bundles record none.
    pub features: Vec<&'a str>,
    /// Bitcode or a relocatable object.
    pub data: &'a [u8],
}

/// What a relocatable object carries besides host code.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct HostObject<'a> {
    /// The code that is still to be linked, in the order of the file.
    pub device_code: Vec<DeviceCode<'a>>,
    /// Whether there is finished HIP code, which needs only the runtime.
    pub has_hip_fatbin: bool,
}

/// Reads a relocatable ELF file. Without device code, only section headers and names are touched.
pub fn read_object(bytes: &[u8]) -> Result<HostObject<'_>, Error> {
    match FileKind::parse(bytes) {
        Ok(FileKind::Elf32) => read_elf::<FileHeader32<Endianness>>(bytes),
        Ok(FileKind::Elf64) => read_elf::<FileHeader64<Endianness>>(bytes),
        _ => Err(Error::NotElf),
    }
}

fn read_elf<Elf: FileHeader>(bytes: &[u8]) -> Result<HostObject<'_>, Error> {
    let header = Elf::parse(bytes).map_err(damaged)?;
    let endian = header.endian().map_err(damaged)?;
    if header.e_type(endian) != elf::ET_REL {
        return Err(Error::NotRelocatable);
    }
    let sections = header.sections(endian, bytes).map_err(damaged)?;

    let mut object = HostObject::default();
    for section in sections.iter() {
        let name = sections.section_name(endian, section).map_err(damaged)?;
        object.has_hip_fatbin |= name == bundle::HIP_SECTION.as_bytes();
        // Device code that the program loads has been linked already.
        if section.sh_flags(endian).contains(elf::SHF_ALLOC) {
            continue;
        }
        let Ok(name) = str::from_utf8(name) else { continue };
        let data = || section.data(endian, bytes).map_err(damaged);
        let offset = section.sh_offset(endian).into();
        let unknown_kind = || Error::UnknownKind { section: name.to_owned(), offset };

        if name == offload_binary::SECTION {
            let in_section = |cause| Error::Container { section: name.to_owned(), offset, cause };
            for image in offload_binary::read(data()?).map_err(in_section)? {
                object.device_code.push(from_image(&image).ok_or_else(unknown_kind)?);
            }
        } else if let Some(id) = name.strip_prefix(bundle::MAGIC)
            && !id.starts_with("host-")
        {
            object.device_code.push(from_bundle_entry(id, data()?).ok_or_else(unknown_kind)?);
        }
    }
    Ok(object)
}

fn from_image<'a>(image: &Image<'a>) -> Option<DeviceCode<'a>> {
    let language = match image.producer {
        Producer::OpenMp => Language::OpenMp,
        Producer::Cuda => Language::Cuda,
        Producer::Hip => Language::Hip,
        Producer::Sycl => Language::Sycl,
        Producer::None | Producer::Other(_) => return None,
    };
    let features = image.string("feature").split_terminator(',').collect();
    let (triple, processor) = (image.triple(), image.arch());
    Some(DeviceCode { language, triple, processor, features, data: image.data })
}

fn from_bundle_entry<'a>(id: &'a str, data: &'a [u8]) -> Option<DeviceCode<'a>> {
    let Id { kind, triple, processor } = Id::parse(id)?;
    let language = match kind {
        "openmp" => Language::OpenMp,
        "cuda" => Language::Cuda,
        "hip" | "hipv4" => Language::Hip,
        "sycl" => Language::Sycl,
        _ => return None,
    };
    Some(DeviceCode { language, triple, processor, features: Vec::new(), data })
}
