//! Finds the entries of a bundle in any of its forms.

use std::borrow::Cow;

use anyhow::Result;
use formats::bundle::{self, Entry};

use crate::args::FileType;
use crate::target::Target;

pub(crate) fn is_elf(bytes: &[u8]) -> bool {
    bytes.starts_with(b"\x7fELF")
}

/// A file that may be a bundle, expanded if it was compressed.
pub(crate) struct Bundle<'a> {
    bytes: Cow<'a, [u8]>,
    file_type: FileType,
}

impl<'a> Bundle<'a> {
    pub(crate) fn new(bytes: &'a [u8], file_type: FileType) -> Result<Self> {
        let bytes =
            if bundle::is_binary(bytes) { bundle::expand_all(bytes)? } else { bytes.into() };
        Ok(Self { bytes, file_type })
    }

    /// In the order of the file. A file that is no bundle has none.
    pub(crate) fn entries(&self) -> Result<Vec<Entry<'_>>> {
        Ok(if self.file_type.comment().is_some() {
            bundle::read_text(&self.bytes)?
        } else if self.bytes.starts_with(bundle::MAGIC.as_bytes()) {
            bundle::read(&self.bytes)?.concat()
        } else if is_elf(&self.bytes) {
            bundler::bundle_sections(&self.bytes)?
        } else {
            Vec::new()
        })
    }

    /// The file that an entry stands for. In an object, the host's is the object itself.
    pub(crate) fn contents<'e>(&self, entry: &Entry<'e>) -> Result<Cow<'e, [u8]>> {
        if is_elf(&self.bytes) && Target::new(entry.id).is_host() {
            Ok(bundler::without_bundle_sections(&self.bytes)?.into())
        } else {
            Ok(entry.data.into())
        }
    }
}
