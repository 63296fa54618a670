//! The parsers of response files and configuration files, reading from memory.

use std::ffi::{OsStr, OsString};
use std::io::{self, ErrorKind, Read};
use std::path::{Path, PathBuf};

use crate::includes::Includes;
use crate::{Error, config, response_file};

/// Each file's name and contents.
pub struct Files<'a>(pub Vec<(&'a str, &'a [u8])>);

impl Files<'_> {
    /// As [`expand_response_files`](crate::expand_response_files).
    pub fn expand(&self, arguments: Vec<OsString>) -> Result<Vec<OsString>, Error> {
        response_file::expand_from(Includes::new(&|path| self.open(path)), arguments)
    }

    /// As [`inline_config_files`](crate::inline_config_files).
    pub fn inline(
        &self,
        files: &[PathBuf],
        arguments: &[OsString],
    ) -> Result<Vec<OsString>, Error> {
        config::inline_from(Includes::new(&|path| self.open(path)), files, arguments)
    }

    fn open(&self, path: &Path) -> io::Result<Box<dyn Read + '_>> {
        let found = self.0.iter().find(|(name, _)| path.file_name() == Some(OsStr::new(name)));
        Ok(Box::new(found.ok_or(ErrorKind::NotFound)?.1))
    }
}

/// Quotes an argument for a response file.
pub fn quoted(argument: &OsStr) -> OsString {
    response_file::quoted(argument)
}
