//! Finds the device code in a link's input.

use std::borrow::Cow;

use formats::bundle::{self, Id};
use formats::offload_binary::{self, Image, Producer};
use formats::{bitcode, fatbin};
use object::elf::{self, FileHeader32, FileHeader64};
use object::read::elf::{FileHeader, SectionHeader};
use object::{Endianness, FileKind};

use crate::error::{Error, damaged};
use crate::{EntryTables, Machine, entries};

const HIP_REGISTRATION: [&str; 3] =
    [".hipFatBinSegment", entries::HIP_SECTION, entries::SHARED_SECTION];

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

/// One target's code from one translation unit. Only what was embedded in bitcode, or
/// compressed, is owned.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct DeviceCode<'a> {
    /// Which runtime it is for.
    pub language: Language,
    /// The target triple.
    pub triple: Cow<'a, str>,
    /// The target ID, or `""`.
    pub processor: Cow<'a, str>,
    /// Target features such as `+ptx84`. Bundles record none.
    pub features: Vec<Cow<'a, str>>,
    /// Bitcode or a relocatable object.
    pub data: Cow<'a, [u8]>,
    /// Whether it is a bundle's entry, and not from `.llvm.offloading`.
    pub is_bundled: bool,
}

/// What a link's input carries besides host code.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct HostObject<'a> {
    /// The code that is still to be linked, in the order of the file.
    pub device_code: Vec<DeviceCode<'a>>,
    /// Whether there is finished HIP code, which needs only the runtime.
    pub has_hip_fatbin: bool,
    /// Whether there is CUDA code that only NVIDIA's kind of device link can take.
    pub has_relocatable_fatbin: bool,
    /// Whether there are OpenMP images from a partial link, which need only the runtime.
    pub has_openmp_images: bool,
    /// Whether its sections suggest host code that has HIP kernels registered.
    pub may_register_hip: bool,
    /// Where its OpenMP entries are.
    pub tables: EntryTables,
    /// What the host code is for. `None` for any other host.
    pub machine: Option<Machine>,
    /// If the file is a bare bundle, the entry that the linker must be given in its place.
    pub host: Option<Cow<'a, [u8]>>,
}

/// Reads a relocatable ELF file, host bitcode or a bare bundle, compressed or not. Anything else
/// is [`Error::NotElf`]. Without device code, little more than the section names is touched.
pub fn read_object(bytes: &[u8]) -> Result<HostObject<'_>, Error> {
    if bytes.starts_with(bundle::MAGIC.as_bytes()) {
        read_bundle(bytes)
    } else if bytes.starts_with(bundle::COMPRESSED_MAGIC.as_bytes()) {
        read_bundle(&bundle::expand_all(bytes).map_err(Error::Bundle)?).map(HostObject::into_owned)
    } else {
        read_host(bytes)
    }
}

fn read_host(bytes: &[u8]) -> Result<HostObject<'_>, Error> {
    match FileKind::parse(bytes) {
        Ok(FileKind::Elf32) => read_elf::<FileHeader32<Endianness>>(bytes),
        Ok(FileKind::Elf64) => read_elf::<FileHeader64<Endianness>>(bytes),
        _ if bitcode::is_bitcode(bytes) => read_bitcode(bytes),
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

    let mut object = HostObject { machine: Machine::of_elf(header, endian), ..Default::default() };
    let mut is_merged = false;
    let mut indivisible = None;
    for section in sections.iter() {
        let name = sections.section_name(endian, section).map_err(damaged)?;
        object.has_hip_fatbin |= name == bundle::HIP_SECTION.as_bytes();
        object.has_relocatable_fatbin |= name == fatbin::RELOCATABLE_SECTION.as_bytes();
        object.has_openmp_images |= name == offload_binary::RELOCATABLE_SECTION.as_bytes();
        object.may_register_hip |= HIP_REGISTRATION.iter().any(|it| name == it.as_bytes());
        object.tables.has_own |= name == entries::OPENMP_SECTION.as_bytes();
        object.tables.has_shared |= name == entries::SHARED_SECTION.as_bytes();
        // Device code that the program loads has been linked already.
        if section.sh_flags(endian).contains(elf::SHF_ALLOC) {
            continue;
        }
        let Ok(name) = str::from_utf8(name) else { continue };
        let data = || section.data(endian, bytes).map_err(damaged);
        let offset = section.sh_offset(endian).into();
        let unknown_kind = || Error::UnknownKind { section: name.to_owned(), offset };
        let in_section = |cause| Error::Container { section: name.to_owned(), offset, cause };

        if name == offload_binary::SECTION {
            for image in offload_binary::read(data()?).map_err(in_section)? {
                object.device_code.push(from_image(&image).ok_or_else(unknown_kind)?);
            }
        } else if let Some(id) = name.strip_prefix(bundle::MAGIC) {
            let data = data()?;
            let files = if is_host(id) {
                // Each object that `ld -r` merged gave one zero byte.
                is_merged |= data.starts_with(&[0, 0]);
                continue;
            } else if bitcode::is_bitcode(data) || data.iter().all(|&byte| byte == 0) {
                bitcode::split(data).map_err(in_section)?
            } else {
                indivisible = Some(name);
                vec![data]
            };
            for file in files {
                object.device_code.push(from_bundle_entry(id, file).ok_or_else(unknown_kind)?);
            }
        }
    }
    match indivisible {
        Some(section) if is_merged => Err(Error::Merged { section: section.to_owned() }),
        _ => Ok(object),
    }
}

