//! HIP and CUDA objects that were compiled without `-fgpu-rdc`, and so carry their own images.

use std::borrow::Cow;
use std::collections::BTreeSet;

use formats::container::{self, Contents};
use formats::{bundle, fatbin};
use object::{Object, ObjectSection};

use crate::parse::host_file;
use crate::{Error, Language, kernels, symbols};

/// The fat binaries of one runtime in a host object.
pub struct Finished<'a> {
    host: &'a [u8],
    language: Language,
    fatbins: Cow<'a, [u8]>,
}

impl<'a> Finished<'a> {
    /// Finds the fat binaries of an ELF or bitcode object. The images are not read.
    pub fn of(host: &'a [u8]) -> Vec<Self> {
        let Ok(file) = host_file(host) else { return Vec::new() };
        let of_language = |(language, wanted): (Language, &str)| {
            let section = file.sections(|name| name == wanted).next()?.ok()?;
            section.damage.is_none().then_some(Self { host, language, fatbins: section.data })
        };
        let sections = [(Language::Hip, bundle::HIP_SECTION), (Language::Cuda, fatbin::SECTION)];
        sections.into_iter().filter_map(of_language).collect()
    }

    /// The size that they add to a program.
    pub fn size(&self) -> usize {
        self.fatbins.len()
    }

    /// The kernels that the host code registers and that no image has. A kernel may be absent from
    /// some images, since libraries choose by GPU. An unreadable image gives an empty set.
    pub fn missing_kernels(&self) -> Result<BTreeSet<String>, Error> {
        // Expanding the code of NVIDIA's own libraries would take longer than linking them.
        let elf = object::File::parse(self.host).ok();
        let comment = elf.as_ref().and_then(|it| it.section_by_name(".comment")?.data().ok());
        let is_foreign = comment.is_some_and(|it| !kernels::contains(it, "clang"));
        if self.language == Language::Cuda && is_foreign {
            return Ok(BTreeSet::new());
        }
        Ok(self.without_own(kernels::registered(self.host, self.language)?))
    }

    /// Removes from `kernels` those that these images define, or all if an image is unreadable.
    pub fn without_own(&self, mut kernels: BTreeSet<String>) -> BTreeSet<String> {
        let remove = if self.language == Language::Cuda { remove_cuda } else { remove_hip };
        if !kernels.is_empty() && remove(&self.fatbins, &mut kernels).is_none() {
            kernels.clear();
        }
        kernels
    }
}

/// Removes the kernels that `bundles` define. `None` if they are damaged.
fn remove_hip(bundles: &[u8], kernels: &mut BTreeSet<String>) -> Option<()> {
    let plain = bundle::expand_all(bundles).ok()?;
    bundle::read(&plain).ok()?.iter().flatten().all(|entry| remove_defined(entry.data, kernels));
    Some(())
}

/// The same for NVIDIA's fat binaries. `None` also if an image is neither a cubin nor PTX.
fn remove_cuda(fatbins: &[u8], kernels: &mut BTreeSet<String>) -> Option<()> {
    for (_, container) in container::walk(fatbins) {
        let Contents::Fatbin(entries) = container.ok()?.contents else { return None };
        for entry in entries {
            let fatbin::Entry { kind, payload, range, .. } = entry.ok()?;
            if !matches!(kind, fatbin::EntryKind::Cubin | fatbin::EntryKind::Ptx) {
                return None;
            }
            let payload = payload.expand().ok()?;
            if !remove_defined(payload.get(range.start as usize..range.end as usize)?, kernels) {
                return Some(());
            }
        }
    }
    Some(())
}

/// Removes the kernels that `image` defines, and tells whether any are left.
fn remove_defined(image: &[u8], kernels: &mut BTreeSet<String>) -> bool {
    match symbols(image) {
        Ok(all) => all.iter().filter(|it| it.is_defined).for_each(|it| _ = kernels.remove(it.name)),
        // PTX and SPIR-V have their names as plain text.
        Err(_) => kernels.retain(|name| !kernels::contains(image, name)),
    }
    !kernels.is_empty()
}
