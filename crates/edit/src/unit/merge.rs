//! Adds the images of the same unit from another build.

use std::collections::BTreeSet;
use std::mem::discriminant;

use anyhow::{Result, bail, ensure};
use formats::elf::{self, File};
use formats::{bare, bitcode, cubin};
use goblin::elf::header::{EM_AMDGPU, EM_CUDA};
use goblin::elf::section_header::{SHT_DYNSYM, SHT_SYMTAB};
use goblin::elf::sym::{STB_LOCAL, STT_OBJECT};
use target::Processor;

use super::{Form, Image, Label, Unit};

/// Clang derives this symbol from the command line, and nothing looks it up.
const UNIT_ID: &str = "__hip_cuid_";

impl Unit {
    /// For a processor that both have, our own image stays.
    pub(super) fn merge(&mut self, other: Self, name: &str) -> Result<()> {
        ensure!(
            discriminant(&self.form) == discriminant(&other.form),
            "the units differ: {name} has another format in the other build"
        );
        let (own, theirs) = (self.kernels()?, other.kernels()?);
        let mut new = Vec::new();
        for image in other.images {
            new.extend(self.lacks(&image)?.then_some(image));
        }
        match &own.zip(theirs) {
            Some((own, theirs)) if let Some(kernel) = own.symmetric_difference(theirs).next() => {
                let side = if own.contains(kernel) { "this" } else { "the other" };
                let hint = if depends_on_the_build(kernel) {
                    "; such a name depends on clang's -cuid=, or on the path or inode of the source"
                } else {
                    ""
                };
                bail!("the kernels differ: {name} defines '{kernel}' only in {side} build{hint}")
            }
            None if !new.is_empty() => {
                bail!("cannot merge {name}, because its kernels cannot be compared")
            }
            _ => {}
        }
        let processors = |images: &[Image]| {
            let labels = images.iter().flat_map(|it| &it.labels);
            Vec::from_iter(labels.filter_map(|it| it.processor.parse::<Processor>().ok()))
        };
        for (added, own) in processors(&new).iter().zip(std::iter::repeat(processors(&self.images)))
        {
            if let Some(rival) = own.iter().find(|it| it.conflicts_with(added)) {
                bail!(
                    "cannot add {added} to {rival}, because a runtime could not choose between them"
                );
            }
        }
        ensure!(
            self.form != Form::Bare || new.is_empty(),
            "a bare image cannot hold a second processor"
        );
        self.is_changed |= !new.is_empty();
        new.iter_mut().for_each(|image| image.origin.is_added = true);
        self.images.extend(new);
        Ok(())
    }

    /// Whether `image` is for a processor that we have no image for.
    fn lacks(&self, image: &Image) -> Result<bool> {
        let is_unnamed =
            |it: &Label| it.triple.starts_with("spir64_gen") && it.processor.is_empty();
        if self.form != Form::Sycl || !image.labels.iter().any(is_unnamed) {
            return Ok(!image.labels.iter().all(|label| self.labels().any(|it| it == label)));
        }
        // The runtime would try only the first of two images for Intel's GPUs, unless both name theirs.
        let rivals = Vec::from_iter(self.images.iter().filter(|it| it.labels == image.labels));
        if image.compile_target.is_some() && rivals.iter().all(|it| it.compile_target.is_some()) {
            return Ok(rivals.iter().all(|it| it.compile_target != image.compile_target));
        }
        ensure!(
            rivals.is_empty() || rivals.iter().any(|it| it.stored == image.stored),
            "cannot merge builds for spir64_gen that do not name their GPUs; use targets such as -fsycl-targets=intel_gpu_pvc"
        );
        Ok(rivals.is_empty())
    }

    /// The kernels and variables that the host can ask for, if any image's format tells them.
    pub(super) fn kernels(&self) -> Result<Option<BTreeSet<String>>> {
        if self.listed_kernels.is_some() {
            return Ok(self.listed_kernels.clone());
        }
        let mut all = None::<BTreeSet<_>>;
        for image in self.images.iter().filter(|it| !it.labels.is_empty()) {
            if let Some(names) = kernels_in(&image.code()?)? {
                all.get_or_insert_default().extend(
                    names.into_iter().filter(|it| !it.starts_with(UNIT_ID)).map(String::from),
                );
            }
        }
        Ok(all)
    }
}

/// Whether a name has the unit's ID in it, or the path or inode of its source.
fn depends_on_the_build(name: &str) -> bool {
    [
        ".intern.",
        ".static.",
        "__intern__",
        "__static__",
        "__omp_offloading_",
        "__nv_static_",
        "_GLOBAL__N__",
        "_INTERNAL_",
    ]
    .iter()
    .any(|it| name.contains(it))
}

fn kernels_in(code: &[u8]) -> Result<Option<Vec<&str>>> {
    if bitcode::is_bitcode(code) {
        // Which weak functions are left depends on what was inlined for that processor.
        let symbols =
            bitcode::symbols(code)?.into_iter().filter(|it| it.is_defined && !it.is_local);
        let firm = symbols.filter(|it| !it.is_weak || depends_on_the_build(it.name));
        return Ok(Some(firm.map(|it| it.name).collect()));
    }
    if bare::ptx_target(code).is_some() {
        let lines = code.utf8_chunks().flat_map(|it| it.valid().lines());
        let entries =
            lines.filter(|it| it.starts_with('.')).filter_map(|it| it.split_once(".entry "));
        return Ok(Some(entries.filter_map(|it| it.1.trim().split(['(', ' ']).next()).collect()));
    }
    let Some(machine @ (EM_AMDGPU | EM_CUDA)) = elf::machine(code) else { return Ok(None) };
    let (file, mut kernels) = (File::parse(code)?, Vec::new());
    for table in file.sections.iter().filter(|it| matches!(it.sh_type, SHT_SYMTAB | SHT_DYNSYM)) {
        let (symbols, names) = file.symbols(table)?;
        for symbol in symbols.iter().filter(|it| it.st_shndx != 0) {
            let name = elf::string(names, symbol.st_name);
            let is_variable = symbol.st_type() == STT_OBJECT && symbol.st_bind() != STB_LOCAL;
            kernels.extend(match machine {
                EM_CUDA => {
                    let is_kernel =
                        symbol.is_function() && symbol.st_other & cubin::KERNEL_FLAG != 0;
                    (is_kernel || (is_variable && depends_on_the_build(name))).then_some(name)
                }
                _ => name.strip_suffix(".kd").or(is_variable.then_some(name)),
            });
        }
    }
    Ok(Some(kernels))
}
