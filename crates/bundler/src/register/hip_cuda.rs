//! Registration of HIP's and CUDA's relocatable device code (`-fgpu-rdc`).
//!
//! An object of the bundle model registers its own kernels, and needs only a fat binary and a
//! handle to be defined. One of the new driver leaves a table of entries, which we must walk.

use std::collections::{BTreeSet, HashMap};

use formats::{bundle, fatbin, host};
use object::elf::{SHF_ALLOC, SHF_WRITE, SHT_PROGBITS};

use super::builder::Builder;
use super::builder::Field::{Null, Pointer, U32};
use super::code::Statement::{Call, ForEach, IfDifferent, IfEqual, Store};
use super::code::Value::{Field, Number, Variable};
use super::code::{Address, Statement, Value};
use super::{Machine, PRIORITY};
use crate::entries::{self, Layout};
use crate::kernels::{FATBIN_SYMBOL, HANDLE_SYMBOL};
use crate::parse::host_file;
use crate::{Error, Symbol, symbols, without_unit_postfix};

const FATBIN_ALIGN: u64 = 4096;
const WRAPPER_VERSION: u32 = 1;

/// The differences between HIP's and CUDA's runtimes.
struct Runtime {
    /// Its functions begin with `__` and this.
    name: &'static str,
    magic: u32,
    wrappers: &'static str,
    /// The section of its entries, before LLVM 21.
    entries: &'static str,
    /// Its number in an entry, before LLVM 21 and since.
    producer: [i16; 2],
    last_call: Option<&'static str>,
    /// Whether there are managed variables, surfaces and textures to register. Clang's CUDA has
    /// no managed variables, and CUDA 12's runtime has no functions for the other two.
    has_special_variables: bool,
}

impl Runtime {
    /// The symbols of each host. Fails if one has its entries where this release does not look.
    fn symbols_of<'a>(
        &self,
        hosts: &[&'a [u8]],
        llvm_major: u32,
    ) -> Result<Vec<Vec<Symbol<'a>>>, Error> {
        let is_older = |host| host_file(host).is_ok_and(|file| file.has(self.entries) == Ok(true));
        if llvm_major >= 21 && hosts.iter().copied().any(is_older) {
            return Err(Error::OlderEntries(llvm_major));
        }
        hosts.iter().map(|host| symbols(host)).collect()
    }
}

const HIP: Runtime = Runtime {
    name: "hip",
    magic: u32::from_be_bytes(*b"HIPF"),
    wrappers: host::HIP_WRAPPERS,
    entries: entries::HIP_SECTION,
    producer: [3, 4],
    last_call: None,
    has_special_variables: true,
};

const CUDA: Runtime = Runtime {
    name: "cuda",
    magic: 0x4662_43b1,
    wrappers: host::CUDA_WRAPPERS,
    entries: entries::CUDA_SECTION,
    producer: [2, 2],
    last_call: Some("RegisterFatBinaryEnd"),
    has_special_variables: false,
};

const ZERO: Value = Number(0);
const NO_THREAD_LIMIT: Value = Number(-1);
const KIND_VARIABLE: Value = Number(0);
const KIND_MANAGED: Value = Number(1);
const KIND_SURFACE: Value = Number(2);
const KIND_TEXTURE: Value = Number(3);

/// Writes the object that carries `fatbin` for `hosts`: all objects, ELF or bitcode, that gave
/// device code to it. `has_entries` says that some of them come from `--offload-new-driver`.
pub fn register_hip(
    machine: Machine,
    llvm_major: u32,
    fatbin: &[u8],
    hosts: &[&[u8]],
    has_entries: bool,
) -> Result<Vec<u8>, Error> {
    let hosts = HIP.symbols_of(hosts, llvm_major)?;
    let mut builder = Builder::new(machine);
    let section = builder.section(bundle::HIP_SECTION, SHT_PROGBITS, SHF_ALLOC);
    let fatbin = builder.bytes_in(section, fatbin, FATBIN_ALIGN);
    let section = builder.section(".hip_gpubin_handle", SHT_PROGBITS, SHF_ALLOC | SHF_WRITE);
    let handle = builder.record_in(section, &[Null]);

    let undefined = hosts.iter().flatten().filter(|symbol| !symbol.is_defined);
    for name in undefined.map(|symbol| symbol.name).collect::<BTreeSet<_>>() {
        for (prefix, place) in [(FATBIN_SYMBOL, fatbin), (HANDLE_SYMBOL, handle)] {
            if name.strip_prefix(prefix).is_some_and(|id| id.is_empty() || id.starts_with('_')) {
                builder.define_hidden(name, place);
            }
        }
    }

    if has_entries {
        Registration { builder: &mut builder, handle, runtime: &HIP, hosts: &hosts }
            .add(llvm_major, fatbin)?;
    }
    builder.finish()
}

