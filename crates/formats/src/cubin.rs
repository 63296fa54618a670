//! Reads the processor and the kernels' resources from a cubin's ELF header and attributes.

use std::collections::HashMap;

use crate::Error;
use crate::reader::Reader;

/// The section that [`usage`] reads.
pub const INFO_SECTION: &str = ".nv.info";
/// The section that [`processor`] reads.
pub const COMPAT_SECTION: &str = ".nv.compat";
/// The bit of `st_other` that makes a function a kernel.
pub const KERNEL_FLAG: u8 = 0x10;

const FORMAT_WITH_DATA: u8 = 4;
const MOST_THREADS: u8 = 0x05;
const SUFFIX_A: u8 = 0x09;
const REQUIRED_THREADS: u8 = 0x10;
const STACK_SIZE: u8 = 0x12;
const REGISTERS: u8 = 0x2f;
const FLAG_SUFFIX_A: u32 = 0x800;

/// The processor, such as `sm_90a`. Only a fat binary records the suffix `f`.
pub fn processor(abi_version: u8, flags: u32, compat: &[u8]) -> Result<String, Error> {
    let (sm, is_specific) = if abi_version < 8 {
        (flags as u8, flags & FLAG_SUFFIX_A != 0)
    } else {
        let attributes = attributes(compat)?;
        ((flags >> 8) as u8, attributes.iter().any(|it| it.name == SUFFIX_A && it.value == 1))
    };
    Ok(format!("sm_{sm}{}", if is_specific { "a" } else { "" }))
}

/// What each thread of a function needs.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Usage {
    /// Registers.
    pub registers: Option<u32>,
    /// Bytes of stack; `None` where recursion leaves that open.
    pub stack: Option<u32>,
}

impl Usage {
    /// The usage of a function without attributes.
    pub const UNSTATED: Self = Self { registers: None, stack: Some(0) };
}

/// The usage of each function, by the index of its symbol.
pub fn usage(info: &[u8]) -> Result<HashMap<usize, Usage>, Error> {
    let mut functions = HashMap::new();
    for Attribute { name, mut data, .. } in attributes(info)? {
        if let REGISTERS | STACK_SIZE = name {
            let usage = functions.entry(data.u32()? as usize).or_insert(Usage::UNSTATED);
            let value = Some(data.u32()?).filter(|&value| value != u32::MAX);
            match name {
                REGISTERS => usage.registers = value,
                _ => usage.stack = value,
            }
        }
    }
    Ok(functions)
}

/// The largest block that a kernel's own `.nv.info.NAME` allows, if it has a bound.
#[doc(hidden)]
pub fn most_threads(info: &[u8]) -> Result<Option<u64>, Error> {
    let bound =
        attributes(info)?.into_iter().find(|it| matches!(it.name, MOST_THREADS | REQUIRED_THREADS));
    let Some(Attribute { mut data, .. }) = bound else { return Ok(None) };
    let extents = [data.u32()?, data.u32()?, data.u32()?].map(u64::from);
    Ok(Some(extents.into_iter().fold(1, u64::saturating_mul)))
}

struct Attribute<'a> {
    name: u8,
    value: u16,
    data: Reader<'a>,
}

fn attributes(bytes: &[u8]) -> Result<Vec<Attribute<'_>>, Error> {
    let mut input = Reader::new("a cubin's attribute", bytes);
    let mut attributes = Vec::new();
    while !input.bytes().is_empty() {
        let ([format, name], value) = (input.u16()?.to_le_bytes(), input.u16()?);
        let size = if format == FORMAT_WITH_DATA { value } else { 0 };
        attributes.push(Attribute { name, value, data: input.take("an attribute", size.into())? });
    }
    Ok(attributes)
}
