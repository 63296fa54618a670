//! Finds the device images in one file's bytes. It prints nothing.

mod bare;
pub(crate) mod containers;
mod host;
mod scan;
mod sycl;
mod windows;

use formats::{bitcode, bundle, container};
use goblin::elf::header::ELFMAG;

pub(crate) use self::bare::format_of;
use crate::error::Error;
use crate::image::Unit;
use crate::span::Span;

/// Whether [`unit`] knows a file that starts with these few thousand bytes.
pub(crate) fn knows(start: &[u8]) -> bool {
    start.starts_with(ELFMAG)
        || bitcode::is_bitcode(start)
        || windows::is_pe(start)
        || windows::is_coff(start)
        || bundle::is_text(start)
        || container::is_container(start)
        || bare::is_device_code(start)
}

/// With `scan`, also searches the bytes that no known structure accounts for.
pub(crate) fn unit(file: &Span, scan: bool) -> Unit {
    let mut unit = Unit::default();
    let searched = read(file, &mut unit).map_err(|error| unit.errors.push(error)).ok().flatten();
    // Device code may be intact although the headers that lead to it are damaged or missing.
    if scan || searched.is_none() {
        scan::between(file, searched.unwrap_or_default(), &mut unit);
    }
    unit
}

/// Returns the parts that it read, or `None` if the file has no structure to follow.
fn read(file: &Span, unit: &mut Unit) -> Result<Option<Vec<Span>>, Error> {
    if container::is_container(file) {
        containers::all(file, false).into_iter().for_each(|bundle| unit.add_bundle(bundle));
    } else if bundle::is_text(file) {
        unit.add_bundle(containers::text(file)?);
    } else if bare::is_device_code(file) {
        unit.add_loose(bare::image(file));
    } else if bitcode::is_bitcode(file) {
        host::bitcode(file, unit)?;
    } else if file.starts_with(ELFMAG) {
        return host::elf(file, unit);
    } else if windows::is_pe(file) || windows::is_coff(file) {
        return windows::read(file, unit).map(Some);
    } else {
        return Ok(None);
    }
    Ok(Some(vec![file.clone()]))
}
