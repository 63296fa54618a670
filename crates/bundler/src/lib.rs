//! Device code into and out of host ELF files, and the objects that register it at start-up.

mod editor;
mod embed;
mod error;
mod read;
mod register;

pub use embed::{
    HIP_FATBIN_PLACEHOLDER, embed_bundle_sections, embed_offload_binaries, replace_hip_fatbin,
};
pub use error::Error;
pub use read::{DeviceCode, HostObject, Language, read_object};
pub use register::{Machine, SyclImage, SyclTarget, register_openmp, register_sycl};
