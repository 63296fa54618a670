//! Finds the device code in a link's input.

use std::borrow::Cow;

use formats::bundle::{self, Id};
use formats::host::{self, HostFile, Section};
use formats::offload_binary::{self, Image};
use formats::{bitcode, fatbin};

use crate::parse::{Elf32, Elf64, by_format, host_file};
use crate::{EntryTables, Error, Language, Machine, entries};

const HIP_REGISTRATION: [&str; 3] =
    [host::HIP_WRAPPERS, entries::HIP_SECTION, entries::SHARED_SECTION];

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
    /// Target features such as `+ptx84`. Bundles record none, and our own link does not use them.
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
    /// The host's instruction set, or `None` if it is not supported.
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
    let of_bitcode = |bytes| Ok((Machine::of_triple(&bitcode::triple(bytes)?), true));
    let (machine, is_relocatable) =
        by_format(bytes, Machine::of_elf::<Elf32>, Machine::of_elf::<Elf64>, of_bitcode)?;
    if !is_relocatable {
        return Err(Error::NotRelocatable);
    }
    let file = host_file(bytes)?;
    let has = |section| file.has(section) == Ok(true);
    Ok(HostObject {
        device_code: unlinked_code(&file)?,
        has_hip_fatbin: file.has(bundle::HIP_SECTION).map_err(Error::Bitcode)?,
        has_relocatable_fatbin: has(fatbin::RELOCATABLE_SECTION),
        has_openmp_images: file.headers.is_some() && has(offload_binary::RELOCATABLE_SECTION),
        may_register_hip: HIP_REGISTRATION.into_iter().any(has),
        tables: EntryTables {
            has_own: has(entries::OPENMP_SECTION),
            has_shared: has(entries::SHARED_SECTION),
        },
        machine,
        host: None,
    })
}

/// Whether sections of this name are input to a device link, unless they are loaded.
pub(crate) fn is_for_device_link(section: &str) -> bool {
    section == offload_binary::SECTION || host::bundle_id(section).is_some()
}

fn unlinked_code<'a>(file: &HostFile<'a>) -> Result<Vec<DeviceCode<'a>>, Error> {
    let (mut found, mut is_merged, mut indivisible) = (Vec::new(), false, None);
    for section in file.sections(is_for_device_link) {
        let Section { name, header, data, damage } = section.map_err(Error::Bitcode)?;
        let (Some((_, header)), &Cow::Borrowed(data)) = (header, &data) else {
            for image in offload_binary::read(&data).map_err(Error::Embedded)? {
                let unknown = || Error::UnknownEntry(image.triple().to_owned());
                found.push(from_image(&image).ok_or_else(unknown)?.into_owned());
            }
            continue;
        };
        let unknown_kind = || Error::UnknownKind { section: name.into(), offset: header.offset };
        let in_section =
            |cause| Error::Container { section: name.into(), offset: header.offset, cause };
        match host::bundle_id(name) {
            // Device code that the program loads has been linked already.
            _ if header.is_loaded => {}
            _ if let Some(damage) = damage => return Err(Error::Damaged(damage.to_string())),
            // Each object that `ld -r` merged contributed one zero byte.
            Some(id) if is_host(id) => is_merged |= data.starts_with(&[0, 0]),
            Some(id) => {
                let files = if bitcode::is_bitcode(data) || data.iter().all(|&byte| byte == 0) {
                    bitcode::split(data).map_err(in_section)?
                } else {
                    indivisible = Some(name);
                    vec![data]
                };
                for file in files {
                    found.push(from_bundle_entry(id, file).ok_or_else(unknown_kind)?);
                }
            }
            None => {
                for image in offload_binary::read(data).map_err(in_section)? {
                    found.push(from_image(&image).ok_or_else(unknown_kind)?);
                }
            }
        }
    }
    match indivisible {
        Some(section) if is_merged => Err(Error::Merged { section: section.to_owned() }),
        _ => Ok(found),
    }
}

/// Bitcode has no sections to put entries in, so `-fgpu-rdc -flto` writes a bare bundle.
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

fn language(name: &str) -> Option<Language> {
    match name {
        "openmp" => Some(Language::OpenMp),
        "cuda" => Some(Language::Cuda),
        "hip" => Some(Language::Hip),
        "sycl" => Some(Language::Sycl),
        _ => None,
    }
}

fn from_image<'a>(image: &Image<'a>) -> Option<DeviceCode<'a>> {
    Some(DeviceCode {
        language: language(image.producer.name())?,
        triple: image.triple().into(),
        processor: image.arch().into(),
        features: image.string("feature").split_terminator(',').map(Cow::from).collect(),
        data: image.data.into(),
        is_bundled: false,
    })
}

fn from_bundle_entry<'a>(id: &'a str, data: &'a [u8]) -> Option<DeviceCode<'a>> {
    let Id { kind, triple, processor } = Id::parse(id)?;
    Some(DeviceCode {
        language: language(if kind == "hipv4" { "hip" } else { kind })?,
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
