//! Shared views of mapped files.

use std::fmt;
use std::fs::File;
use std::io;
use std::ops::{Deref, Range};
use std::sync::Arc;

use memmap2::Mmap;

/// A stretch of an input, which keeps the input mapped.
#[derive(Clone)]
pub struct Bytes {
    whole: Arc<dyn AsRef<[u8]> + Send + Sync>,
    range: Range<usize>,
}

impl Bytes {
    /// Maps a whole file.
    #[expect(unsafe_code, reason = "inputs can be gigabytes, of which we read a few pages")]
    pub fn map(file: &File) -> io::Result<Self> {
        // SAFETY: the map is only read. Like every linker, we rely on a build not rewriting the
        // inputs of a link while it runs.
        Ok(Self::new(unsafe { Mmap::map(file) }?))
    }

    /// Takes over bytes that are in memory already.
    pub fn new(whole: impl AsRef<[u8]> + Send + Sync + 'static) -> Self {
        Self { range: 0..whole.as_ref().len(), whole: Arc::new(whole) }
    }

    /// A view of `inner`, which is shared if it lies within these bytes and copied if not.
    pub(crate) fn share(&self, inner: &[u8]) -> Self {
        let offset = inner.as_ptr().addr().wrapping_sub(self.as_ptr().addr());
        if offset > self.len() || inner.len() > self.len() - offset {
            return Self::new(inner.to_vec());
        }
        let start = self.range.start + offset;
        Self { whole: Arc::clone(&self.whole), range: start..start + inner.len() }
    }
}

impl Deref for Bytes {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &(*self.whole).as_ref()[self.range.clone()]
    }
}

impl fmt::Debug for Bytes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} bytes", self.len())
    }
}
