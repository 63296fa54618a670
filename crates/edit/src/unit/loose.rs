//! The files of a directory or wheel that hold nothing but one processor's code.
//!
//! A library picks one by its name. So those whose paths differ only in the processor are one unit.

use std::collections::BTreeMap;

use anyhow::Result;

use super::Label;
use super::select::check_coverage;
use crate::Request;

const FEATURES: [&str; 2] = ["xnack", "sramecc"];

#[derive(Debug, Clone)]
pub(crate) struct LooseFile {
    pub(crate) path: String,
    pub(crate) has: Vec<Label>,
    pub(crate) kept: Vec<Label>,
}

impl LooseFile {
    /// The letters and digits of its path, without those of its processor.
    fn family(&self) -> String {
        let plain = |text: &str| text.replace(|c: char| !c.is_alphanumeric(), "");
        let processor = self.has.first().and_then(|it| it.processor.split(':').next());
        let names = processor.map(plain).into_iter().chain(FEATURES.map(String::from));
        names.fold(plain(&self.path), |path, name| path.replace(&name, ""))
    }
}

pub(crate) fn check(files: &[LooseFile], request: &Request) -> Result<()> {
    let mut families = BTreeMap::<_, Vec<_>>::new();
    files.iter().for_each(|file| families.entry(file.family()).or_default().push(file));
    families.values().try_for_each(|family| {
        let kept = Vec::from_iter(family.iter().flat_map(|it| &it.kept));
        let has = Vec::from_iter(family.iter().flat_map(|it| &it.has));
        check_coverage(&kept, &has, request, || format!("the files like '{}'", family[0].path))
    })
}
