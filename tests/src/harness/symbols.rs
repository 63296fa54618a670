//! The symbols of programs and device images, read with none of the code under test.

use std::collections::BTreeSet;

use goblin::elf::section_header::SHN_UNDEF;
use goblin::elf::sym::STB_LOCAL;
use goblin::elf::{Elf, Sym};

/// The names that a file defines for others to see, sorted.
pub(crate) fn exported(file: &[u8]) -> Vec<&str> {
    select(file, is_exported)
}

/// The names that a file uses and does not define, sorted.
pub(crate) fn undefined(file: &[u8]) -> Vec<&str> {
    select(file, |symbol| !is_defined(symbol))
}

/// The kernels of an AMD code object, sorted.
pub(crate) fn amd_kernels(image: &[u8]) -> Vec<&str> {
    exported(image).into_iter().filter_map(|name| name.strip_suffix(".kd")).collect()
}

/// For each kernel of an OpenMP image, the function that holds its target region, sorted.
pub(crate) fn target_regions(image: &[u8]) -> Vec<&str> {
    let functions = select(image, |symbol| is_exported(symbol) && symbol.is_function());
    let mut regions: Vec<_> = functions.into_iter().filter_map(enclosing_function).collect();
    regions.sort_unstable();
    regions
}

/// Reads `__omp_offloading_DEVICE_FILE_FUNCTION_lLINE`.
fn enclosing_function(kernel: &str) -> Option<&str> {
    let place = kernel.strip_prefix("__omp_offloading_")?.splitn(3, '_').nth(2)?;
    Some(place.rsplit_once("_l")?.0)
}

fn is_defined(symbol: &Sym) -> bool {
    symbol.st_shndx != SHN_UNDEF as usize
}

fn is_exported(symbol: &Sym) -> bool {
    is_defined(symbol) && symbol.st_bind() != STB_LOCAL
}

fn select(file: &[u8], wanted: impl Fn(&Sym) -> bool) -> Vec<&str> {
    let elf = Elf::parse(file).unwrap();
    let mut names = BTreeSet::new();
    for (symbols, strings) in [(&elf.syms, &elf.strtab), (&elf.dynsyms, &elf.dynstrtab)] {
        // The first symbol of a table stands for none.
        let symbols = symbols.iter().skip(1).filter(&wanted);
        names.extend(symbols.map(|symbol| strings.get_at(symbol.st_name).unwrap()));
    }
    names.into_iter().collect()
}
