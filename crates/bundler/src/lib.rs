//! Device code into and out of host ELF files, and the objects that register it at start-up.

mod compat;
mod editor;
mod embed;
mod entries;
mod error;
mod finalize;
mod finished;
mod kernels;
mod language;
mod parse;
mod read;
mod register;
mod sections;
mod strings;
mod symbols;

#[expect(deprecated)]
pub use compat::seal;
pub use embed::{
    HIP_FATBIN_PLACEHOLDER, embed_bundle_sections, embed_offload_binaries, replace_cuda_fatbin,
    replace_hip_fatbin,
};
pub use entries::{Entry, EntryTables, openmp_entries};
pub use error::Error;
pub use finalize::{finalize, without_device_code};
pub use formats::bitcode::Symbol;
pub use kernels::{
    cuda_kernels, hip_kernels, openmp_kernels, registers_anything, without_unit_postfix,
};
pub use language::Language;
pub use read::{DeviceCode, HostObject, read_object};
pub use register::{
    Machine, SyclImage, SyclTarget, register_cuda, register_hip, register_openmp,
    register_openmp_relocatable, register_sycl,
};
pub use sections::{bundle_sections, offload_binaries, without_bundle_sections};
pub use symbols::symbols;
#[doc(hidden)]
pub use {
    finished::Finished,
    kernels::names_in_data,
    parse::host_file,
    register::{register_sycl_as, stub},
    symbols::{bounded_sections, definitions, externals, soname},
};
