//! Inputs as shared bytes.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use bytes::Bytes;
use memmap2::Mmap;

use crate::Error;

/// Maps a regular file. It stays mapped while any part of the result lives.
#[expect(unsafe_code, reason = "inputs reach gigabytes, of which we often read a few pages")]
pub fn map(file: &File) -> io::Result<Bytes> {
    // SAFETY: the map is only read. Like every linker, we rely on a build not rewriting a file
    // while it is an input.
    Ok(Bytes::from_owner(unsafe { Mmap::map(file) }?))
}

/// All of a file, a pipe or a device. `-` is standard input.
pub fn read(path: &Path) -> Result<Bytes, Error> {
    let bytes = match path {
        _ if path == "-" => drain(io::stdin()),
        _ if path.is_file() => File::open(path).and_then(|file| map(&file)),
        _ => File::open(path).and_then(drain),
    };
    bytes.map_err(Error::of("read", path))
}

fn drain(mut stream: impl Read) -> io::Result<Bytes> {
    let mut bytes = Vec::new();
    stream.read_to_end(&mut bytes)?;
    Ok(bytes.into())
}
