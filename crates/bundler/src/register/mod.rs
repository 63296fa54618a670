//! Registration objects: linked device images, and the start-up code that hands them to a runtime.

mod builder;
mod code;
mod hip_cuda;
mod machine;
mod openmp;
mod stub;
mod sycl;

pub use hip_cuda::{register_cuda, register_hip};
pub use machine::Machine;
pub use openmp::{register_openmp, register_openmp_relocatable};
pub use stub::stub;
pub use sycl::{SyclImage, SyclTarget, register_sycl, register_sycl_as};

/// The first that is not reserved for the C library, so that constructors may offload.
const PRIORITY: u16 = 101;
