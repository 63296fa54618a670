//! Finds the compiler, the vendors' kits and the runtimes.
//!
//! Each is looked for where the user's flags say, then where the usual variables say, then where
//! distributions and vendors install it, and last among what `cargo xtask sdk` has set up.

mod compiler;
mod cuda;
mod environment;
mod openmp;
mod rocm;

use std::path::Path;

pub use compiler::Compiler;
pub(crate) use cuda::Cuda;
pub use environment::Environment;
pub(crate) use openmp::OpenMp;
pub(crate) use rocm::Rocm;

use crate::{Build, Error};

/// What is installed besides the compiler.
#[derive(Debug)]
pub(crate) struct Kits {
    pub(crate) rocm: Rocm,
    pub(crate) cuda: Cuda,
    pub(crate) openmp: OpenMp,
}

impl Kits {
    pub(crate) fn find(build: &Build<'_>, scratch: &Path) -> Result<Self, Error> {
        let Build { request, compiler, environment, .. } = build;
        let mut cuda = Cuda::find(request, environment);
        cuda.present_to_clang(scratch)?;
        Ok(Self {
            rocm: Rocm::find(request, compiler, environment),
            cuda,
            openmp: OpenMp::find(request, compiler, environment),
        })
    }
}

#[cfg(test)]
mod tests;
