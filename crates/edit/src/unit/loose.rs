//! The files of a directory or wheel that hold nothing but one processor's code.
//!
//! A library picks one by its name. So those whose paths differ only in the processor are one unit.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Result, ensure};
use target::without_processor;

use super::Label;
use super::select::check_coverage;
use crate::{Findings, Request};

#[derive(Debug, Clone, Default)]
pub(crate) struct LooseFile {
    pub(crate) path: String,
    /// Whether each build has it.
    pub(crate) is_in: Vec<bool>,
    /// Read only for a merge.
    pub(crate) kernels: Option<BTreeSet<String>>,
    pub(crate) has: Vec<Label>,
    pub(crate) kept: Vec<Label>,
}

impl LooseFile {
    fn family(&self) -> String {
        without_processor(&self.path, self.has.first().map_or("", |it| &it.processor))
    }

    pub(crate) fn names_its_processor(&self) -> bool {
        self.family() != without_processor(&self.path, "")
    }
}

pub(crate) fn check(files: &[LooseFile], request: &Request, findings: &mut Findings) -> Result<()> {
    let mut families = BTreeMap::<_, Vec<_>>::new();
    files.iter().for_each(|file| families.entry(file.family()).or_default().push(file));
    for family in families.values() {
        let name = || format!("the files like '{}'", family[0].path);
        if let Some(difference) = difference(family, &name()) {
            ensure!(request.allows_missing, "{difference}; --allow-missing accepts that");
            findings.note(
                "the builds differ in their files for single GPUs, as --allow-missing accepts",
            );
        }
        let kept = Vec::from_iter(family.iter().flat_map(|it| &it.kept));
        let has = Vec::from_iter(family.iter().flat_map(|it| &it.has));
        findings.units_lacking += usize::from(!check_coverage(&kept, &has, request, name)?);
    }
    Ok(())
}

/// What shows that the builds which are merged have other sources.
fn difference(family: &[&LooseFile], name: &str) -> Option<String> {
    let of_build = |build: usize| family.iter().filter(move |it| it.is_in[build]);
    let builds = 0..family[0].is_in.len();
    if builds.clone().any(|it| of_build(it).next().is_none()) {
        return Some(format!("the units differ: not all of the builds have {name}"));
    }
    let kernels = |build| BTreeSet::from_iter(of_build(build).flat_map(|it| &it.kernels).flatten());
    let own = kernels(0);
    let kernel =
        builds.skip(1).find_map(|it| own.symmetric_difference(&kernels(it)).next().copied())?;
    Some(format!("the kernels differ: {name} define '{kernel}' only in some builds"))
}
