//! The kernels in one device image, and what they use.

use std::collections::{BTreeSet, HashMap};
use std::fmt;

use formats::amdgpu::Launch;
use formats::elf::{self, File};
use formats::{amdgpu, cubin, spirv};
use goblin::elf::header::{EI_ABIVERSION, EM_AMDGPU};
use goblin::elf::note::NoteDataIterator;
use goblin::elf::section_header::{SHT_DYNSYM, SHT_NOTE, SHT_SYMTAB};
use goblin::elf::sym::Sym;
use serde::Serialize;

use crate::error::Error;
use crate::find;
use crate::image::{self, Format};
use crate::span::Span;

/// Substitutions let a short symbol stand for a name of any length.
const MAX_NAME_SIZE: usize = 64 << 10;

/// A figure that the image does not state is `None`.
#[derive(Default, Serialize)]
pub(crate) struct Kernel {
    pub(crate) name: String,
    pub(crate) symbol: String,
    pub(crate) size: Option<u64>,
    pub(crate) registers: Option<u32>,
    pub(crate) scalar_registers: Option<u32>,
    accumulation_registers: Option<u32>,
    pub(crate) shared: Option<u64>,
    pub(crate) scratch: Option<u64>,
    stack: Option<u64>,
    local: Option<u64>,
    pub(crate) spills: Option<u64>,
    vector_spills: Option<u32>,
    scalar_spills: Option<u32>,
    /// That of its symbol in a cubin.
    #[serde(skip)]
    pub(crate) index: usize,
    /// Its section and address in a code object.
    #[serde(skip)]
    pub(crate) start: (usize, u64),
}

impl Kernel {
    pub(crate) fn matches(&self, filter: &str) -> bool {
        self.name.contains(filter) || self.symbol.contains(filter)
    }

    fn named(symbol: &str) -> Self {
        let name = demangle(symbol).unwrap_or_else(|| symbol.into());
        Self { name, symbol: symbol.into(), ..Self::default() }
    }
}

/// `None` for a format that has no table of kernels.
pub(crate) fn read(data: &Span, stated: Format) -> Result<Option<Vec<Kernel>>, Error> {
    match (find::format_of(data), stated) {
        (Format::None, Format::Elf | Format::Cubin) => {
            Err(elf::damaged("its header is missing").into())
        }
        (Format::Fatbinary, _) => read_fatbin(data).map(Some),
        _ => read_bare(data),
    }
}

/// An offload binary may hold a whole fat binary as one image.
fn read_fatbin(data: &Span) -> Result<Vec<Kernel>, Error> {
    let images = find::containers::one(data)?.into_iter().collect::<Result<Vec<_>, _>>()?;
    let (found, errors) = image::read_all(&Vec::from_iter(&images), |_, data| read_bare(&data));
    let kernels = found.into_iter().flat_map(Option::unwrap_or_default).collect();
    errors.into_iter().next().map_or(Ok(kernels), Err)
}

fn read_bare(data: &[u8]) -> Result<Option<Vec<Kernel>>, Error> {
    Ok(Some(match find::format_of(data) {
        Format::Cubin => nvidia(&File::parse(data)?)?,
        Format::Elf if elf::machine(data) == Some(EM_AMDGPU) => amd(&File::parse(data)?)?,
        Format::SpirV => spirv::entry_points(data)?.into_iter().map(Kernel::named).collect(),
        _ => return Ok(None),
    }))
}

fn amd(file: &File<'_>) -> Result<Vec<Kernel>, Error> {
    if file.header.e_ident[EI_ABIVERSION] == 0 || file.sections.is_empty() {
        let what = "the kernels of code objects of version 2 or without sections";
        return Err(Error::Unsupported(what));
    }
    let (symbols, mut kernels) = (with_sizes(file)?, Vec::new());
    for note in metadata(file)? {
        let all = amdgpu::kernels(note)?;
        let all = all.iter().map(|it| (it, symbols.get(it.descriptor.trim_end_matches(".kd"))));
        kernels.extend(all.map(|(kernel, symbol)| Kernel {
            size: symbol.map(|it| it.st_size),
            start: symbol.map_or((0, 0), |it| (it.st_shndx, it.st_value)),
            registers: Some(kernel.vgprs),
            scalar_registers: Some(kernel.sgprs),
            accumulation_registers: kernel.agprs,
            shared: Some(kernel.shared.into()),
            scratch: Some(kernel.scratch.into()),
            spills: Some(u64::from(kernel.vgpr_spills) + u64::from(kernel.sgpr_spills)),
            vector_spills: Some(kernel.vgpr_spills),
            scalar_spills: Some(kernel.sgpr_spills),
            ..Kernel::named(kernel.name)
        }));
    }
    Ok(kernels)
}

fn metadata<'a>(file: &File<'a>) -> Result<Vec<&'a [u8]>, Error> {
    let mut notes = Vec::new();
    for section in file.sections.iter().filter(|section| section.sh_type == SHT_NOTE) {
        let data = file.data(section)?;
        for note in (NoteDataIterator { data, size: data.len(), offset: 0, ctx: (4, file.context) })
        {
            let note = note.map_err(elf::damaged)?;
            notes.extend(((note.name, note.n_type) == amdgpu::METADATA_NOTE).then_some(note.desc));
        }
    }
    Ok(notes)
}

