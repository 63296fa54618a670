//! Finds the device images in one file's bytes. It prints nothing.

mod bare;
pub(crate) mod containers;
mod host;
mod scan;
mod sycl;

use formats::{bitcode, bundle};
use goblin::elf::header::ELFMAG;

pub(crate) use self::bare::kind_of;
use crate::error::Error;
use crate::image::Unit;
use crate::span::Span;

/// Whether [`unit`] knows a file that starts with these few thousand bytes.
pub(crate) fn knows(start: &[u8]) -> bool {
    start.starts_with(ELFMAG)
        || bitcode::is_bitcode(start)
        || host::is_pe(start)
        || bundle::is_text(start)
        || containers::is_container(start)
        || bare::is_device_code(start)
}

/// With `scan`, also searches the bytes that no known structure accounts for.
pub(crate) fn unit(file: &Span, mut scan: bool) -> Unit {
    let mut unit = Unit::default();
    let mut searched = Vec::new();
    if let Err(error) = read(file, &mut unit, &mut searched) {
        // Device code outlives the headers that lead to it.
        scan |= file.starts_with(ELFMAG) || host::is_pe(file);
        unit.errors.extend(error);
    }
    if scan {
        scan::between(file, searched, &mut unit);
    }
    unit
}

/// Fails if the file's structure cannot be followed, with an error if that is due to damage.
fn read(file: &Span, unit: &mut Unit, searched: &mut Vec<Span>) -> Result<(), Option<Error>> {
    if containers::is_container(file) {
        containers::all(file, false).into_iter().for_each(|bundle| unit.add_bundle(bundle));
    } else if bundle::is_text(file) {
        unit.add_bundle(containers::text(file)?);
    } else if bare::is_device_code(file) {
        unit.add_loose(bare::image(file));
    } else if bitcode::is_bitcode(file) {
        host::bitcode(file, unit)?;
    } else if file.starts_with(ELFMAG) {
        return host::elf(file, unit, searched);
    } else if host::is_pe(file) {
        return Ok(host::pe(file, unit, searched)?);
    } else {
        return Err(None);
    }
    searched.push(file.clone());
    Ok(())
}
