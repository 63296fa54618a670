//! The readers of files, with files that are not on disk.

use std::ffi::{OsStr, OsString};
use std::io::{self, ErrorKind, Read};
use std::path::{Path, PathBuf};

use crate::includes::Includes;
use crate::{Error, config, response_file};

/// Each file's name and contents.
pub struct Files<'a>(pub Vec<(&'a str, &'a [u8])>);

impl Files<'_> {
    /// As [`expand_response_files`](crate::expand_response_files).
    pub fn expand(&self, words: Vec<OsString>) -> Result<Vec<OsString>, Error> {
        response_file::expand_from(Includes::new(&|path| self.open(path)), words)
    }

    /// As [`inline_config_files`](crate::inline_config_files).
    pub fn inline(&self, files: &[PathBuf], words: &[OsString]) -> Result<Vec<OsString>, Error> {
        config::inline_from(Includes::new(&|path| self.open(path)), files, words)
    }

    fn open(&self, path: &Path) -> io::Result<Box<dyn Read + '_>> {
        let found = self.0.iter().find(|(name, _)| path.file_name() == Some(OsStr::new(name)));
        Ok(Box::new(found.ok_or(ErrorKind::NotFound)?.1))
    }
}

/// A word as a response file spells it.
pub fn quoted(word: &OsStr) -> OsString {
    response_file::quoted(word)
}