/// Assembly often states no size for a function, which then ends where the next one starts.
fn with_sizes<'a>(file: &File<'a>) -> Result<HashMap<&'a str, Sym>, Error> {
    let functions = functions(file)?;
    let starts = BTreeSet::from_iter(functions.iter().map(|(_, _, it)| (it.st_shndx, it.st_value)));
    let up_to_next = |Sym { st_shndx, st_value, .. }: Sym| {
        let section = file.sections.get(st_shndx)?;
        let next = starts.range((st_shndx, st_value)..).nth(1).filter(|it| it.0 == st_shndx);
        next.map_or(section.sh_addr.checked_add(section.sh_size), |it| Some(it.1))?
            .checked_sub(st_value)
    };
    let size =
        |symbol: Sym| if symbol.st_size > 0 { Some(symbol.st_size) } else { up_to_next(symbol) };
    Ok(functions
        .into_iter()
        .filter_map(|(_, name, symbol)| Some((name, Sym { st_size: size(symbol)?, ..symbol })))
        .collect())
}

/// What the kernels of a code object or a cubin say about their launches, by their symbols.
/// A cubin fills in only the name and the most threads.
pub(crate) fn launches(image: &[u8]) -> Result<HashMap<&str, Launch<'_>>, Error> {
    let mut launches = HashMap::new();
    if !matches!(find::format_of(image), Format::Elf | Format::Cubin) {
        return Ok(launches);
    }
    let file = File::parse(image)?;
    for note in metadata(&file)? {
        launches.extend(amdgpu::launches(note)?.into_iter().map(|it| (it.name, it)));
    }
    for section in &file.sections {
        if let Some(name) = file.name(section).strip_prefix(".nv.info.") {
            let most_threads = cubin::most_threads(file.data(section)?)?;
            launches.insert(name, Launch { name, most_threads, ..Launch::default() });
        }
    }
    Ok(launches)
}

fn nvidia(file: &File<'_>) -> Result<Vec<Kernel>, Error> {
    let usages = cubin::usage(file.data_of(cubin::INFO_SECTION)?)?;
    let sections = |prefix| -> HashMap<_, _> {
        let sections = file.sections.iter();
        sections.filter_map(|it| Some((file.name(it).strip_prefix(prefix)?, it))).collect()
    };
    let [text, shared, local] = [".text.", ".nv.shared.", ".nv.local."].map(sections);
    let functions = functions(file)?.into_iter();
    let kernels = functions.filter(|(_, _, symbol)| symbol.st_other & cubin::KERNEL_FLAG != 0);
    let describe = |(index, name, symbol): (usize, &str, Sym)| {
        let usage = usages.get(&index).unwrap_or(&cubin::Usage::UNSTATED);
        let [shared, local] = [&shared, &local].map(|it| it.get(name).map_or(0, |it| it.sh_size));
        let stack = usage.stack.map(u64::from);
        Kernel {
            size: Some(symbol.st_size),
            // Hand-assembled kernels have no attribute, only the older field.
            registers: usage.registers.or_else(|| text.get(name).map(|it| it.sh_info >> 24)),
            shared: Some(shared),
            scratch: stack.map(|stack| stack.saturating_add(local)),
            stack,
            local: Some(local),
            index,
            ..Kernel::named(name)
        }
    };
    Ok(kernels.map(describe).collect())
}

/// The functions that the file defines, each with its symbol's index and name.
fn functions<'a>(file: &File<'a>) -> Result<Vec<(usize, &'a str, Sym)>, Error> {
    let table = |kind| file.sections.iter().find(|section| section.sh_type == kind);
    let Some(table) = table(SHT_SYMTAB).or(table(SHT_DYNSYM)) else { return Ok(Vec::new()) };
    let (symbols, names) = file.symbols(table)?;
    let defined = symbols.iter().enumerate().filter(|(_, it)| it.is_function() && it.st_shndx != 0);
    Ok(defined.map(|(index, it)| (index, elf::string(names, it.st_name), it)).collect())
}

fn demangle(symbol: &str) -> Option<String> {
    struct Bounded(String);
    impl fmt::Write for Bounded {
        fn write_str(&mut self, text: &str) -> fmt::Result {
            self.0.push_str(text);
            if self.0.len() > MAX_NAME_SIZE { Err(fmt::Error) } else { Ok(()) }
        }
    }
    // Without the prefix, a C kernel named `f` would be read as the type `float`.
    symbol.strip_prefix("_Z")?;
    let mut name = Bounded(String::new());
    // DPC++ appends `_with_offset` to a finished symbol.
    let (parsed, suffix) = cpp_demangle::Symbol::with_tail(symbol.as_bytes()).ok()?;
    parsed.structured_demangle(&mut name, &cpp_demangle::DemangleOptions::new()).ok()?;
    // SYCL names a kernel by the symbol of its type's name.
    let name = name.0.strip_prefix("typeinfo name for ").unwrap_or(&name.0);
    let suffix = str::from_utf8(suffix).ok()?;
    // A clone's number ends at the first letter, but a unit's ID is hexadecimal.
    Some(match name.strip_suffix(']').filter(|_| symbol.contains(".intern.")) {
        Some(name) => [name, suffix, "]"].concat(),
        None => [name, suffix].concat(),
    })
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_units_id_stays_whole() {
        assert_eq!(super::demangle("_ZL1kv.intern.49a1").unwrap(), "k() [clone .intern.49a1]");
    }
}
