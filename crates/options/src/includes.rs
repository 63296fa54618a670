//! Reads response files and configuration files, within limits. They can include each other, so a
//! few short ones could otherwise expand to any number of arguments.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use crate::Error;

const MAX_DEPTH: usize = 64;
/// A file counts each time that it is named.
const MAX_FILES: usize = 1 << 16;
const MAX_ARGUMENTS: usize = 1 << 20;
const MAX_BYTES: usize = 64 << 20;

pub(crate) type Open<'a> = &'a dyn Fn(&Path) -> io::Result<Box<dyn Read + 'a>>;

/// What has been read for one command line.
pub(crate) struct Includes<'a> {
    open: Open<'a>,
    files: usize,
    arguments: usize,
    bytes: usize,
}

impl<'a> Includes<'a> {
    pub(crate) fn new(open: Open<'a>) -> Self {
        Self { open, files: 0, arguments: 0, bytes: 0 }
    }

    pub(crate) fn on_disk() -> Self {
        Self::new(&|path| Ok(Box::new(File::open(path)?)))
    }

    /// Reads a file that is nested `depth` includes deep.
    pub(crate) fn read(&mut self, path: &Path, depth: usize) -> Result<Vec<u8>, Error> {
        let unreadable = |cause| Error::ResponseFile { path: path.into(), cause };
        let file = (self.open)(path).map_err(unreadable)?;
        if depth == MAX_DEPTH {
            return Err(Error::ResponseFileDepth { path: path.into(), limit: MAX_DEPTH });
        }
        self.files += 1;
        let mut bytes = Vec::new();
        file.take(MAX_BYTES as u64 + 1).read_to_end(&mut bytes).map_err(unreadable)?;
        self.count_bytes(path, bytes.len())?;
        Ok(without_byte_order_mark(bytes))
    }

    pub(crate) fn count_argument(&mut self, path: &Path) -> Result<(), Error> {
        self.arguments += 1;
        self.check(path)
    }

    pub(crate) fn count_bytes(&mut self, path: &Path, count: usize) -> Result<(), Error> {
        self.bytes += count;
        self.check(path)
    }

    fn check(&self, path: &Path) -> Result<(), Error> {
        let (limit, unit) = match self {
            Self { files, .. } if *files > MAX_FILES => (MAX_FILES, "files"),
            Self { arguments, .. } if *arguments > MAX_ARGUMENTS => (MAX_ARGUMENTS, "arguments"),
            Self { bytes, .. } if *bytes > MAX_BYTES => (MAX_BYTES >> 20, "MiB"),
            _ => return Ok(()),
        };
        Err(Error::ResponseFileSize { path: path.into(), limit, unit })
    }
}

/// Clang reads UTF-8, and UTF-16 with a byte order mark, which PowerShell and MSBuild write.
fn without_byte_order_mark(bytes: Vec<u8>) -> Vec<u8> {
    let utf16 = |text: &[u8], unit: fn([u8; 2]) -> u16| {
        let units: Vec<u16> = text.as_chunks().0.iter().map(|pair| unit(*pair)).collect();
        String::from_utf16_lossy(&units).into_bytes()
    };
    match &bytes[..] {
        [0xef, 0xbb, 0xbf, text @ ..] => text.to_vec(),
        [0xff, 0xfe, text @ ..] => utf16(text, u16::from_le_bytes),
        [0xfe, 0xff, text @ ..] => utf16(text, u16::from_be_bytes),
        _ => bytes,
    }
}
