//! The symbols of host and device code, whether it is ELF or bitcode.

use formats::bitcode::{self, External, Role, Symbol};
use object::read::elf::{FileHeader, SectionHeader, Sym};
use object::{Object, ObjectSection, elf};

use crate::Error;
use crate::parse::{self, Elf32, Elf64, by_format};

/// The functions and variables that `code` defines or refers to, local ones included. Names that
/// are not UTF-8 are left out.
pub fn symbols(code: &[u8]) -> Result<Vec<Symbol<'_>>, Error> {
    by_format(code, elf_symbols::<Elf32>, elf_symbols::<Elf64>, bitcode::symbols)
}

/// The names of those [`symbols`] that `code` defines for other files.
pub fn definitions(code: &[u8]) -> Result<Vec<&str>, Error> {
    Ok(symbols(code)?.iter().filter(|it| it.is_defined && !it.is_local).map(|it| it.name).collect())
}

/// The global symbols of `code`, from which a linker decides which archive members to take.
pub fn externals(code: &[u8]) -> Result<Vec<External<'_>>, Error> {
    by_format(code, elf_externals::<Elf32>, elf_externals::<Elf64>, bitcode::externals)
}

/// The sections of `code` whose bounds a linker offers as `__start_NAME` and `__stop_NAME`.
pub fn bounded_sections(code: &[u8]) -> Vec<String> {
    let mut names = match object::File::parse(code) {
        Ok(elf) => elf.sections().filter_map(|it| Some(it.name().ok()?.to_owned())).collect(),
        Err(_) => bitcode::section_names(code).unwrap_or_default(),
    };
    let is_in_identifier = |byte: u8| byte.is_ascii_alphanumeric() || byte == b'_';
    names.retain(|name| !name.is_empty() && name.bytes().all(is_in_identifier));
    names.sort();
    names.dedup();
    names
}

/// The name under which programs load a shared library.
pub fn soname(library: &[u8]) -> Option<String> {
    let (header, endian) = parse::elf64(library).ok()?;
    let table = header.sections(endian, library).ok()?.dynamic_table(endian, library).ok()?;
    let entry = table.iter().find(|entry| entry.tag == elf::DT_SONAME)?;
    String::from_utf8(table.string(entry).ok()?.into()).ok()
}

fn elf_externals<Elf: FileHeader>(code: &[u8]) -> object::Result<Vec<External<'_>>> {
    let header = Elf::parse(code)?;
    let endian = header.endian()?;
    let table = header.sections(endian, code)?.symbols(endian, code, elf::SHT_SYMTAB)?;
    let external = |symbol: &Elf::Sym| {
        Ok(External {
            name: table.symbol_name(endian, symbol)?,
            role: match symbol.st_shndx(endian) {
                elf::SHN_UNDEF => Role::Reference,
                elf::SHN_COMMON => Role::Common,
                _ => Role::Definition,
            },
            is_weak: symbol.is_weak(),
            is_thread_local: symbol.st_type() == elf::STT_TLS,
            is_exported: symbol.st_visibility() != elf::STV_HIDDEN,
        })
    };
    table.iter().filter(|symbol| !symbol.is_local()).map(external).collect()
}

fn elf_symbols<Elf: FileHeader>(code: &[u8]) -> object::Result<Vec<Symbol<'_>>> {
    let header = Elf::parse(code)?;
    let endian = header.endian()?;
    let sections = header.sections(endian, code)?;
    let mut table = sections.symbols(endian, code, elf::SHT_SYMTAB)?;
    if table.is_empty() {
        table = sections.symbols(endian, code, elf::SHT_DYNSYM)?;
    }

    let mut symbols = Vec::with_capacity(table.len());
    for (index, symbol) in table.enumerate() {
        let is_label = symbol.is_local() && symbol.st_type() == elf::STT_NOTYPE;
        if is_label || matches!(symbol.st_type(), elf::STT_SECTION | elf::STT_FILE) {
            continue;
        }
        let name = str::from_utf8(table.symbol_name(endian, symbol)?).unwrap_or_default();
        if name.is_empty() {
            continue;
        }
        let section = table.symbol_section(endian, symbol, index)?;
        let section = section.and_then(|section| sections.section(section).ok());
        let section_align: u64 = section.map_or(1, |section| section.sh_addralign(endian).into());
        let value: u64 = symbol.st_value(endian).into();
        symbols.push(Symbol {
            name,
            is_defined: !symbol.is_undefined(endian),
            is_weak: symbol.is_weak(),
            is_local: symbol.is_local(),
            align: 1 << (value | section_align.max(1)).trailing_zeros(),
        });
    }
    Ok(symbols)
}
