//! Registration objects: linked device images, and the start-up code that hands them to a runtime.

mod builder;
mod machine;
mod openmp;
mod sycl;

pub use machine::Machine;
pub use openmp::register_openmp;
pub use sycl::{SyclImage, SyclTarget, register_sycl};