fn read_bitcode(bytes: &[u8]) -> Result<HostObject<'_>, Error> {
    let mut device_code = Vec::new();
    for embedded in bitcode::embedded_objects(bytes).map_err(Error::Bitcode)? {
        for image in offload_binary::read(&embedded).map_err(Error::Embedded)? {
            let unknown = || Error::UnknownEntry(image.triple().to_owned());
            device_code.push(from_image(&image).ok_or_else(unknown)?.into_owned());
        }
    }
    let has = |section| bitcode::has_data_in(bytes, section) == Ok(true);
    Ok(HostObject {
        device_code,
        tables: EntryTables {
            has_own: has(entries::OPENMP_SECTION),
            has_shared: has(entries::SHARED_SECTION),
        },
        has_hip_fatbin: bitcode::has_data_in(bytes, bundle::HIP_SECTION).map_err(Error::Bitcode)?,
        has_relocatable_fatbin: has(fatbin::RELOCATABLE_SECTION),
        has_openmp_images: false,
        may_register_hip: HIP_REGISTRATION.into_iter().any(has),
        machine: Machine::of_triple(&bitcode::triple(bytes).map_err(Error::Bitcode)?),
        host: None,
    })
}

/// Bitcode has no sections to put entries in, so `-fgpu-rdc -flto` bundles it with them.
fn read_bundle(bytes: &[u8]) -> Result<HostObject<'_>, Error> {
    let entries = bundle::read(bytes).map_err(Error::Bundle)?.into_iter().flatten();
    let (hosts, devices): (Vec<_>, Vec<_>) =
        entries.filter(|entry| !entry.data.is_empty()).partition(|entry| is_host(entry.id));
    let [host] = hosts[..] else { return Err(Error::HostEntries(hosts.len())) };
    let mut object = read_host(host.data).map_err(|cause| Error::HostEntry(cause.into()))?;
    object.host = Some(host.data.into());
    for entry in devices {
        let unknown = || Error::UnknownEntry(entry.id.to_owned());
        object.device_code.push(from_bundle_entry(entry.id, entry.data).ok_or_else(unknown)?);
    }
    Ok(object)
}

fn is_host(id: &str) -> bool {
    id.starts_with("host-")
}

fn from_image<'a>(image: &Image<'a>) -> Option<DeviceCode<'a>> {
    let language = match image.producer {
        Producer::OpenMp => Language::OpenMp,
        Producer::Cuda => Language::Cuda,
        Producer::Hip => Language::Hip,
        Producer::Sycl => Language::Sycl,
        Producer::None | Producer::Other(_) => return None,
    };
    Some(DeviceCode {
        language,
        triple: image.triple().into(),
        processor: image.arch().into(),
        features: image.string("feature").split_terminator(',').map(Cow::from).collect(),
        data: image.data.into(),
        is_bundled: false,
    })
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
    Some(DeviceCode {
        language,
        triple: triple.into(),
        processor: processor.into(),
        features: Vec::new(),
        data: data.into(),
        is_bundled: true,
    })
}

impl HostObject<'_> {
    fn into_owned(self) -> HostObject<'static> {
        HostObject {
            device_code: self.device_code.into_iter().map(DeviceCode::into_owned).collect(),
            has_hip_fatbin: self.has_hip_fatbin,
            has_relocatable_fatbin: self.has_relocatable_fatbin,
            has_openmp_images: self.has_openmp_images,
            may_register_hip: self.may_register_hip,
            tables: self.tables,
            machine: self.machine,
            host: self.host.map(|host| Cow::Owned(host.into_owned())),
        }
    }
}

impl DeviceCode<'_> {
    fn into_owned(self) -> DeviceCode<'static> {
        let owned = |text: Cow<'_, str>| Cow::Owned(text.into_owned());
        DeviceCode {
            language: self.language,
            triple: owned(self.triple),
            processor: owned(self.processor),
            features: self.features.into_iter().map(owned).collect(),
            data: Cow::Owned(self.data.into_owned()),
            is_bundled: self.is_bundled,
        }
    }
}
