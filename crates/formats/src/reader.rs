//! Bounds-checked little-endian reading that remembers where in the input it is.

use crate::{Damage, Error};

/// The `size` bytes at `offset`.
pub fn slice(bytes: &[u8], offset: u64, size: u64) -> Result<&[u8], Damage> {
    let available = (bytes.len() as u64).saturating_sub(offset);
    let range = offset as usize..offset.saturating_add(size) as usize;
    bytes.get(range).ok_or(Damage::Truncated { offset, size, available })
}

/// A part of the input. Reading a value consumes it; `part` and `from` do not.
#[derive(Clone, Copy)]
pub(crate) struct Reader<'a> {
    bytes: &'a [u8],
    offset: u64,
    what: &'static str,
}

impl<'a> Reader<'a> {
    pub(crate) fn new(what: &'static str, bytes: &'a [u8]) -> Self {
        Self { bytes, offset: 0, what }
    }

    pub(crate) fn bytes(&self) -> &'a [u8] {
        self.bytes
    }

    /// Where the unread bytes start in the whole input.
    pub(crate) fn offset(&self) -> u64 {
        self.offset
    }

    pub(crate) fn expected(&self, what: &'static str) -> Error {
        Error::Expected { what, offset: self.offset }
    }

    pub(crate) fn part(&self, what: &'static str, start: u64, size: u64) -> Result<Self, Error> {
        let offset = self.offset.saturating_add(start);
        let available = (self.bytes.len() as u64).saturating_sub(start);
        match self.bytes.get(start as usize..start.saturating_add(size) as usize) {
            Some(bytes) => Ok(Self { bytes, offset, what }),
            None => Err(Error::Truncated { what, offset, size, available }),
        }
    }

    /// Everything from `start` on, which must be at least a byte.
    pub(crate) fn from(&self, what: &'static str, start: u64) -> Result<Self, Error> {
        self.part(what, start, (self.bytes.len() as u64).saturating_sub(start).max(1))
    }

    pub(crate) fn take(&mut self, what: &'static str, size: u64) -> Result<Self, Error> {
        let taken = self.part(what, 0, size)?;
        self.advance(taken.bytes.len());
        Ok(taken)
    }

    pub(crate) fn magic(&mut self, what: &'static str, magic: &[u8]) -> Result<(), Error> {
        if !self.bytes.starts_with(magic) {
            return Err(self.expected(what));
        }
        self.advance(magic.len());
        Ok(())
    }

    /// Steps over the zeros that linkers put between containers, and tells whether more follows.
    pub(crate) fn skip_padding(&mut self) -> bool {
        self.advance(self.bytes.iter().take_while(|&&byte| byte == 0).count());
        !self.bytes.is_empty()
    }

    pub(crate) fn u16(&mut self) -> Result<u16, Error> {
        self.array().map(u16::from_le_bytes)
    }

    pub(crate) fn u32(&mut self) -> Result<u32, Error> {
        self.array().map(u32::from_le_bytes)
    }

    pub(crate) fn u64(&mut self) -> Result<u64, Error> {
        self.array().map(u64::from_le_bytes)
    }

    pub(crate) fn text(self) -> Result<&'a str, Error> {
        str::from_utf8(self.bytes)
            .map_err(|_| Error::NotText { what: self.what, offset: self.offset })
    }

    pub(crate) fn text_until_nul(self) -> Result<&'a str, Error> {
        let length = self.bytes.iter().position(|&byte| byte == 0);
        let length = length.ok_or_else(|| self.expected("a string that ends in NUL"))?;
        self.part(self.what, 0, length as u64)?.text()
    }

    fn array<const N: usize>(&mut self) -> Result<[u8; N], Error> {
        let mut array = [0; N];
        array.copy_from_slice(self.take(self.what, N as u64)?.bytes);
        Ok(array)
    }

    fn advance(&mut self, count: usize) {
        self.bytes = &self.bytes[count..];
        self.offset += count as u64;
    }
}
