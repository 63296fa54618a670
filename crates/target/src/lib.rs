//! Triples, processors and target IDs.
//!
//! A [`Target`] is a triple with a processor that is valid for it. This crate knows nothing of
//! files or options.

mod error;
mod gpu;
mod parse;
mod processor;
mod table;
mod triple;

use std::fmt;

pub use error::Error;
pub use gpu::{Code, Gpu};
#[doc(hidden)]
pub use gpu::{is_named, without_processor};
pub use processor::Processor;
pub use triple::{Isa, Triple};

/// A programming model that offloads.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Model {
    /// `#pragma omp target`.
    OpenMp,
    /// AMD's HIP.
    Hip,
    /// NVIDIA's CUDA.
    Cuda,
    /// SYCL, through DPC++.
    Sycl,
}

impl Model {
    /// Whether it is a language, as HIP and CUDA are. Their sources always offload.
    pub fn is_language(self) -> bool {
        matches!(self, Self::Hip | Self::Cuda)
    }

    /// The name that clang uses in phases and containers.
    pub fn id(self) -> &'static str {
        match self {
            Self::OpenMp => "openmp",
            Self::Hip => "hip",
            Self::Cuda => "cuda",
            Self::Sycl => "sycl",
        }
    }
}

impl fmt::Display for Model {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::OpenMp => "OpenMP",
            Self::Hip => "HIP",
            Self::Cuda => "CUDA",
            Self::Sycl => "SYCL",
        })
    }
}

/// One device to compile for. Targets sort by triple, then by processor, as clang's do.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Target {
    triple: Triple,
    processor: Option<Processor>,
}

impl Target {
    /// Binds a processor to a triple. A GPU triple needs one of its own vendor; others take none.
    pub fn new(triple: Triple, processor: Option<Processor>) -> Result<Self, Error> {
        match (processor, table::example(triple.isa())) {
            (Some(processor), _) if !processor.belongs_to(&triple) => {
                Err(Error::WrongVendor { processor, triple })
            }
            (None, Some(example)) => Err(Error::NoProcessor { triple, example }),
            (processor, _) => Ok(Self { triple, processor }),
        }
    }

    /// Parses a container's triple and processor labels. The processor counts only for a GPU.
    pub fn labelled(triple: &str, processor: &str) -> Result<Self, Error> {
        let triple = Triple::device(triple)?;
        let processor = match (triple.arch(), processor) {
            ("spir64_gen", "") => None,
            ("spir64_gen", _) => Some(Processor::intel(processor)?),
            ("amdgcn" | "nvptx64", _) | (_, table::AMD_SPIRV) => Some(processor.parse()?),
            _ => None,
        };
        Self::new(triple, processor)
    }

    /// The processor as a container labels it, or `""`.
    pub fn label(&self) -> &str {
        self.processor.as_ref().filter(|it| !it.is_device_list()).map_or("", Processor::id)
    }

    /// Its name in DPC++'s `-fsycl-targets=`.
    pub fn dpcpp_name(&self) -> String {
        match (self.triple.arch(), self.label()) {
            ("spir64_gen", device) if !device.is_empty() => format!("intel_gpu_{device}"),
            _ => self.triple.to_string(),
        }
    }

    /// The target's triple.
    pub fn triple(&self) -> &Triple {
        &self.triple
    }

    /// The target's processor; every GPU target has one.
    pub fn processor(&self) -> Option<&Processor> {
        self.processor.as_ref()
    }

    /// Whether code for this target runs on every device that code for `other` runs on. If so, it
    /// can be linked into the image for `other`.
    pub fn serves(&self, other: &Self) -> bool {
        match (&self.processor, &other.processor) {
            (Some(own), Some(theirs)) => self.triple == other.triple && own.serves(theirs),
            (Some(_), None) => false,
            // The vendor in a CPU's triple changes nothing.
            (None, _) => self.triple.arch() == other.triple.arch(),
        }
    }

    /// This target plus the features that `other` sets, if code for `other` then runs on it.
    pub fn narrowed_for(&self, other: &Self) -> Option<Self> {
        let processor = self.processor.as_ref()?.narrowed_for(other.processor.as_ref()?)?;
        Some(Self { triple: self.triple.clone(), processor: Some(processor) })
    }

    /// The name for messages: the target ID, or the triple if there is no processor.
    pub fn short_name(&self) -> &str {
        self.processor.as_ref().map_or(self.triple.as_str(), Processor::id)
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.processor {
            Some(processor) => write!(f, "{}:{processor}", self.triple),
            None => self.triple.fmt(f),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn bind(triple: &str, processor: Option<&str>) -> Result<Target, Error> {
        Target::new(Triple::device(triple)?, processor.map(str::parse).transpose()?)
    }

    #[test]
    fn a_wrong_pair_is_refused() {
        for (triple, processor) in
            [("nvptx64", "gfx908"), ("amdgcn", "sm_86"), ("spir64", "sm_86"), ("x86_64", "gfx90a")]
        {
            assert!(matches!(bind(triple, Some(processor)), Err(Error::WrongVendor { .. })));
        }
    }

    #[test]
    fn an_intel_device_fits_only_its_own_triple() {
        for device in [Processor::intel("dg2_g10").unwrap(), Processor::intel_devices("pvc,dg2")] {
            let fits = ["spir64_gen", "spir64", "spir64_x86_64", "nvptx64"]
                .map(|triple| Target::new(Triple::new(triple), Some(device.clone())).is_ok());
            assert_eq!(fits, [true, false, false, false]);
        }
        let target = Target::labelled("spir64_gen", "dg2_g10").unwrap();
        assert_eq!(target.dpcpp_name(), "intel_gpu_acm_g10");
    }

    #[test]
    fn only_gpu_triples_need_a_processor() {
        assert!(matches!(bind("amdgcn", None), Err(Error::NoProcessor { .. })));
        assert!(matches!(bind("nvptx64", None), Err(Error::NoProcessor { .. })));
        assert_eq!(bind("spir64", None).unwrap().to_string(), "spir64-unknown-unknown");
    }

    #[test]
    fn targets_sort_by_triple_then_processor() {
        let mut targets = [("nvptx64", "sm_89"), ("amdgcn", "gfx90a"), ("amdgcn", "gfx1030")]
            .map(|(triple, processor)| bind(triple, Some(processor)).unwrap());
        targets.sort();
        assert_eq!(targets.each_ref().map(Target::short_name), ["gfx1030", "gfx90a", "sm_89"]);
    }
}
