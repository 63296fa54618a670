//! One image of a unit.

use anyhow::{Context, Result};
use files::Bytes;
use formats::expand::Codec;

use super::Label;

const DEFAULT_LEVEL: i32 = 3;

#[derive(Debug, Clone)]
pub(crate) struct Image {
    /// A bundle's entry for the host has none. A SYCL image that is a container has those inside it.
    pub(crate) labels: Vec<Label>,
    pub(crate) frame: Frame,
    pub(crate) stored: Bytes,
    pub(crate) codec: Option<Codec>,
    /// When it is expanded.
    pub(crate) size: u64,
    pub(crate) origin: Origin,
    /// The GPU that a SYCL image's record names. It is read only for a merge.
    pub(crate) compile_target: Option<Bytes>,
    pub(crate) is_changed: bool,
}

/// An image's number in the unit that it was read from.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Origin {
    pub(crate) number: usize,
    /// Whether that is the other build's.
    pub(crate) is_added: bool,
}

/// What describes an image in its container.
#[derive(Debug, Clone)]
pub(crate) enum Frame {
    None,
    /// The ID of a bundle's entry.
    Id(String),
    /// `padded` is the payload as it was stored, unless the entry was in a group.
    Fatbin {
        header: Bytes,
        padded: Option<Bytes>,
    },
    /// The offload binary, and the image's number in it.
    Binary(Bytes, usize),
}

impl Image {
    pub(crate) fn new(labels: Vec<Label>, frame: Frame, code: Bytes, number: usize) -> Self {
        let (size, origin) = (code.len() as u64, Origin { number, is_added: false });
        Self {
            labels,
            frame,
            stored: code,
            codec: None,
            size,
            origin,
            compile_target: None,
            is_changed: false,
        }
    }

    pub(crate) fn code(&self) -> Result<Bytes> {
        let Some(codec) = self.codec else { return Ok(self.stored.clone()) };
        Ok(codec.expand(&self.stored, self.size)?.into())
    }

    /// It stays plain if compressing it gains nothing.
    pub(super) fn store(
        &mut self,
        code: Bytes,
        codec: Option<Codec>,
        level: Option<i32>,
    ) -> Result<()> {
        let compressed =
            codec.map(|it| it.compress(&code, level.unwrap_or(DEFAULT_LEVEL))).transpose()?;
        let compressed = compressed.filter(|it| it.len() < code.len());
        self.codec = codec.filter(|_| compressed.is_some());
        self.stored = files::gather(&[compressed.as_deref().unwrap_or(&code)]).context(NO_ROOM)?;
        (self.size, self.is_changed) = (code.len() as u64, true);
        Ok(())
    }
}

pub(super) const NO_ROOM: &str = "cannot write a temporary file";
