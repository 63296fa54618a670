//! An object that has another's symbols and none of its code.

use formats::bitcode::External;
use object::elf::{SHF_ALLOC, SHF_WRITE, SHT_PROGBITS};

use super::Machine;
use super::builder::Builder;
use crate::Error;

/// An object that makes a linker take the same archive members as one with these `symbols` would.
/// The `mark` appears in the linked file if the stub was taken. Other objects may refer to its
/// `sections`' bounds.
pub fn stub(
    machine: Machine,
    symbols: &[External<'_>],
    sections: &[String],
    mark: &[u8],
) -> Result<Vec<u8>, Error> {
    let mut builder = Builder::new(machine);
    // Some of AArch64's relocations need an address to be aligned like the data there.
    let place = builder.bytes(mark, 16);
    symbols.iter().for_each(|symbol| builder.imitate(symbol, place));
    let mut kept = vec![place];
    for name in sections {
        let section = builder.section(name, SHT_PROGBITS, SHF_ALLOC | SHF_WRITE);
        kept.push(builder.bytes_in(section, &[0; 16], 16));
    }
    // No `--gc-sections` drops what the start-up code refers to.
    builder.at_start(super::PRIORITY, &kept);
    builder.finish()
}
