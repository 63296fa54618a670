//! A set of images that a runtime or a link chooses from, and the steps of its edit.

mod image;
pub(crate) mod loose;
mod merge;
mod pack;
mod read;
mod select;
mod write;

use std::collections::BTreeSet;

use anyhow::Result;

pub(crate) use self::image::{Frame, Image};
use self::loose::LooseFile;
pub use self::select::Label;
pub(crate) use self::select::check_coverage;
use crate::{Findings, Request};

#[derive(Debug)]
pub(crate) struct Unit {
    pub(crate) form: Form,
    pub(crate) images: Vec<Image>,
    /// Its kernels, if the host file lists them. That serves for images of any format.
    pub(crate) listed_kernels: Option<BTreeSet<String>>,
    pub(crate) is_changed: bool,
}

/// How a unit's images are stored.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Form {
    /// One image in no container.
    Bare,
    /// Clang's offload bundle, with its version if it is compressed.
    Bundle { align: u64, version: Option<u16> },
    /// NVIDIA's fat binary.
    Fatbin,
    /// LLVM's offload binaries.
    Binaries,
    /// An object's sections, of which each is one entry of a bundle.
    Sections,
    /// The images that a SYCL program registers.
    Sycl,
}

impl Unit {
    pub(crate) fn new(form: Form, images: Vec<Image>) -> Self {
        Self { form, images, listed_kernels: None, is_changed: false }
    }

    /// `name` is what an error calls the unit.
    pub(crate) fn edit(
        &mut self,
        other: Option<Self>,
        request: &Request,
        name: &str,
    ) -> Result<Findings> {
        let mut findings = Findings { images_before: self.count(), ..Findings::default() };
        if let Some(other) = other {
            self.merge(other, name)?;
        }
        findings.images_added = self.count() - findings.images_before;
        findings.labels = self.labels().cloned().collect();
        findings.units = usize::from(self.count() > 0);

        let is_kept = self.choose(request);
        // Only a GPU to keep makes it matter that an earlier edit has emptied the unit.
        if self.count() > 0 || !request.keep.is_empty() {
            let kept =
                self.images.iter().zip(&is_kept).filter(|it| *it.1).flat_map(|it| &it.0.labels);
            let has = Vec::from_iter(&findings.labels);
            let is_covered =
                check_coverage(&Vec::from_iter(kept), &has, request, || self.described(name))?;
            findings.units_lacking = usize::from(!is_covered);
        }
        self.is_changed |= is_kept.contains(&false);
        let mut is_kept = is_kept.into_iter();
        self.images.retain(|_| is_kept.next() == Some(true));

        self.repack(request, &mut findings)?;
        findings.images_after = self.count();
        Ok(findings)
    }

    /// For a file of a directory that has only one processor's code, and may go altogether.
    pub(crate) fn edit_loose(
        &mut self,
        other: Option<Self>,
        is_lacked: bool,
        request: &Request,
    ) -> Result<Findings> {
        let kernels = if is_lacked || other.is_some() { self.kernels()? } else { None };
        let findings =
            self.edit(other, &Request { allows_missing: true, ..request.clone() }, "it")?;
        let (has, kept) =
            (findings.labels.iter().cloned().collect(), self.labels().cloned().collect());
        let file = LooseFile { has, kept, kernels, ..LooseFile::default() };
        Ok(Findings { units: 0, units_lacking: 0, loose: vec![file], ..findings })
    }

    /// `None` if it has code for several, or for the host, which must not go with its device's.
    pub(crate) fn only_processor(&self) -> Option<&str> {
        let mut names = self.labels().filter_map(|it| it.processor.split(':').next());
        let has_host = self.images.iter().any(|it| it.labels.is_empty() && !it.stored.is_empty());
        names.next().filter(|&first| !has_host && names.all(|it| it == first))
    }

    /// Adds its images to the fingerprint, together with the `records` that lead to it.
    pub(crate) fn record(&self, records: &[u8], findings: &mut Findings) {
        for image in self.images.iter().filter(|it| !it.labels.is_empty()) {
            let size = image.stored.iter().rposition(|&byte| byte != 0).map_or(0, |it| it + 1);
            let labels = String::from_iter(image.labels.iter().map(|it| &*it.processor));
            findings.record([records, labels.as_bytes(), &image.stored[..size]]);
        }
    }

    /// The image that had this number in this build, if it is kept.
    pub(crate) fn own(&self, number: usize) -> Option<&Image> {
        self.images.iter().find(|it| !it.origin.is_added && it.origin.number == number)
    }

    pub(crate) fn added(&self) -> impl Iterator<Item = &Image> {
        self.images.iter().filter(|it| it.origin.is_added)
    }

    fn labels(&self) -> impl Iterator<Item = &Label> {
        self.images.iter().flat_map(|it| &it.labels)
    }

    fn count(&self) -> usize {
        self.labels().count()
    }

    /// Units have no names, but a kernel tells the user which source is meant.
    fn described(&self, name: &str) -> String {
        match self.kernels().ok().flatten().and_then(|mut it| it.pop_first()) {
            Some(kernel) => format!("{name}, which defines '{kernel}',"),
            None => name.into(),
        }
    }
}
