//! Which kernels host code can launch.
//!
//! For each kernel the host has a stub, whose own name starts with `__device_stub__`, and a
//! handle, which is named as the kernel is on the device.

use std::collections::{BTreeSet, HashSet};

use formats::bitcode;

use crate::entries::{self, SYMBOL_PREFIX};
use crate::{Error, Language, strings, symbols};

const STUB: &str = "__device_stub__";
/// The symbols by which HIP's host code refers to its fat binary. Both are followed by `_` and
/// the unit's ID, if it has one.
pub(crate) const FATBIN_SYMBOL: &str = "__hip_fatbin";
pub(crate) const HANDLE_SYMBOL: &str = "__hip_gpubin_handle";

/// The kernels that a host object or host bitcode defines, sorted, and named as by
/// [`without_unit_postfix`].
pub fn hip_kernels(host: &[u8]) -> Result<Vec<String>, Error> {
    let defined = symbols(host)?.into_iter().filter(|symbol| symbol.is_defined);
    // LTO tells local symbols apart by a suffix.
    let names: HashSet<_> = defined.filter_map(|symbol| symbol.name.split('.').next()).collect();
    let kernel_of =
        |stub| kernel_names(stub).into_iter().find(|name| names.contains(name.as_str()));
    let mut kernels: BTreeSet<_> = names.iter().copied().filter_map(kernel_of).collect();
    let named = named_to_runtime(host, Language::Hip);
    kernels.extend(named.iter().map(|name| without_unit_postfix(name).to_owned()));
    Ok(kernels.into_iter().collect())
}

/// The kernels that a CUDA object of the new driver can launch, as the device names them.
pub fn cuda_kernels(host: &[u8]) -> Result<Vec<String>, Error> {
    let symbols = symbols(host)?;
    let stubbed: HashSet<String> =
        symbols.iter().flat_map(|symbol| kernel_names(symbol.name)).collect();
    let entries = symbols.iter().filter_map(|symbol| symbol.name.strip_prefix(SYMBOL_PREFIX));
    let is_kernel =
        |name: &&str| name.split("__intern__").next().is_some_and(|it| stubbed.contains(it));
    let mut kernels = BTreeSet::from_iter(entries.filter(is_kernel).map(String::from));
    kernels.extend(named_to_runtime(host, Language::Cuda));
    Ok(kernels.into_iter().collect())
}

/// The kernels in an ELF object's table of entries, and the C++ ones that its code registers. That
/// finds static kernels even after `strip`; a kernel with a C name always keeps its symbols.
fn named_to_runtime(host: &[u8], language: Language) -> Vec<String> {
    let Ok(elf) = object::File::parse(host) else { return Vec::new() };
    let function =
        if language == Language::Hip { "__hipRegisterFunction" } else { "__cudaRegisterFunction" };
    let passed = strings::passed_to(&elf, function).into_iter().filter(|it| it.starts_with(b"_Z"));
    let mut names = entries::kernels_of(host, language).unwrap_or_default();
    names.extend(passed.map(|name| String::from_utf8_lossy(name).into_owned()));
    names
}

/// The kernels that a finished object registers. A stub's name gives candidates, and a matching
/// string in the object confirms one.
pub(crate) fn registered(host: &[u8], language: Language) -> Result<BTreeSet<String>, Error> {
    let stubs = symbols(host)?.into_iter().filter(|symbol| symbol.is_defined);
    let suggested: HashSet<_> = stubs.flat_map(|it| kernel_names(it.name)).collect();
    let mut kernels = BTreeSet::from_iter(named_to_runtime(host, language));
    let mut confirm = |text: &[u8]| {
        kernels.extend(str::from_utf8(text).ok().and_then(|it| suggested.get(it)).cloned());
        false
    };
    match object::File::parse(host) {
        Ok(elf) => _ = strings::constants(&elf).into_iter().any(confirm),
        Err(_) => _ = bitcode::any_text(host, &mut confirm).map_err(Error::Bitcode)?,
    }
    Ok(kernels)
}

/// The strings among the constant data of a linked file that could name a kernel.
pub fn names_in_data(linked: &[u8]) -> Vec<&str> {
    let Ok(elf) = object::File::parse(linked) else { return Vec::new() };
    let names = strings::constants(&elf).into_iter().filter_map(|text| {
        // Other data may come right before a string.
        let length = text.iter().rev().take_while(|byte| byte.is_ascii_graphic()).count();
        let text = str::from_utf8(&text[text.len() - length..]).ok()?;
        Some([text, &text[text.find("_Z").unwrap_or(0)..]])
    });
    names.flatten().map(without_unit_postfix).collect()
}

pub(crate) fn contains(bytes: &[u8], text: &str) -> bool {
    memchr::memmem::find(bytes, text.as_bytes()).is_some()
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

/// The names that the kernel of `stub` may have. A mangled identifier starts with its length, which
/// is ambiguous if the identifier before it ends in digits.
fn kernel_names(stub: &str) -> Vec<String> {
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
