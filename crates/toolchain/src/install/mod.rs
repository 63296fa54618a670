//! Finds the compiler, the vendors' kits and the runtimes.
//!
//! What the user names, or clang finds by itself, stands. The rest is looked for where distributions
//! and vendors install it, and last among what `cargo xtask sdk` has set up.

mod compiler;
mod cuda;
mod doctor;
mod environment;
mod identity;
mod openmp;
mod paste;
mod probe;
mod rocm;

use std::path::{Path, PathBuf};

pub use compiler::Compiler;
pub(crate) use cuda::Cuda;
pub use doctor::diagnose;
pub use environment::Environment;
pub(crate) use openmp::OpenMp;
pub use probe::ConfigProbe;
pub(crate) use rocm::Rocm;

use crate::{Build, Error, Runner};

/// What is installed besides the compiler.
#[derive(Debug)]
pub(crate) struct Kits {
    pub(crate) rocm: Rocm,
    pub(crate) cuda: Cuda,
    pub(crate) openmp: OpenMp,
    /// Intel's offline compiler, or its bare name.
    pub(crate) ocloc: PathBuf,
    /// The folder of DPC++'s SPIR-V libraries for AMD and NVIDIA.
    spirv_libraries: PathBuf,
}

impl Kits {
    pub(crate) fn find(build: &Build<'_>, runner: &mut dyn Runner) -> Result<Self, Error> {
        let Build { request, compiler, environment, .. } = build;
        let mut cuda = Cuda::find(request, environment);
        cuda.place_view(runner.scratch());
        Ok(Self {
            rocm: Rocm::for_compiles(build, runner)?,
            cuda,
            openmp: OpenMp::find(request, compiler, environment),
            ocloc: ocloc(environment),
            spirv_libraries: compiler.prefix.join("lib/clc"),
        })
    }

    /// What to put in place of a word in clang's answer, if it is not a path that will do.
    pub(crate) fn real_path(&self, path: &Path) -> Option<PathBuf> {
        // Under `-###`, DPC++ names the first place that it would look in, without looking.
        if path.parent().is_some_and(|folder| folder.ends_with("../lib/clc")) && !path.exists() {
            return Some(self.spirv_libraries.join(path.file_name()?));
        }
        if path == Path::new("ocloc") {
            return Some(self.ocloc.clone());
        }
        self.cuda.real_path(path)
    }
}

fn ocloc(environment: &Environment) -> PathBuf {
    let mut candidates = environment.program("ocloc").chain(environment.kit("ocloc/usr/bin/ocloc"));
    candidates.find(|path| path.exists()).unwrap_or("ocloc".into())
}

#[cfg(test)]
mod tests;
