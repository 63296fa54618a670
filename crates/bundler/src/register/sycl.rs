//! Registration with DPC++'s SYCL runtime. Upstream LLVM's has another layout.

use formats::sycl::{Property, PropertySet, Value};
use formats::{bundle, host};
use object::elf::{SHF_ALLOC, SHF_WRITE, SHT_PROGBITS};
use object::write::SectionId;

use super::Machine;
use super::builder::Field::{Null, Pointer, U8, U16, U32, U64};
use super::builder::{Builder, Field};
use super::code::Address;
use crate::Error;

const PRIORITY: u16 = 1;
const DESCRIPTOR_VERSION: Field = U16(1);
/// The last version of an image's record that has a manifest, which no runtime ever read.
const VERSION_WITH_MANIFEST: u16 = 2;
const KIND_SYCL: Field = U8(4);
/// The runtime tells the format from the image's first bytes.
const FORMAT_UNSTATED: Field = U8(0);
const FORMAT_COMPRESSED: Field = U8(4);
const PROPERTY_NUMBER: Field = U32(1);
const PROPERTY_BYTES: Field = U32(2);
const IMAGE_ALIGN: u64 = 16;

/// One module from `sycl-post-link`, in the form that the runtime loads.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct SyclImage<'a> {
    /// SPIR-V or native code.
    pub code: &'a [u8],
    /// The size that `code` expands to, if it is compressed with zstd.
    pub expanded_size: Option<usize>,
    /// The names of its kernels.
    pub kernels: Vec<&'a str>,
    /// What `sycl-post-link` found out about it.
    pub properties: Vec<PropertySet>,
}

/// The images for one target.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct SyclTarget<'a> {
    /// The first part of the triple, such as `spir64`.
    pub name: &'a str,
    /// For the device's compiler at run time.
    pub compile_options: &'a str,
    /// For the device's linker at run time.
    pub link_options: &'a str,
    /// At most 65535.
    pub images: Vec<SyclImage<'a>>,
}

/// Writes the object that carries the images of `targets` and registers them.
pub fn register_sycl(machine: Machine, targets: &[SyclTarget<'_>]) -> Result<Vec<u8>, Error> {
    register_sycl_as(machine, targets, VERSION_WITH_MANIFEST)
}

/// The same for a runtime that reads this `version` of an image's record.
pub fn register_sycl_as(
    machine: Machine,
    targets: &[SyclTarget<'_>],
    version: u16,
) -> Result<Vec<u8>, Error> {
    let mut builder = Builder::new(machine);
    // Only tools read this list of addresses and sizes.
    let index = builder.section(host::SYCL_INDEX, SHT_PROGBITS, SHF_ALLOC | SHF_WRITE);
    let index_start = builder.bytes_in(index, &[], IMAGE_ALIGN);

    let (mut register, mut unregister) = (Vec::new(), Vec::new());
    for target in targets {
        let descriptor = descriptor(&mut builder, target, index, version)?;
        builder.keep(index_start);
        register.push(builder.call("__sycl_register_lib", descriptor));
        unregister.push(builder.call("__sycl_unregister_lib", descriptor));
    }
    builder.at_start(PRIORITY, &register);
    builder.at_exit(PRIORITY, &unregister);
    builder.finish()
}

fn descriptor(
    builder: &mut Builder,
    target: &SyclTarget<'_>,
    index: SectionId,
    version: u16,
) -> Result<Address, Error> {
    let count = target.images.len();
    let count = u16::try_from(count)
        .map_err(|_| Error::TooManyImages { target: target.name.to_owned(), count })?;
    let section_name = format!("{}sycl-{}", bundle::MAGIC, target.name);
    let section = builder.section(&section_name, SHT_PROGBITS, SHF_ALLOC);
    let [name, compile_options, link_options] =
        [target.name, target.compile_options, target.link_options].map(|s| builder.c_string(s));

    let mut records = Vec::new();
    for image in &target.images {
        let code = builder.bytes_in(section, image.code, IMAGE_ALIGN);
        let size = image.expanded_size.unwrap_or(image.code.len());
        builder.record_in(index, &[Pointer(code), U64(size as u64)]);
        let [kernels_start, kernels_end] = kernels(builder, &image.kernels);
        let [sets_start, sets_end] = property_sets(builder, &image.properties);
        let format =
            if image.expanded_size.is_some() { FORMAT_COMPRESSED } else { FORMAT_UNSTATED };
        let mut record = vec![U16(version), KIND_SYCL, format, name, compile_options, link_options];
        if version <= VERSION_WITH_MANIFEST {
            record.extend([Null, Null]);
        }
        record.extend([Pointer(code), Pointer(code.plus(image.code.len()))]);
        record.extend([kernels_start, kernels_end, sets_start, sets_end]);
        records.push(record);
    }
    let [records, _] = builder.array(&records);
    Ok(builder.record(&[DESCRIPTOR_VERSION, U16(count), records, Null, Null]))
}

/// OpenMP's old entry layout, of which SYCL uses only the name.
fn kernels(builder: &mut Builder, names: &[&str]) -> [Field; 2] {
    let entry = |name: &&str| [Null, builder.c_string(name), U64(0), U32(0), U32(0)];
    let entries: Vec<_> = names.iter().map(entry).collect();
    builder.array(&entries)
}

fn property_sets(builder: &mut Builder, sets: &[PropertySet]) -> [Field; 2] {
    let mut records = Vec::new();
    for set in sets {
        let properties: Vec<_> = set.properties.iter().map(|p| property(builder, p)).collect();
        let [start, end] = builder.array(&properties);
        records.push([builder.c_string(&set.name), start, end]);
    }
    builder.array(&records)
}

fn property(builder: &mut Builder, property: &Property) -> [Field; 4] {
    let name = builder.c_string(&property.name);
    match &property.value {
        // A number takes the place of the size.
        Value::Number(number) => [name, Null, PROPERTY_NUMBER, U64((*number).into())],
        Value::Bytes(bytes) => {
            [name, Pointer(builder.bytes(bytes, 8)), PROPERTY_BYTES, U64(bytes.len() as u64)]
        }
    }
}
