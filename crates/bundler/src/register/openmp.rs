//! Registration with libomptarget.

use std::collections::BTreeSet;

use formats::offload_binary::{self, Image};
use object::elf::{ELFMAG, SHF_ALLOC, SHF_WRITE, SHT_PROGBITS, SectionType};
use object::{Object, ObjectSymbol};

use super::Machine;
use super::builder::Field::{Pointer, U32};
use super::builder::{Builder, Field};
use crate::Error;

/// The first that is not reserved for the C library, so that constructors may offload.
const PRIORITY: u16 = 101;

/// Writes the object that carries `images`, in that order, and registers them with the OpenMP
/// runtime of that LLVM release.
pub fn register_openmp(
    machine: Machine,
    llvm_major: u32,
    images: &[Image<'_>],
) -> Result<Vec<u8>, Error> {
    let mut builder = Builder::new(machine);
    let [entries_start, entries_end] = host_entries(&mut builder, llvm_major, images)?;

    // The runtime is given the bare images; the binaries around them are for inspection tools.
    let section_type = SectionType(offload_binary::SECTION_TYPE);
    let section = builder.section(offload_binary::SECTION, section_type, SHF_ALLOC);
    let mut records = Vec::new();
    for image in images {
        let (binary, offset) = offload_binary::write_and_locate(image, llvm_major);
        let start = builder.bytes_in(section, &binary, offload_binary::ALIGN as u64).plus(offset);
        let end = start.plus(image.data.len());
        records.push([Pointer(start), Pointer(end), entries_start, entries_end]);
    }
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

/// The bounds of the table of kernels and variables, which the linker gathers from host objects.
fn host_entries(
    builder: &mut Builder,
    llvm_major: u32,
    images: &[Image<'_>],
) -> Result<[Field; 2], Error> {
    let name = if llvm_major < 21 { "omp_offloading_entries" } else { "llvm_offload_entries" };

    // The linker defines the bounds only if the section exists.
    let section = builder.section(name, SHT_PROGBITS, SHF_ALLOC | SHF_WRITE);
    let no_entries = builder.record_in(section, &[]);
    builder.keep(no_entries);

    // Under `-z start-stop-gc`, lld's default, the bounds do not keep the host objects' entries
    // alive, and clang emits no other reference. An entry is named after its device symbol.
    for symbol in exported_symbols(images)? {
        let entry = builder.hidden_symbol(&[b".offloading.entry.", symbol].concat(), true);
        builder.keep(entry);
    }

    let bound = |prefix| builder.hidden_symbol(format!("{prefix}{name}").as_bytes(), false);
    Ok(["__start_", "__stop_"].map(bound).map(Pointer))
}

fn exported_symbols<'a>(images: &[Image<'a>]) -> Result<BTreeSet<&'a [u8]>, Error> {
    let mut names = BTreeSet::new();
    for image in images.iter().filter(|image| image.data.starts_with(&ELFMAG)) {
        let damaged = |error: object::Error| Error::DamagedImage {
            triple: image.triple().to_owned(),
            cause: error.to_string(),
        };
        let file = object::File::parse(image.data).map_err(damaged)?;
        for symbol in file.dynamic_symbols().chain(file.symbols()) {
            if symbol.is_global() && !symbol.is_undefined() {
                names.insert(symbol.name_bytes().map_err(damaged)?);
            }
        }
    }
    Ok(names)
}
