//! Whether an image runs on a GPU.

use std::fmt;
use std::str::FromStr;

use crate::processor::{capability, cubin_runs_on};
use crate::{Error, Isa, Processor, Triple, table};

/// The type of code in an image, which decides where it can run.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Code {
    /// Machine code, or bitcode that is bound to one processor.
    Native,
    /// NVIDIA's assembly, which its driver compiles.
    Ptx,
    /// SPIR-V, which a runtime compiles.
    SpirV,
}

/// A physical GPU. A feature that its name leaves out may be on or off.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Gpu(Processor);

impl Gpu {
    /// Whether it runs an image with these labels, which need not be well-formed.
    pub fn runs(&self, code: Code, triple: &str, processor: &str) -> bool {
        let (own_name, mut parts) = (self.0.name(), processor.split(':'));
        let name = parts.next().unwrap_or_default();
        match (self.0.triple().isa(), code) {
            (Isa::Amdgcn, _) if name == table::AMD_SPIRV => true,
            (Isa::Amdgcn, Code::SpirV) => triple == "spirv64-amd-amdhsa",
            (Isa::Amdgcn, Code::Native) => {
                let is_opposed = |feature: &str| {
                    self.0.features().any(|(own, is_on)| {
                        feature.strip_suffix(if is_on { '-' } else { '+' }) == Some(own)
                    })
                };
                (name == own_name || table::is_generic_for(name, own_name))
                    && !parts.any(is_opposed)
            }
            (Isa::Nvptx, Code::Native | Code::Ptx) => {
                let Some(((own, _), (built, suffix))) = capability(own_name).zip(capability(name))
                else {
                    return false;
                };
                match (suffix, code) {
                    ("a", _) => built == own,
                    ("", Code::Ptx) => built <= own,
                    _ => cubin_runs_on(built, own),
                }
            }
            (Isa::Spir, Code::SpirV | Code::Native) => match Triple::new(triple).arch() {
                "spir64" | "spirv64" => !triple.contains("-amd-"),
                "spir64_gen" => table::intel_name(name).unwrap_or(name) == own_name,
                _ => false,
            },
            _ => false,
        }
    }

    /// Among the images that it runs, a runtime takes one with the greatest rank. It prefers machine
    /// code, then code for its own processor, then that for the latest.
    #[doc(hidden)]
    pub fn rank(code: Code, processor: &str) -> impl Ord + use<> {
        let is_exact = !processor.contains("generic") && processor != table::AMD_SPIRV;
        (code == Code::Native, is_exact, capability(processor).map(|it| it.0))
    }

    /// This GPU with each setting of the features that its name leaves open.
    #[doc(hidden)]
    pub fn variants(&self) -> Vec<Self> {
        let mut variants = vec![self.clone()];
        for feature in table::ALL_AMD_FEATURES {
            let set = |gpu: &Self| ['+', '-'].map(|sign| format!("{gpu}:{feature}{sign}").parse());
            // A name is invalid with a feature that it has already, or that its processor lacks.
            let narrower: Result<_, Error> = variants.iter().flat_map(set).collect();
            variants = narrower.unwrap_or(variants);
        }
        variants
    }

    #[doc(hidden)]
    pub fn isa(&self) -> Isa {
        self.0.triple().isa()
    }
}

/// Whether `wanted` is an image's triple, the first part of that, or its processor with any of its features.
pub fn is_named(wanted: &str, triple: &str, processor: &str) -> bool {
    let capability = of_capability(wanted);
    let wanted = capability.as_deref().unwrap_or(wanted);
    let (mut wanted_parts, mut parts) = (wanted.split(':'), processor.split(':'));
    let is_processor = wanted_parts.next() == parts.next()
        && wanted_parts.all(|feature| parts.clone().any(|own| own == feature));
    is_processor || wanted == triple || triple.split('-').next() == Some(wanted)
}

/// The words of a name such as `gemm_gfx90a-xnack-.co`, without those of its processor and features.
pub fn without_processor(name: &str, processor: &str) -> String {
    let words = |text: &str| {
        Vec::from_iter(text.split(|c: char| !c.is_alphanumeric()).filter(|it| !it.is_empty()))
            .join("_")
    };
    let processor = words(processor.split(':').next().unwrap_or_default());
    let spellings = [&*processor, &processor.replace('_', "")];
    let parts = spellings.iter().chain(table::ALL_AMD_FEATURES).filter(|it| !it.is_empty());
    words(&parts.fold(words(name), |name, part| name.replace(part, "_")))
}

/// `sm_86` for `8.6`.
fn of_capability(name: &str) -> Option<String> {
    let (major, minor) = name.split_once('.')?;
    let is_capability =
        major.parse::<u8>().is_ok() && minor.trim_end_matches(['a', 'f']).len() == 1;
    is_capability.then(|| format!("sm_{major}{minor}"))
}

