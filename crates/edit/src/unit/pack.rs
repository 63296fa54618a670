//! Strips, compresses and expands the images that stay.

use anyhow::{Context, Result};
use files::Bytes;
use formats::bundle::compressed;
use formats::container;
use formats::expand::Codec;
use formats::fatbin::ZSTD_RUNTIME;
use rayon::prelude::*;

use super::image::NO_ROOM;
use super::select::Kind;
use super::{Form, Frame, Image, Unit};
use crate::{Findings, Packing, Request, Rope, strip};

/// These are the forms that the most runtimes read.
const DEFAULT_VERSION: u16 = 2;
const DEFAULT_CODEC: Codec = Codec::Lz4;

impl Unit {
    pub(super) fn repack(&mut self, request: &Request, findings: &mut Findings) -> Result<()> {
        let form = self.form;
        self.images.par_iter_mut().try_for_each(|image| image.repack(form, request))?;
        self.is_changed |= self.images.iter().any(|it| it.is_changed);

        let is_empty = self.count() == 0;
        if !is_empty && let Form::Bundle { version, .. } = &mut self.form {
            let wanted = match request.packing {
                Packing::AsItIs => *version,
                Packing::Plain => None,
                Packing::Compressed { bundle_version, .. } => {
                    bundle_version.or(*version).or(Some(DEFAULT_VERSION))
                }
            };
            self.is_changed |= std::mem::replace(version, wanted) != wanted
                || (wanted.is_some() && request.recompresses());
        }
        // We write no groups, so their members are compressed one by one.
        let is_plain = request.packing == Packing::Plain;
        if self.is_changed || is_plain {
            for image in self.images.iter_mut().filter(|it| it.was_grouped() && it.codec.is_none())
            {
                image.store(
                    image.stored.clone(),
                    (!is_plain).then_some(Codec::Zstd),
                    request.level,
                )?;
                self.is_changed = true;
            }
        }
        if matches!(request.packing, Packing::Compressed { .. }) && !is_empty {
            self.note_runtime(findings);
        }
        Ok(())
    }

    fn note_runtime(&self, findings: &mut Findings) {
        let has = |codec| self.images.iter().any(|it| it.codec == Some(codec) || it.was_grouped());
        findings.note(match self.form {
            Form::Bundle { version: Some(version), .. } => match compressed::runtime(version) {
                Some(runtime) => format!("compressed bundles of version {version} need {runtime} or later"),
                None => format!("no runtime is known to read compressed bundles of version {version}"),
            },
            Form::Fatbin if has(Codec::Zstd) => format!("fat binaries with zstd need the driver of {ZSTD_RUNTIME} or later"),
            Form::Fatbin => "fat binaries with LZ4 need no newer driver than plain ones".into(),
            Form::Sycl => "compressed SYCL images need a DPC++ runtime with zstd, such as that of 2025.3".into(),
            _ => "OpenMP's images, bare images and an object's bundle sections have no compressed form, and stay plain".into(),
        });
    }
}

impl Image {
    fn repack(&mut self, form: Form, request: &Request) -> Result<()> {
        if self.labels.iter().all(|it| it.kind == Kind::Companion) {
            return Ok(());
        }
        let codec = match (request.packing, form) {
            (Packing::Plain, _) => None,
            (Packing::Compressed { fatbin_codec, .. }, Form::Fatbin) if self.was_grouped() => {
                fatbin_codec
            }
            (Packing::Compressed { fatbin_codec, .. }, Form::Fatbin) => {
                fatbin_codec.or(self.codec).or(Some(DEFAULT_CODEC))
            }
            (Packing::Compressed { .. }, Form::Sycl) => Some(Codec::Zstd),
            _ => self.codec,
        };
        let is_packed_anew =
            codec != self.codec || (codec == Some(Codec::Zstd) && request.recompresses());
        if !is_packed_anew && !request.strips_debug {
            return Ok(());
        }
        let code = self.code()?;
        match request.strips_debug.then(|| stripped(&code, form)).transpose()?.flatten() {
            Some(smaller) => self.store(smaller.gather().context(NO_ROOM)?, codec, request.level),
            None if is_packed_anew => self.store(code, codec, request.level),
            None => Ok(()),
        }
    }

    fn was_grouped(&self) -> bool {
        matches!(self.frame, Frame::Fatbin { padded: None, .. })
    }
}

/// The images of SYCL and OpenMP may be a vendor's container themselves.
fn stripped(code: &Bytes, form: Form) -> Result<Option<Rope>> {
    let request = &Request { strips_debug: true, ..Request::default() };
    if matches!(form, Form::Sycl | Form::Binaries)
        && container::is_container(code)
        && let Some(mut inner) =
            Unit::of_file(code, request)?.filter(|it| it.form != Form::Binaries)
    {
        inner.repack(request, &mut Findings::default())?;
        return inner.is_changed.then(|| inner.write(request)).transpose();
    }
    strip::without_debug(code)
}
