//! Tells what a file is, and hands it to the module that edits it.

use anyhow::{Context, Result, bail, ensure};
use files::Bytes;
use formats::host::HostFile;
use formats::{bitcode, bundle, container, fatbin};
use goblin::elf::header::ELFMAG;

use crate::input::{Change, Edited, Input};
use crate::unit::Unit;
use crate::{Findings, Request, archive, host, wheel};

/// How deep archives and wheels may lie in each other.
const MAX_DEPTH: usize = 4;

/// Edits a file that the user has named, and adds the processors of `other`.
pub fn edit(bytes: &Bytes, other: Option<&Bytes>, request: &Request) -> Result<Edited> {
    let edited = Input::new(bytes, other, request).edit()?;
    edited.context("not an ELF file, an archive, a wheel, a fat binary or a device image")
}

/// Edits a file of a directory. If some build that is merged lacks it, it must have no units.
pub fn edit_collected(
    bytes: &Bytes,
    other: Option<&Bytes>,
    is_lacked: bool,
    request: &Request,
) -> Result<Edited> {
    Input { is_collected: true, is_lacked, ..Input::new(bytes, other, request) }.edit_member()
}

/// Reads an output back, and fails unless it has the images, pointers and host code that were meant.
pub fn check(output: &Bytes, expected: &Findings) -> Result<()> {
    let found = Input { is_output: true, ..Input::new(output, None, &Request::default()) }.edit();
    let found = found.context("the output cannot be read back, so it was not written")?;
    let found = found.unwrap_or_default().findings;
    ensure!(
        (found.fingerprint, found.images_before) == (expected.fingerprint, expected.images_after),
        "the output reads back differently than it was meant, so it was not written"
    );
    Ok(())
}

impl<'a> Input<'a> {
    fn new(bytes: &'a Bytes, other: Option<&'a Bytes>, request: &'a Request) -> Self {
        Self {
            bytes,
            other,
            request,
            depth: 0,
            is_collected: false,
            is_lacked: false,
            is_output: false,
        }
    }

    pub(crate) fn edit_member(self) -> Result<Edited> {
        let edited = self.edit()?.unwrap_or_default();
        let is_whole = !self.is_lacked || edited.findings.units == 0;
        ensure!(is_whole, "the units differ: not all of the builds have this file");
        Ok(edited)
    }

    /// `None` for a format that holds no device code.
    fn edit(self) -> Result<Option<Edited>> {
        let bytes = self.bytes;
        ensure!(
            self.depth <= MAX_DEPTH,
            "archives and wheels are nested more than {MAX_DEPTH} deep"
        );
        if let Some(unit) = Unit::of_file(bytes, self.request)? {
            return self.edit_unit(unit).map(Some);
        }
        Ok(Some(match bytes {
            _ if bytes.starts_with(ELFMAG) => host::edit(self)?,
            _ if formats::archive::is_archive(bytes) => archive::edit(self)?,
            _ if bytes.starts_with(wheel::MAGIC) => wheel::edit(self)?,
            _ if bitcode::is_bitcode(bytes) => {
                let has_code = HostFile { bytes, headers: None }
                    .sections(|_| true)
                    .next()
                    .transpose()?
                    .is_some();
                ensure!(
                    !has_code,
                    "cannot edit the device code in host bitcode, as -flto makes it"
                );
                Edited::default()
            }
            _ if is_for_windows(bytes) => bail!("cannot edit PE files and COFF objects"),
            _ if bundle::is_text(bytes) => bail!("cannot edit a bundle of text files"),
            _ => return Ok(None),
        }))
    }

    /// The file is one unit, with no host code around it.
    fn edit_unit(self, mut unit: Unit) -> Result<Edited> {
        let read = |other| Unit::of_file(other, self.request)?.context("its format differs");
        let other = self.other.map(read).transpose().context("cannot read the other build")?;
        let processor = unit.only_processor();
        let is_loose = self.is_collected
            && processor.is_some()
            && other.as_ref().is_none_or(|it| it.only_processor() == processor);
        let mut findings = match is_loose {
            true => unit.edit_loose(other, self.is_lacked, self.request)?,
            false => unit.edit(other, self.request, "it")?,
        };
        unit.record(&[], &mut findings);
        let change = match unit.is_changed {
            false => Change::None,
            true if is_loose && findings.images_after == 0 => Change::Removed,
            true => Change::Rewritten(unit.write(self.request)?),
        };
        Ok(Edited { change, findings })
    }
}

/// Whether it names a Windows section that holds containers.
fn is_for_windows(bytes: &[u8]) -> bool {
    // An object has its long names at its end.
    let is_object = bytes.starts_with(b"\x64\x86");
    let names = if is_object { bytes } else { &bytes[..bytes.len().min(4096)] };
    let has = |name: &str| memchr::memmem::find(names, &name.as_bytes()[..8]).is_some();
    (is_object || bytes.starts_with(b"MZ"))
        && [bundle::HIP_SECTION, fatbin::SECTION, fatbin::RELOCATABLE_SECTION].into_iter().any(has)
        && container::searcher(&[]).is_match(bytes)
}