impl FromStr for Gpu {
    type Err = Error;

    /// A target ID, or an Intel GPU with or without DPC++'s `intel_gpu_`, or a compute capability such as `8.6`.
    fn from_str(name: &str) -> Result<Self, Error> {
        if let Some(Ok(processor)) = of_capability(name).map(|it| it.parse()) {
            return Ok(Self(processor));
        }
        match name.strip_prefix("intel_gpu_").or(table::intel_name(name)) {
            Some(intel) => Processor::intel(intel).map(Self),
            None if name == table::AMD_SPIRV || name.contains("-generic") => {
                let reason = "it stands for many GPUs; name one, such as 'gfx1100'".into();
                Err(Error::BadTargetId { id: name.into(), reason })
            }
            None => name.parse().map(Self),
        }
    }
}

impl fmt::Display for Gpu {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

#[cfg(test)]
mod tests {
    use super::Code::{Native, Ptx, SpirV};
    use super::*;

    #[test]
    fn a_files_name_keeps_its_words_without_the_processor() {
        for (name, processor, expected) in [
            ("gemm_gfx90a-xnack-.co", "gfx90a:xnack-", "gemm_co"),
            ("gfx10_3_generic/gemm.co", "gfx10-3-generic", "gemm_co"),
            ("gemm.sm80.cubin", "sm_80", "gemm_cubin"),
            ("gemm.spv", "", "gemm_spv"),
            ("tile_1_16_gfx906.co", "gfx906", "tile_1_16_co"),
            ("tile_11_6_gfx90a.co", "gfx90a", "tile_11_6_co"),
        ] {
            assert_eq!(without_processor(name, processor), expected);
        }
    }

    #[test]
    fn an_open_feature_has_both_settings() {
        let variants = |gpu: &str| {
            Vec::from_iter(gpu.parse::<Gpu>().unwrap().variants().iter().map(Gpu::to_string))
        };
        assert_eq!(variants("gfx90a:xnack+"), ["gfx90a:sramecc+:xnack+", "gfx90a:sramecc-:xnack+"]);
        assert_eq!(
            ["gfx90a", "gfx1030", "sm_80", "pvc"].map(|it| variants(it).len()),
            [4, 1, 1, 1]
        );
    }

    #[test]
    fn images_run_where_their_vendor_says() {
        // The code, its triple and processor, GPUs that run it, and GPUs that do not.
        let cases = [
            (Native, "", "gfx90a", "gfx90a gfx90a:xnack+", "gfx908 sm_90 pvc"),
            (Native, "", "gfx90a:xnack-", "gfx90a gfx90a:sramecc+:xnack-", "gfx90a:xnack+"),
            (Native, "", "gfx9-generic", "gfx900 gfx906:xnack-", "gfx908 gfx90a"),
            (Native, "", "", "", "gfx900 sm_80 pvc"),
            (SpirV, "spirv64-amd-amdhsa", "amdgcnspirv", "gfx1100", "sm_80 pvc"),
            (Native, "", "sm_86", "sm_86 sm_89 8.6", "sm_80 sm_90 gfx900 8.0 12.0a"),
            (Ptx, "", "sm_86", "sm_86 sm_87 sm_120", "sm_80"),
            (Native, "", "sm_50", "sm_52", "sm_53"),
            (Native, "", "sm_60", "sm_61", "sm_62"),
            (Native, "", "sm_70", "sm_75", "sm_72"),
            (Native, "", "sm_80", "sm_86 sm_89", "sm_87"),
            (Native, "", "sm_87", "sm_87", "sm_89"),
            (Native, "", "sm_100", "sm_103", "sm_101 sm_110"),
            (Native, "", "sm_100a", "sm_100 sm_100a", "sm_103"),
            (Ptx, "", "sm_90a", "sm_90", "sm_100"),
            (Native, "", "sm_120f", "sm_120 sm_121", "sm_100"),
            (Ptx, "", "sm_100f", "sm_103", "sm_120"),
            (SpirV, "spir64", "", "pvc intel_gpu_dg2", "gfx900 sm_80"),
            (Native, "spir64_gen", "12_60_7", "pvc", "dg2"),
        ];
        for (code, triple, processor, running, others) in cases {
            let runs = |gpu: &str| gpu.parse::<Gpu>().map(|gpu| gpu.runs(code, triple, processor));
            for (gpus, expected) in [(running, true), (others, false)] {
                for gpu in gpus.split_whitespace() {
                    assert_eq!(runs(gpu), Ok(expected), "{code:?} for {processor} on {gpu}");
                }
            }
        }
    }
}
