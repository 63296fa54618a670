//! Checks that the linker did not take an archive member whose device code we left out.
//!
//! Host code names each HIP, CUDA or SYCL kernel to its runtime in a string, which no `strip` removes.

use std::collections::{BTreeSet, HashMap};
use std::path::PathBuf;

use formats::bitcode;
use memchr::memmem;
use target::Model;

use crate::{DeviceLink, Error, Object, Origin, Taken, archive};

/// The archive members whose device code is in no image.
#[derive(Debug, Clone, Hash)]
pub struct LeftOut(Vec<Object>);

impl LeftOut {
    /// OpenMP members are omitted, because `check_openmp` checks the whole table of kernels.
    pub fn of<'a>(taken: &Taken, links: impl Iterator<Item = &'a DeviceLink>) -> Self {
        let linked = links.flat_map(|link| &link.parts).map(|(_, part)| part.code.as_ptr());
        let linked = BTreeSet::from_iter(linked);
        let is_left_out = |object: &&Object| {
            object.parts.iter().any(|part| part.model != Model::OpenMp)
                && !object.parts.iter().any(|part| linked.contains(&part.code.as_ptr()))
        };
        Self(taken.spare.iter().filter(is_left_out).cloned().collect())
    }

    /// Whether there is nothing to check.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Fails if `program` names one of their kernels, and no other of the `inputs` explains that.
    pub fn check(&self, program: &[u8], inputs: &[PathBuf]) -> Result<(), Error> {
        let mut owners = HashMap::<String, &Origin>::new();
        for object in &self.0 {
            for model in BTreeSet::from_iter(object.parts.iter().map(|part| part.model)) {
                let kernels = object.kernels(model).unwrap_or_default();
                owners.extend(kernels.into_iter().map(|kernel| (kernel, &object.origin)));
            }
        }
        let named = if owners.is_empty() { Vec::new() } else { bundler::names_in_data(program) };
        let mut suspects =
            BTreeSet::from_iter(named.into_iter().filter(|it| owners.contains_key(*it)));
        // Other objects may have instances of the same templates.
        for path in inputs {
            if suspects.is_empty() {
                break;
            }
            for member in archive::members_of(path).unwrap_or_default() {
                if !self.0.iter().any(|it| {
                    it.origin == member.origin && (it.is_bare_bundle || it.host == member.bytes)
                }) {
                    suspects.retain(|name| !mentions(&member.bytes, name));
                }
            }
        }
        let missing = |kernel: &str| Error::missing_kernel(kernel, None, Some(owners[kernel]));
        suspects.first().map_or(Ok(()), |kernel| Err(missing(kernel)))
    }
}

/// Bitcode packs its strings, and LTO may still shorten them, so there a partial match counts.
fn mentions(file: &[u8], name: &str) -> bool {
    if !bitcode::is_bitcode(file) {
        return memmem::find(file, &[name.as_bytes(), b"\0"].concat()).is_some();
    }
    let has_name = |text: &[u8]| memmem::find(text, name.as_bytes()).is_some();
    has_name(file) || bitcode::any_text(file, has_name) != Ok(false)
}
