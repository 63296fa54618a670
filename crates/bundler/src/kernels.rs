//! Which kernels HIP host code can launch.
//!
//! For each kernel the host has a stub, whose own name starts with `__device_stub__`, and a
//! handle, which is named as the kernel is on the device.

use std::collections::{BTreeSet, HashSet};

use crate::entries::SYMBOL_PREFIX;
use crate::register::FATBIN_SYMBOL;
use crate::{Error, symbols};

const STUB: &str = "__device_stub__";

/// The kernels that a host object or host bitcode defines, sorted, and named as by
/// [`without_unit_postfix`].
pub fn hip_kernels(host: &[u8]) -> Result<Vec<String>, Error> {
    let defined = symbols(host)?.into_iter().filter(|symbol| symbol.is_defined);
    // LTO tells local symbols apart by a suffix.
    let names: HashSet<_> = defined.filter_map(|symbol| symbol.name.split('.').next()).collect();
    let kernel_of = |stub| readings(stub).into_iter().find(|name| names.contains(name.as_str()));
    let kernels: BTreeSet<_> = names.iter().copied().filter_map(kernel_of).collect();
    Ok(kernels.into_iter().collect())
}

/// The kernels that a CUDA object of the new driver can launch, as the device names them.
pub fn cuda_kernels(host: &[u8]) -> Result<Vec<String>, Error> {
    let symbols = symbols(host)?;
    let stubbed: HashSet<String> =
        symbols.iter().flat_map(|symbol| readings(symbol.name)).collect();
    let entries = symbols.iter().filter_map(|symbol| symbol.name.strip_prefix(SYMBOL_PREFIX));
    let is_kernel =
        |name: &&str| name.split("__intern__").next().is_some_and(|it| stubbed.contains(it));
    Ok(entries.filter(is_kernel).map(String::from).collect())
}

/// The OpenMP kernels that a host object or host bitcode can launch.
pub fn openmp_kernels(host: &[u8]) -> Result<Vec<String>, Error> {
    let entries = symbols(host)?.into_iter().filter_map(|it| it.name.strip_prefix(SYMBOL_PREFIX));
    Ok(entries.filter(|name| name.starts_with("__omp_offloading_")).map(String::from).collect())
}

/// Whether a host object or host bitcode tells a runtime about any kernel or variable.
pub fn registers_anything(host: &[u8]) -> Result<bool, Error> {
    let registers = |name: &str| name.starts_with(SYMBOL_PREFIX) || name.starts_with(FATBIN_SYMBOL);
    Ok(symbols(host)?.iter().any(|symbol| registers(symbol.name)))
}

/// Removes what `-fgpu-rdc` appends to a static kernel or variable to make it unique to its unit.
pub fn without_unit_postfix(symbol: &str) -> &str {
    match symbol.rsplit_once('.') {
        Some((rest, _unit)) => {
            rest.strip_suffix(".intern").or(rest.strip_suffix(".static")).unwrap_or(symbol)
        }
        None => symbol,
    }
}

/// What the kernel of `stub` may be called. A mangled identifier follows its length, but the
/// identifier before it may end in digits too.
fn readings(stub: &str) -> Vec<String> {
    let Some((before, after)) = stub.split_once(STUB) else { return Vec::new() };
    if before.is_empty() {
        return vec![after.to_owned()];
    }
    let first_digit = before.trim_end_matches(|c: char| c.is_ascii_digit()).len();
    let reading = |start| {
        let (scope, length) = before.split_at(start);
        let length = length.parse::<usize>().ok()?.checked_sub(STUB.len())?;
        Some(format!("{scope}{length}{after}"))
    };
    (first_digit..before.len()).filter_map(reading).collect()
}