/// Like [`register_hip`], for CUDA objects of the new driver.
pub fn register_cuda(
    machine: Machine,
    llvm_major: u32,
    fatbin: &[u8],
    hosts: &[&[u8]],
) -> Result<Vec<u8>, Error> {
    let hosts = CUDA.symbols_of(hosts, llvm_major)?;
    let mut builder = Builder::new(machine);
    let section = builder.section(fatbin::SECTION, SHT_PROGBITS, SHF_ALLOC);
    let fatbin = builder.bytes_in(section, fatbin, 8);
    let section = builder.section(".data.cuda_handle", SHT_PROGBITS, SHF_ALLOC | SHF_WRITE);
    let handle = builder.record_in(section, &[Null]);
    Registration { builder: &mut builder, handle, runtime: &CUDA, hosts: &hosts }
        .add(llvm_major, fatbin)?;
    builder.finish()
}

struct Registration<'a> {
    builder: &'a mut Builder,
    /// Null unless the fat binary is registered. Objects of the bundle model rely on that too.
    handle: Address,
    runtime: &'a Runtime,
    /// The symbols of each host object.
    hosts: &'a [Vec<Symbol<'a>>],
}

impl Registration<'_> {
    fn add(&mut self, llvm_major: u32, fatbin: Address) -> Result<(), Error> {
        let name = self.runtime.name;
        let body = [self.unregister_fatbin()];
        let destructor = self.builder.function(&format!("{name}.unregister"), &body);
        let mut body = vec![self.register_fatbin(fatbin), self.register_entries(llvm_major)?];
        body.extend(self.runtime.last_call.map(|function| self.call_with_handle(function, &[])));
        body.push(Call(self.builder.symbol("atexit"), vec![Value::Address(destructor)]));
        let constructor = self.builder.function(&format!("{name}.register"), &body);
        self.builder.at_start(PRIORITY, &[constructor]);
        Ok(())
    }

    fn register_fatbin(&mut self, fatbin: Address) -> Statement {
        let section =
            self.builder.section(self.runtime.wrappers, SHT_PROGBITS, SHF_ALLOC | SHF_WRITE);
        let fields = [U32(self.runtime.magic), U32(WRAPPER_VERSION), Pointer(fatbin), Null];
        let wrapper = self.builder.record_in(section, &fields);
        let register = self.call("RegisterFatBinary", &[Value::Address(wrapper)]);
        IfEqual(Variable(self.handle), ZERO, vec![register, Store(self.handle, Value::Result)])
    }

    fn unregister_fatbin(&mut self) -> Statement {
        let unregister = self.call_with_handle("UnregisterFatBinary", &[]);
        IfDifferent(Variable(self.handle), ZERO, vec![unregister, Store(self.handle, ZERO)])
    }

    fn register_entries(&mut self, llvm_major: u32) -> Result<Statement, Error> {
        let layout = if llvm_major < 20 { &Layout::PLAIN } else { &Layout::VERSIONED };
        let [before_21, from_21] = self.runtime.producer;
        let (section, own) = match llvm_major {
            ..21 => (self.runtime.entries, Number(before_21)),
            21.. => (entries::SHARED_SECTION, Number(from_21)),
        };
        let names = self.hosts.iter().flatten().map(|symbol| symbol.name);
        let names = names.filter_map(|name| name.strip_prefix(entries::SYMBOL_PREFIX));
        let [start, end] = self.builder.entry_table(section, names.map(str::as_bytes));

        let mut body = self.register_entry(layout)?;
        if let Some(producer) = layout.producer {
            body = vec![IfEqual(Field(producer), own, body)];
        }
        Ok(ForEach { start, end, step: layout.entry_size, body })
    }

    fn register_entry(&mut self, layout: &Layout) -> Result<Vec<Statement>, Error> {
        let [address, name, size, data] =
            [layout.address, layout.name, layout.size, layout.data].map(Field);
        let kind = Field(layout.flags.part(0, 3));
        let [is_extern, is_constant, is_normalized] =
            [3, 4, 5].map(|bit| Field(layout.flags.part(bit, 1)));

        let has_special_variables = self.runtime.has_special_variables;
        let mut register = |function, details: &[Value]| {
            vec![self.call_with_handle(function, &[&[address, name, name], details].concat())]
        };
        let kernel = register("RegisterFunction", &[NO_THREAD_LIMIT, ZERO, ZERO, ZERO, ZERO, ZERO]);
        let variable = register("RegisterVar", &[is_extern, size, is_constant, ZERO]);
        let mut by_kind = vec![IfEqual(kind, KIND_VARIABLE, variable)];
        if has_special_variables {
            let surface = register("RegisterSurface", &[data, is_extern]);
            let texture = register("RegisterTexture", &[data, is_normalized, is_extern]);
            let managed = match layout.second_address {
                Some(pointer) => vec![self.register_managed(layout, Field(pointer), data)],
                None => self.register_managed_by_symbol(layout)?,
            };
            by_kind.extend([
                IfEqual(kind, KIND_MANAGED, managed),
                IfEqual(kind, KIND_SURFACE, surface),
                IfEqual(kind, KIND_TEXTURE, texture),
            ]);
        }
        Ok(vec![IfEqual(size, ZERO, kernel), IfDifferent(size, ZERO, by_kind)])
    }

    /// Host code reaches a managed variable through `pointer`, which the runtime sets. The
    /// entry's address is that of the initial value.
    fn register_managed(&mut self, layout: &Layout, pointer: Value, align: Value) -> Statement {
        let [initial, name, size] = [layout.address, layout.name, layout.size].map(Field);
        self.call_with_handle("RegisterManagedVar", &[pointer, initial, name, size, align])
    }

    /// LLVM 19's entries lack the pointer and the alignment, so those come from the symbols.
    fn register_managed_by_symbol(&mut self, layout: &Layout) -> Result<Vec<Statement>, Error> {
        let mut seen = BTreeSet::new();
        let mut statements = Vec::new();
        for (pointer, initial) in self.hosts.iter().flat_map(|host| managed_variables(host)) {
            if pointer.is_local {
                return Err(Error::StaticManaged(pointer.name.to_owned()));
            }
            if !seen.insert(pointer.name) {
                continue;
            }
            let align = Number(initial.align.min(FATBIN_ALIGN) as i16);
            // Another library may define them, so the loader must supply their addresses.
            let [pointer, initial] = [pointer, initial].map(|symbol| {
                let symbol = self.builder.symbol(symbol.name);
                Variable(self.builder.record(&[Pointer(symbol)]))
            });
            let register = self.register_managed(layout, pointer, align);
            statements.push(IfEqual(Field(layout.address), initial, vec![register]));
        }
        Ok(statements)
    }

    fn call_with_handle(&mut self, function: &str, arguments: &[Value]) -> Statement {
        self.call(function, &[&[Variable(self.handle)], arguments].concat())
    }

    fn call(&mut self, function: &str, arguments: &[Value]) -> Statement {
        Call(self.builder.symbol(&format!("__{}{function}", self.runtime.name)), arguments.to_vec())
    }
}

/// The pointer and the initial value of each managed variable that has an entry.
fn managed_variables<'a>(host: &[Symbol<'a>]) -> Vec<(Symbol<'a>, Symbol<'a>)> {
    let defined = || host.iter().filter(|symbol| symbol.is_defined);
    let by_name: HashMap<_, _> = defined().map(|symbol| (symbol.name, *symbol)).collect();
    let of_entry = |entry: &Symbol<'_>| {
        let name = without_unit_postfix(entry.name.strip_prefix(entries::SYMBOL_PREFIX)?);
        Some((*by_name.get(name)?, *by_name.get(format!("{name}.managed").as_str())?))
    };
    defined().filter_map(of_entry).collect()
}
