//! Which images stay.

use std::fmt;

use anyhow::{Result, bail};
use target::{Code, Gpu, Isa, Triple};

use super::{Form, Unit};
use crate::Request;

/// What an image is for.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Label {
    pub triple: String,
    pub processor: String,
    pub(super) kind: Kind,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Kind {
    /// Machine code, bitcode or SPIR-V, as the triple says.
    Code,
    Ptx,
    /// NVIDIA's LTO IR and its other entries that no driver loads by themselves.
    Companion,
}

impl Label {
    pub(super) fn new(triple: &str, processor: &str, kind: Kind) -> Self {
        Self { triple: triple.into(), processor: processor.into(), kind }
    }

    fn code(&self) -> Code {
        let is_spirv =
            ["spirv", "spir64-"].iter().any(|it| format!("{}-", self.triple).starts_with(it));
        match self.kind {
            Kind::Code if is_spirv => Code::SpirV,
            Kind::Code => Code::Native,
            Kind::Ptx | Kind::Companion => Code::Ptx,
        }
    }

    fn fits(&self, gpu: &Gpu) -> bool {
        gpu.runs(self.code(), &self.triple, &self.processor)
    }

    fn serves(&self, gpu: &Gpu) -> bool {
        self.kind != Kind::Companion && self.fits(gpu)
    }

    /// Whether it must stay although it is not known to serve: it is for a CPU, or does not say for which GPU.
    fn may_be_needed(&self, gpu: &Gpu) -> bool {
        let triple = Triple::new(&self.triple);
        let is_for_no_gpu = triple.isa() == Isa::Cpu || triple.arch() == "spir64_x86_64";
        let is_untold = self.code() != Code::SpirV
            && self.processor.parse::<Gpu>().is_err()
            && !self.processor.contains("-generic");
        is_for_no_gpu
            || (is_untold && triple.isa() == gpu.isa())
            || (self.kind == Kind::Companion && self.fits(gpu))
    }

    pub fn is_named(&self, name: &str) -> bool {
        target::is_named(name, &self.triple, &self.processor)
    }
}

impl fmt::Display for Label {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(if self.processor.is_empty() { &self.triple } else { &self.processor })?;
        f.write_str(match self.kind {
            Kind::Code => "",
            Kind::Ptx => " (ptx)",
            Kind::Companion => " (not loadable)",
        })
    }
}

impl Unit {
    /// Whether each image stays.
    pub(super) fn choose(&self, request: &Request) -> Vec<bool> {
        let is_dropped = |label: &Label| request.drop.iter().any(|name| label.is_named(name));
        let offered = Vec::from_iter(self.labels().filter(|it| !is_dropped(it)));
        // A link, and the runtimes of OpenMP and SYCL, may use several of the images that fit.
        let takes_one = matches!(self.form, Form::Bundle { .. } | Form::Fatbin);
        let rank = |label: &Label| takes_one.then(|| Gpu::rank(label.code(), &label.processor));
        let gpus = Vec::from_iter(request.keep.iter().flat_map(Gpu::variants).map(|gpu| {
            let best = offered.iter().filter(|it| it.serves(&gpu)).map(|it| rank(it)).max();
            (gpu, best)
        }));
        let is_loaded = |label: &Label| {
            gpus.iter().any(|(gpu, best)| {
                label.may_be_needed(gpu) || (label.serves(gpu) && Some(rank(label)) == *best)
            })
        };
        let stays = |label: &Label| !is_dropped(label) && (gpus.is_empty() || is_loaded(label));
        self.images.iter().map(|it| it.labels.is_empty() || it.labels.iter().any(stays)).collect()
    }
}

/// Whether `kept` serves each kept GPU, and is not empty. Fails if the user has not allowed otherwise.
pub(crate) fn check_coverage(
    kept: &[&Label],
    has: &[&Label],
    request: &Request,
    name: impl Fn() -> String,
) -> Result<bool> {
    let lacking = request.keep.iter().find(|gpu| !kept.iter().any(|it| it.serves(gpu)));
    let is_covered = lacking.is_none() && !kept.is_empty();
    if is_covered || request.allows_missing {
        return Ok(is_covered);
    }
    let lack = lacking.map_or("no device code".into(), |gpu| format!("no code for {gpu}"));
    let has = Vec::from_iter(has.iter().map(ToString::to_string)).join(", ");
    let has = if has.is_empty() { "no image left from an earlier edit" } else { &has };
    bail!("{} would have {lack}; there is {has}; --allow-missing accepts that", name())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::unit::{Frame, Image};

    #[test]
    fn a_gpu_keeps_what_it_would_load() {
        let amd = "gfx9-generic gfx906:xnack+ gfx90a:xnack+ gfx90a:xnack- gfx11-generic gfx1100 amdgcnspirv";
        let nvidia = "sm_80 sm_86 sm_90 sm_90a ptx:sm_52 ptx:sm_90 lto:sm_80";
        for (has, gpu, expected) in [
            (amd, "gfx90a", "gfx90a:xnack+ gfx90a:xnack-"),
            (amd, "gfx90a:xnack-", "gfx90a:xnack-"),
            (amd, "gfx906", "gfx9-generic gfx906:xnack+"),
            (amd, "gfx906:xnack+", "gfx906:xnack+"),
            (amd, "gfx1100", "gfx1100"),
            (amd, "gfx1101", "gfx11-generic"),
            (amd, "gfx1200", "amdgcnspirv"),
            (amd, "sm_80", ""),
            (nvidia, "sm_89", "sm_86 lto:sm_80"),
            (nvidia, "9.0", "sm_90 sm_90a lto:sm_80"),
            (nvidia, "sm_75", "ptx:sm_52"),
            (nvidia, "sm_120", "ptx:sm_90 lto:sm_80"),
        ] {
            let image = |name: &str| {
                let label = match name.split_once(":sm_") {
                    Some(("ptx", _)) => Label::new("nvptx64", &name[4..], Kind::Ptx),
                    Some(_) => Label::new("nvptx64", &name[4..], Kind::Companion),
                    None if name == "amdgcnspirv" => {
                        Label::new("spirv64-amd-amdhsa", name, Kind::Code)
                    }
                    None => {
                        Label::new(if has == amd { "amdgcn" } else { "nvptx64" }, name, Kind::Code)
                    }
                };
                Image::new(vec![label], Frame::None, Vec::new().into(), 0)
            };
            let unit = Unit::new(Form::Fatbin, has.split(' ').map(image).collect());
            let is_kept =
                unit.choose(&Request { keep: vec![gpu.parse().unwrap()], ..Request::default() });
            let kept = Vec::from_iter(has.split(' ').zip(is_kept).filter(|it| it.1).map(|it| it.0));
            assert_eq!(kept.join(" "), expected, "{gpu}");
        }
    }
}
