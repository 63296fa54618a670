//! Shared bytes that remember where in their file they are.

use std::ops::Deref;

use files::Bytes;
use formats::slice;

use crate::error::Error;

#[derive(Clone)]
pub(crate) struct Span {
    bytes: Bytes,
    offset: u64,
    /// Decoded bytes are not in the file, so each part reports the offset of the encoded bytes.
    is_decoded: bool,
}

impl Span {
    /// A whole file or member.
    pub(crate) fn new(bytes: Bytes) -> Self {
        Self { bytes, offset: 0, is_decoded: false }
    }

    /// Wraps `bytes` that were expanded or decoded from this span.
    pub(crate) fn decoded(&self, bytes: Vec<u8>) -> Self {
        Self { bytes: bytes.into(), offset: self.offset, is_decoded: true }
    }

    /// The same bytes as a file of their own.
    pub(crate) fn into_file(self) -> Self {
        Self::new(self.bytes)
    }

    pub(crate) fn offset(&self) -> u64 {
        self.offset
    }

    pub(crate) fn size(&self) -> u64 {
        self.bytes.len() as u64
    }

    pub(crate) fn part(&self, offset: u64, size: u64) -> Result<Self, Error> {
        Ok(self.of(slice(self, offset, size)?))
    }

    /// `part` must be borrowed from this span.
    pub(crate) fn of(&self, part: &[u8]) -> Self {
        let start = if self.is_decoded { 0 } else { part.as_ptr().addr() - self.as_ptr().addr() };
        Self { bytes: self.bytes.slice_ref(part), offset: self.offset + start as u64, ..*self }
    }
}

impl Deref for Span {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &self.bytes
    }
}
