//! One name in `-fopenmp-targets=` or `-fsycl-targets=`.

use target::{Processor, Target, Triple};

use crate::{Error, Scope};

/// A triple, or an alias such as `nvidia_gpu_sm_86`, which names a processor too.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) enum Declared {
    Triple(Triple),
    Target(Target),
}

impl Declared {
    pub(crate) fn parse(name: &str) -> Result<Self, Error> {
        let (triple, processor) = match name.split_once("_gpu_") {
            Some(("intel", device)) => ("spir64_gen", Processor::intel(device)?),
            Some(("nvidia", processor)) => ("nvptx64", processor.parse()?),
            Some(("amd", processor)) => ("amdgcn", processor.parse()?),
            _ => return Ok(Self::Triple(Triple::device(name)?)),
        };
        Ok(Self::Target(Target::new(Triple::new(triple), Some(processor))?))
    }

    pub(crate) fn triple(&self) -> &Triple {
        match self {
            Self::Triple(triple) => triple,
            Self::Target(target) => target.triple(),
        }
    }

    /// The compilations that a flag for this name applies to.
    pub(crate) fn scope(&self) -> Scope {
        match self {
            Self::Triple(triple) => Scope::Triple(triple.clone()),
            Self::Target(target) => Scope::Arch(target.short_name().into()),
        }
    }

    /// Its name in the `-###` queries that we send to the compiler.
    pub(crate) fn name(&self) -> String {
        match self {
            Self::Triple(triple) => triple.to_string(),
            Self::Target(target) => target.dpcpp_name(),
        }
    }
}
