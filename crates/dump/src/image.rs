//! What is found in a file, whichever container held it and however it is shown.

use std::ffi::OsString;
use std::path::Path;

use formats::offload_binary::{ImageKind, Producer};

use crate::error::Error;

/// One device image.
pub(crate) struct Image<'a> {
    pub(crate) kind: ImageKind,
    pub(crate) producer: Producer,
    pub(crate) triple: &'a str,
    pub(crate) arch: &'a str,
}

/// A file, or one member of an archive. A damaged part does not hide the images of the others.
#[derive(Default)]
pub(crate) struct Unit<'a> {
    pub(crate) member: Option<String>,
    /// The host file's format, as binutils name it. A bare container has none.
    pub(crate) format: Option<&'static str>,
    pub(crate) images: Vec<Image<'a>>,
    pub(crate) errors: Vec<Error>,
}

impl<'a> Unit<'a> {
    /// `file` or `file(member)`.
    pub(crate) fn name(&self, file: &Path) -> OsString {
        let mut name = OsString::from(file);
        if let Some(member) = &self.member {
            name.push(format!("({member})"));
        }
        name
    }

    pub(crate) fn add(&mut self, found: Result<Vec<Image<'a>>, Error>) {
        match found {
            Ok(images) => self.images.extend(images),
            Err(error) => self.errors.push(error),
        }
    }
}

impl<'a> From<Result<Vec<Image<'a>>, Error>> for Unit<'a> {
    fn from(found: Result<Vec<Image<'a>>, Error>) -> Self {
        let mut unit = Self::default();
        unit.add(found);
        unit
    }
}
