//! Builds an object of constant C data, and of calls that run at start-up and exit.

use foldhash::HashSet;
use formats::bitcode::{External, Role};
use object::elf::{self, SHF_ALLOC, SHF_WRITE, SectionType};
use object::write::{Object, Relocation, SectionId, StandardSection, Symbol, SymbolSection};
use object::{
    BinaryFormat, Endianness, RelocationFlags, SectionFlags, SectionKind, SymbolFlags, SymbolKind,
    SymbolScope,
};

use super::code::{Address, Code, Reference, Statement};
use super::machine::Machine;
use crate::{Error, entries};

const POINTER_SIZE: u64 = 8;

/// A member of a C struct. It is aligned to its size.
#[derive(Clone, Copy)]
pub(super) enum Field {
    U8(u8),
    U16(u16),
    U32(u32),
    U64(u64),
    Pointer(Address),
    Null,
}

pub(super) struct Builder {
    object: Object<'static>,
    machine: Machine,
    relocations: Vec<(SectionId, Relocation)>,
}

impl Builder {
    pub(super) fn new(machine: Machine) -> Self {
        let abi = machine.abi();
        let mut object = Object::new(BinaryFormat::Elf, abi.architecture, Endianness::Little);
        object.add_elf_gnu_property_u32(abi.protection.0, abi.protection.1);
        let mut builder = Self { object, machine, relocations: Vec::new() };
        builder.section(".note.GNU-stack", elf::SHT_PROGBITS, elf::SectionFlags(0));
        builder
    }

    pub(super) fn section(
        &mut self,
        name: &str,
        sh_type: SectionType,
        sh_flags: elf::SectionFlags,
    ) -> SectionId {
        let section = self.object.add_section(Vec::new(), name.into(), SectionKind::Data);
        self.object.section_mut(section).flags = SectionFlags::Elf { sh_type, sh_flags };
        section
    }

    pub(super) fn bytes_in(&mut self, section: SectionId, bytes: &[u8], align: u64) -> Address {
        let offset = self.object.append_section_data(section, bytes, align);
        Address { symbol: self.object.section_symbol(section), offset }
    }

    /// Makes `bytes` all of an empty section, without a copy.
    pub(super) fn fill(&mut self, section: SectionId, bytes: Vec<u8>, align: u64) -> Address {
        self.object.set_section_data(section, bytes, align);
        Address { symbol: self.object.section_symbol(section), offset: 0 }
    }

    pub(super) fn bytes(&mut self, bytes: &[u8], align: u64) -> Address {
        let section = self.object.section_id(StandardSection::ReadOnlyData);
        self.bytes_in(section, bytes, align)
    }

    pub(super) fn c_string(&mut self, text: &str) -> Field {
        Field::Pointer(self.bytes(&[text.as_bytes(), b"\0"].concat(), 1))
    }

    /// Appends a struct that has a pointer or another 64-bit member.
    pub(super) fn record_in(&mut self, section: SectionId, fields: &[Field]) -> Address {
        let start = self.bytes_in(section, &[], POINTER_SIZE);
        for &field in fields {
            let (value, size) = match field {
                Field::U8(value) => (value.into(), 1),
                Field::U16(value) => (value.into(), 2),
                Field::U32(value) => (value.into(), 4),
                Field::U64(value) => (value, 8),
                Field::Pointer(_) | Field::Null => (0, POINTER_SIZE),
            };
            let place = self.bytes_in(section, &value.to_le_bytes()[..size as usize], size);
            if let Field::Pointer(target) = field {
                let (offset, kind) = (place.offset, self.machine.abi().pointer);
                self.relocate(section, Reference { offset, kind, target, addend: 0 });
            }
        }
        start
    }

    pub(super) fn record(&mut self, fields: &[Field]) -> Address {
        let section = self.object.section_id(StandardSection::ReadOnlyDataWithRel);
        self.record_in(section, fields)
    }

    /// Appends an array of structs. Returns pointers to its start and end, null if it is empty.
    pub(super) fn array(&mut self, records: &[impl AsRef<[Field]>]) -> [Field; 2] {
        let Some((first, rest)) = records.split_first() else { return [Field::Null; 2] };
        let start = self.record(first.as_ref());
        for record in rest {
            self.record(record.as_ref());
        }
        [start, self.record(&[])].map(Field::Pointer)
    }

