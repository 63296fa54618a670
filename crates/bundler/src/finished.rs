//! HIP and CUDA objects that were compiled without `-fgpu-rdc`, and so carry their own images.

use std::borrow::Cow;
use std::collections::BTreeSet;

use formats::{bitcode, bundle, fatbin};
use object::{Object, ObjectSection};

use crate::{Error, Language, kernels, symbols};

/// The fat binaries of one runtime in a host object.
pub struct Finished<'a> {
    host: &'a [u8],
    language: Language,
    fatbins: Vec<Cow<'a, [u8]>>,
}

impl<'a> Finished<'a> {
    /// Those of an ELF or bitcode object. The images are not read.
    pub fn of(host: &'a [u8]) -> Vec<Self> {
        let elf = object::File::parse(host).ok();
        let of_language = |(language, section): (Language, &str)| {
            let fatbins: Vec<Cow<'_, [u8]>> = match &elf {
                Some(elf) => vec![elf.section_by_name(section)?.data().ok()?.into()],
                None => bitcode::section_contents(host, section)
                    .ok()?
                    .into_iter()
                    .map(Cow::from)
                    .collect(),
            };
            (!fatbins.is_empty()).then_some(Self { host, language, fatbins })
        };
        let sections = [(Language::Hip, bundle::HIP_SECTION), (Language::Cuda, fatbin::SECTION)];
        sections.into_iter().filter_map(of_language).collect()
    }

    /// The bytes that they add to a program.
    pub fn size(&self) -> usize {
        self.fatbins.iter().map(|it| it.len()).sum()
    }

    /// The kernels that the host code registers and that no image has. One that only some lack is no
    /// mistake: libraries choose their kernels by the GPU. If an image cannot be read, there are none.
    pub fn missing_kernels(&self) -> Result<BTreeSet<String>, Error> {
        // Expanding the code of NVIDIA's own libraries would take longer than linking them.
        let elf = object::File::parse(self.host).ok();
        let comment = elf.as_ref().and_then(|it| it.section_by_name(".comment")?.data().ok());
        if self.language == Language::Cuda
            && comment.is_some_and(|it| !kernels::contains(it, "clang"))
        {
            return Ok(BTreeSet::new());
        }
        let registered = kernels::registered(self.host, self.language)?;
        Ok(self.without_own(registered))
    }

    /// Those of `kernels` that are in none of these images.
    pub fn without_own(&self, mut kernels: BTreeSet<String>) -> BTreeSet<String> {
        let mut strike = |image: &[u8]| {
            match symbols(image) {
                Ok(symbols) => symbols
                    .iter()
                    .filter(|it| it.is_defined)
                    .for_each(|it| _ = kernels.remove(it.name)),
                // PTX and SPIR-V have their names as plain text.
                Err(_) => kernels.retain(|name| !kernels::contains(image, name)),
            }
            !kernels.is_empty()
        };
        let is_read = self.fatbins.iter().all(|fatbin| match self.language {
            Language::Cuda => for_cuda_images(fatbin, &mut strike).is_some(),
            _ => for_hip_images(fatbin, &mut strike).is_some(),
        });
        if is_read { kernels } else { BTreeSet::new() }
    }
}

/// Visits images while `visit` asks for more. It is first shown an empty one, to spare any reading.
fn for_hip_images(fatbin: &[u8], mut visit: impl FnMut(&[u8]) -> bool) -> Option<()> {
    if visit(&[]) {
        let plain = bundle::expand_all(fatbin).ok()?;
        bundle::read(&plain).ok()?.iter().flatten().all(|entry| visit(entry.data));
    }
    Some(())
}

fn for_cuda_images(mut fatbins: &[u8], mut visit: impl FnMut(&[u8]) -> bool) -> Option<()> {
    let mut wants_more = visit(&[]);
    while let Some(start) = fatbins.iter().position(|&byte| byte != 0).filter(|_| wants_more) {
        let container = fatbin::read(&fatbins[start..]).ok()?;
        for entry in container.entries {
            let entry = entry
                .ok()
                .filter(|it| matches!(it.kind, fatbin::Kind::Cubin | fatbin::Kind::Ptx))?;
            let fatbin::Payload { stored, codec, size } = entry.payload;
            if wants_more {
                let expand =
                    |codec: formats::expand::Codec| codec.expand(stored, size).map(Cow::from);
                let payload = codec.map_or(Ok(stored.into()), expand).ok()?;
                wants_more =
                    visit(payload.get(entry.range.start as usize..entry.range.end as usize)?);
            }
        }
        fatbins = fatbins.get(start + container.size..)?;
    }
    Some(())
}
