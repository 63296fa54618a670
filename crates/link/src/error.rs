//! A link that would lose device code, or an input that cannot be used.

use std::path::PathBuf;
use std::{fmt, io};

use target::Target;

use crate::Origin;

/// Each message names the object, with its archive if it has one.
#[derive(Debug, thiserror::Error)]
#[expect(missing_docs, reason = "the messages say it all")]
pub enum Error {
    #[error("cannot read '{}': {cause}", path.display())]
    Read { path: PathBuf, cause: io::Error },
    #[error("cannot read the device code in '{origin}': {cause}")]
    Damaged { origin: Origin, cause: String },
    #[error("linker script '{}' is nested over {limit} deep", path.display())]
    ScriptDepth { path: PathBuf, limit: usize },
    #[error("'{origin}' was compiled for another host than this link's; check '--target='")]
    OtherHost { origin: Origin },
    #[error(
        "'{origin}' holds bitcode from LLVM {producer}, which LLVM {linker} cannot link; \
         name the newer clang with '--offload-clang='"
    )]
    NewerBitcode { origin: Origin, producer: u32, linker: u32 },
    #[error(
        "'{origin}' is from a clang whose OpenMP kernels the runtime of LLVM {linker} cannot find; \
         compile and link with the same release"
    )]
    OtherRuntime { origin: Origin, linker: u32 },
    #[error(
        "'{origin}' holds relocatable CUDA code from clang's old driver, and no input has its device \
         link; compile it with '--offload-new-driver' as well as '-fgpu-rdc'"
    )]
    OldCuda { origin: Origin },
    #[error(
        "the image for '{}' would lack {} of '{origin}', which has code only for {}; \
         compile every object for the same targets, or name the ones to link with '--offload-arch='",
        target.short_name(),
        kernel.as_ref().map_or("the device code".into(), |name| format!("the kernel '{name}'")),
        has.iter().map(|it| format!("'{}'", it.short_name())).collect::<Vec<_>>().join(", ")
    )]
    MissingTarget { origin: Origin, kernel: Option<String>, target: Box<Target>, has: Vec<Target> },
    #[error(
        "the kernel '{kernel}'{} is {}; it must be compiled for the devices as well as for the host",
        origin.as_ref().map_or(String::new(), |origin| format!(" of '{origin}'")),
        target.as_ref().map_or("in no image".into(), |it| format!("missing from the image for '{}'", it.short_name()))
    )]
    MissingKernel { kernel: String, target: Option<Box<Target>>, origin: Option<Origin> },
    #[error(
        "the OpenMP runtime would crash, because HIP or CUDA kernels come before its own in their shared \
         table; name the OpenMP objects first, or compile HIP with '--no-offload-new-driver'"
    )]
    SharedTable,
    #[error("cannot read the result of the link: {0}")]
    Unchecked(String),
}

impl Error {
    pub(crate) fn missing_kernel(
        name: &str,
        target: Option<&Target>,
        origin: Option<&Origin>,
    ) -> Self {
        let target = target.cloned().map(Box::new);
        Self::MissingKernel { kernel: name.into(), target, origin: origin.cloned() }
    }
}

impl Origin {
    pub(crate) fn damaged(&self, cause: impl fmt::Display) -> Error {
        Error::Damaged { origin: self.clone(), cause: cause.to_string() }
    }
}
