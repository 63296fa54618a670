//! The names of the kernels in a SPIR-V module.

use crate::Error;
use crate::reader::Reader;

/// The first bytes of a little-endian module.
pub const MAGIC: &[u8] = b"\x03\x02\x23\x07";

const HEADER_SIZE: u64 = 20;
const OP_ENTRY_POINT: u16 = 15;
const OP_FUNCTION: u16 = 54;

/// The entry points, which all come before the first function.
pub fn entry_points(bytes: &[u8]) -> Result<Vec<&str>, Error> {
    let mut input = Reader::new("a SPIR-V instruction", bytes);
    input.take("the SPIR-V header", HEADER_SIZE)?.magic("SPIR-V", MAGIC)?;
    let mut names = Vec::new();
    while !input.bytes().is_empty() {
        let mut first_word = input;
        let (opcode, words) = (first_word.u16()?, first_word.u16()?);
        if words == 0 {
            return Err(input.expected("a SPIR-V instruction of at least one word"));
        }
        let instruction = input.take("a SPIR-V instruction", u64::from(words) * 4)?;
        match opcode {
            // The name follows the opcode, the execution model and the function's number.
            OP_ENTRY_POINT => {
                names.push(instruction.from("a kernel's name", 12)?.text_until_nul()?)
            }
            OP_FUNCTION => break,
            _ => {}
        }
    }
    Ok(names)
}
