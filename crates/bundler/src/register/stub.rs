//! An object that has another's symbols and none of its code.

use formats::bitcode::External;

use super::Machine;
use super::builder::Builder;
use crate::Error;

/// An object that makes a linker take the same archive members as one with these `symbols` would.
/// Its only content is `mark`, so a linked file shows whether it was taken.
pub fn stub(machine: Machine, symbols: &[External<'_>], mark: &[u8]) -> Result<Vec<u8>, Error> {
    let mut builder = Builder::new(machine);
    // Some of AArch64's relocations need an address to be aligned like the data there.
    let place = builder.bytes(mark, 16);
    symbols.iter().for_each(|symbol| builder.imitate(symbol, place));
    // That keeps the mark from `--gc-sections`.
    builder.at_start(super::PRIORITY, &[place]);
    builder.finish()
}
