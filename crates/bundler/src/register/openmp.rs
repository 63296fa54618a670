//! Registration with libomptarget.

use formats::offload_binary::{self, Image};
use object::elf::{ELFMAG, SHF_ALLOC, SHT_PROGBITS, SectionType};
use object::{Object, ObjectSymbol};

use super::builder::Builder;
use super::builder::Field::{Pointer, U32};
use super::{Machine, PRIORITY};
use crate::{Error, entries};

/// Writes the object that carries `images`, in that order, and registers them with the OpenMP
/// runtime of that LLVM release. `has_entries` says that the host has a kernel or variable.
pub fn register_openmp(
    machine: Machine,
    llvm_major: u32,
    images: &[Image<'_>],
    has_entries: bool,
) -> Result<Vec<u8>, Error> {
    let section = (offload_binary::SECTION, SectionType(offload_binary::SECTION_TYPE));
    register_in(section, machine, llvm_major, images, has_entries)
}

/// Like [`register_openmp`], for a partial link. It uses another section name and type, or else the
/// images would be merged with unlinked device code, and clang would link them again.
pub fn register_openmp_relocatable(
    machine: Machine,
    llvm_major: u32,
    images: &[Image<'_>],
    has_entries: bool,
) -> Result<Vec<u8>, Error> {
    let section = (offload_binary::RELOCATABLE_SECTION, SHT_PROGBITS);
    register_in(section, machine, llvm_major, images, has_entries)
}

fn register_in(
    (section_name, section_type): (&str, SectionType),
    machine: Machine,
    llvm_major: u32,
    images: &[Image<'_>],
    has_entries: bool,
) -> Result<Vec<u8>, Error> {
    let mut builder = Builder::new(machine);
    let table = entries::section_of(llvm_major);
    let bounds = match has_entries {
        true => builder.entry_table(table, exported_symbols(images)?),
        // The runtime identifies a table by its address, so even an empty one needs its own.
        false => [builder.record(&[U32(0)]); 2],
    };
    let [entries_start, entries_end] = bounds.map(Pointer);

    // The runtime is given the bare images; the binaries around them are for inspection tools.
    let section = builder.section(section_name, section_type, SHF_ALLOC);
    let (mut binaries, mut places) = (Vec::new(), Vec::new());
    for image in images {
        places.push((offload_binary::append(&mut binaries, image, llvm_major), image.data.len()));
    }
    let first = builder.fill(section, binaries, offload_binary::ALIGN as u64);
    let records = Vec::from_iter(places.into_iter().map(|(start, size)| {
        [Pointer(first.plus(start)), Pointer(first.plus(start + size)), entries_start, entries_end]
    }));
    let [records, _] = builder.array(&records);
    let descriptor =
        builder.record(&[U32(images.len() as u32), records, entries_start, entries_end]);

    // Through `atexit`, the images are released before the statics that registering constructed.
    let register = builder.call("__tgt_register_lib", descriptor);
    let unregister = builder.call("__tgt_unregister_lib", descriptor);
    let unregister_at_exit = builder.call("atexit", unregister);
    builder.at_start(PRIORITY, &[register, unregister_at_exit]);
    builder.finish()
}

fn exported_symbols<'a>(images: &[Image<'a>]) -> Result<Vec<&'a [u8]>, Error> {
    let mut names = Vec::new();
    for image in images.iter().filter(|image| image.data.starts_with(&ELFMAG)) {
        let damaged = |error: object::Error| Error::DamagedImage {
            triple: image.triple().to_owned(),
            cause: error.to_string(),
        };
        let file = object::File::parse(image.data).map_err(damaged)?;
        // A cubin has no dynamic symbols.
        let has_dynamic = file.dynamic_symbol_table().is_some();
        for symbol in if has_dynamic { file.dynamic_symbols() } else { file.symbols() } {
            if symbol.is_global() && !symbol.is_undefined() {
                names.push(symbol.name_bytes().map_err(damaged)?);
            }
        }
    }
    Ok(names)
}