    /// The bounds of a table of kernels and variables, which the linker gathers from host objects.
    /// `names` are those of the entries that it may have.
    pub(super) fn entry_table<'a>(
        &mut self,
        section: &str,
        names: impl IntoIterator<Item = &'a [u8]>,
    ) -> [Address; 2] {
        // The linker defines the bounds only if the section exists.
        let table = self.section(section, elf::SHT_PROGBITS, SHF_ALLOC | SHF_WRITE);
        let no_entries = self.record_in(table, &[]);
        self.keep(no_entries);

        // Under `-z start-stop-gc`, lld's default, the bounds do not keep the host objects' entries
        // alive, and clang emits no other reference.
        let mut seen = HashSet::default();
        for name in names.into_iter().filter(|name| seen.insert(*name)) {
            let entry =
                self.hidden_symbol(&[entries::SYMBOL_PREFIX.as_bytes(), name].concat(), true);
            self.keep(entry);
        }
        ["__start_", "__stop_"]
            .map(|end| self.hidden_symbol([end, section].concat().as_bytes(), false))
    }

    /// A symbol that any object or library may define.
    pub(super) fn symbol(&mut self, name: &str) -> Address {
        self.refer_to(undefined(name.as_bytes()))
    }

    /// Names a place in this object for the other objects of the same program or library.
    pub(super) fn define_hidden(&mut self, name: &str, place: Address) {
        let (kind, scope) = (SymbolKind::Data, SymbolScope::Linkage);
        self.object.add_symbol(Symbol { kind, scope, ..self.definition(name, place) });
    }

    /// Defines or refers to a symbol as another object does. Any definition is at `place`.
    pub(super) fn imitate(&mut self, symbol: &External<'_>, place: Address) {
        let (section, value) = match symbol.role {
            Role::Reference => (SymbolSection::Undefined, 0),
            Role::Common => (SymbolSection::Common, 16),
            Role::Definition if symbol.is_thread_local => {
                let section = self.object.section_id(StandardSection::UninitializedTls);
                (SymbolSection::Section(section), self.object.append_section_bss(section, 16, 16))
            }
            Role::Definition => (self.object.symbol(place.symbol).section, place.offset),
        };
        let is_weak = symbol.is_weak && symbol.role != Role::Common;
        let binding = if is_weak { elf::STB_WEAK } else { elf::STB_GLOBAL };
        let kind = if symbol.is_thread_local { elf::STT_TLS } else { elf::STT_NOTYPE };
        let (st_info, st_other) =
            (elf::SymbolInfo::new(binding, kind), elf::SymbolOther::default());
        self.object.add_symbol(Symbol {
            value,
            size: (symbol.role == Role::Common).into(),
            scope: SymbolScope::Dynamic,
            weak: is_weak,
            section,
            flags: SymbolFlags::Elf { st_info, st_other },
            ..undefined(symbol.name)
        });
    }

    /// Appends a function, under a name that only debuggers see.
    pub(super) fn function(&mut self, name: &str, body: &[Statement]) -> Address {
        self.append_code(name, Code::function(self.machine, body))
    }

    fn append_code(&mut self, name: &str, code: Code) -> Address {
        let text = self.object.section_id(StandardSection::Text);
        let start = self.bytes_in(text, &code.bytes, 16);
        let (size, kind, scope) =
            (code.bytes.len() as u64, SymbolKind::Text, SymbolScope::Compilation);
        self.object.add_symbol(Symbol { size, kind, scope, ..self.definition(name, start) });
        for reference in code.references {
            self.relocate(text, Reference { offset: start.offset + reference.offset, ..reference });
        }
        start
    }

    /// Appends a function that calls `function(argument)`.
    pub(super) fn call(&mut self, function: &str, argument: Address) -> Address {
        let code = Code::tail_call(self.machine, self.symbol(function), argument);
        self.append_code(&format!("{function}.call"), code)
    }

    /// Runs `functions` in order before `main`. Lower priorities run first.
    pub(super) fn at_start(&mut self, priority: u16, functions: &[Address]) {
        self.function_table(&format!(".init_array.{priority}"), elf::SHT_INIT_ARRAY, functions);
    }

    /// Runs `functions` in reverse order at exit. Lower priorities run last.
    pub(super) fn at_exit(&mut self, priority: u16, functions: &[Address]) {
        self.function_table(&format!(".fini_array.{priority}"), elf::SHT_FINI_ARRAY, functions);
    }

    /// Saves the section of `target` from `--gc-sections`, if the object has start-up code.
    pub(super) fn keep(&mut self, target: Address) {
        let text = self.object.section_id(StandardSection::Text);
        let kind = self.machine.abi().reference;
        self.relocate(text, Reference { offset: 0, kind, target, addend: 0 });
    }

    pub(super) fn finish(mut self) -> Result<Vec<u8>, Error> {
        let failed = |error: object::write::Error| Error::Write(error.to_string());
        self.relocations.sort_by_key(|(_, relocation)| relocation.offset);
        for (section, relocation) in self.relocations {
            self.object.add_relocation(section, relocation).map_err(failed)?;
        }
        self.object.write().map_err(failed)
    }

    fn function_table(&mut self, name: &str, kind: SectionType, functions: &[Address]) {
        let section = self.section(name, kind, SHF_ALLOC | SHF_WRITE);
        let pointers: Vec<_> = functions.iter().copied().map(Field::Pointer).collect();
        self.record_in(section, &pointers);
    }

    fn definition(&self, name: &str, place: Address) -> Symbol {
        let section = self.object.symbol(place.symbol).section;
        Symbol { value: place.offset, section, ..undefined(name.as_bytes()) }
    }

    /// A symbol that the same program or library defines, or if it is `weak`, may define.
    fn hidden_symbol(&mut self, name: &[u8], weak: bool) -> Address {
        let binding = if weak { elf::STB_WEAK } else { elf::STB_GLOBAL };
        let st_info = elf::SymbolInfo::new(binding, elf::STT_NOTYPE);
        let st_other = elf::SymbolOther::default().with_visibility(elf::STV_HIDDEN);
        let flags = SymbolFlags::Elf { st_info, st_other };
        self.refer_to(Symbol { weak, flags, ..undefined(name) })
    }

    /// Adds `symbol`, unless there is one of its name.
    fn refer_to(&mut self, symbol: Symbol) -> Address {
        let known = self.object.symbol_id(&symbol.name);
        Address { symbol: known.unwrap_or_else(|| self.object.add_symbol(symbol)), offset: 0 }
    }

    fn relocate(&mut self, section: SectionId, reference: Reference) {
        let Reference { offset, kind, target, addend } = reference;
        let (symbol, addend) = (target.symbol, target.offset as i64 + addend);
        let flags = RelocationFlags::Elf { r_type: kind };
        self.relocations.push((section, Relocation { offset, symbol, addend, flags }));
    }
}

fn undefined(name: &[u8]) -> Symbol {
    Symbol {
        name: name.into(),
        value: 0,
        size: 0,
        kind: SymbolKind::Unknown,
        scope: SymbolScope::Unknown,
        weak: false,
        section: SymbolSection::Undefined,
        flags: SymbolFlags::None,
    }
}
