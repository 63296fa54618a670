//! The jobs that we do ourselves, in place of clang's packing and wrapping tools.

mod check;
mod image;
mod inputs;
mod register;
mod run;

use std::ffi::OsString;
use std::hash::{Hash, Hasher};
use std::path::PathBuf;

use exec::FileId;
use files::Bytes;

pub use check::{Check, Registered};
pub use image::PackedImage;
pub use register::{Registration, SyclImage, SyclTarget};
pub use run::with_line_marker;

/// Work that is done in this process.
#[derive(Debug, Clone, Hash)]
pub enum Task {
    /// Writes bytes that we hold, such as the device code from a link's inputs.
    Write { files: Vec<(Bytes, FileId)> },
    /// Writes such bytes as the named members of one archive, which is faster than a file for each.
    Archive { members: Vec<(OsString, Bytes)>, to: FileId },
    /// Writes host objects without their device code.
    Strip { files: Vec<(Bytes, FileId)> },
    /// Copies a SYCL source, which messages call `name`, and puts its integration footer after it.
    AppendFooter { source: FileId, name: PathBuf, footer: FileId, to: FileId },
    /// Packs cubins and PTX, each with its processor, as an NVIDIA fat binary.
    Fatbin { images: Vec<(String, FileId)>, is_compressed: bool, to: FileId },
    /// Packs images as OffloadBinaries, end to end.
    Package { llvm_major: u32, images: Vec<PackedImage>, to: FileId },
    /// Packs entries as an offload bundle. One without a file is empty.
    Bundle {
        format: BundleFormat,
        compression: Option<Compression>,
        entries: Vec<(String, Option<FileId>)>,
        to: FileId,
    },
    /// Writes packed device code into a host object.
    Embed { container: Container, host: FileId, code: FileId, to: FileId },
    /// Joins dependency files without our temporaries, under their own target or under `target`.
    MergeDepfiles { from: Vec<FileId>, target: Option<PathBuf>, to: FileId },
    /// Writes the object that hands linked images to a runtime.
    Register { machine: bundler::Machine, what: Registration, to: FileId },
    /// Fails if a kernel is missing from an image, which keeps `program` from appearing.
    Check { program: FileId, has_table: bool, check: Check },
    /// Keeps a partial link's device code from being linked or registered again.
    Finalize { partial: FileId, to: FileId },
}

#[derive(Debug, Clone, Hash)]
pub enum BundleFormat {
    /// Binary, with each entry on a page of its own so that the runtime can map it.
    FatBinary,
    Binary,
    Text {
        comment: &'static str,
    },
    /// Sections of the last entry, which is the host's object. `symbols` are the entries whose
    /// symbols are listed beside them.
    Sections {
        symbols: Vec<(String, FileId)>,
    },
}

/// How a binary bundle is compressed.
#[derive(Debug, Clone, Copy, Hash)]
pub struct Compression {
    pub version: u16,
    pub level: Option<i32>,
}

#[derive(Debug, Clone, Copy, Hash)]
pub enum Container {
    OffloadBinaries,
    HipFatbin,
    CudaFatbin,
}

impl Task {
    /// What the task does, as one verb.
    pub fn verb(&self) -> &'static str {
        match self {
            Task::Write { .. } => "write",
            Task::Package { .. } => "package",
            Task::Bundle { .. } => "bundle",
            Task::Embed { .. } => "embed",
            Task::MergeDepfiles { .. } => "merge-dependencies",
            Task::Register { .. } => "register",
            Task::Archive { .. } => "archive",
            Task::AppendFooter { .. } => "append-footer",
            Task::Fatbin { .. } => "fatbin",
            Task::Strip { .. } => "strip",
            Task::Check { .. } => "check",
            Task::Finalize { .. } => "seal",
        }
    }

    /// Differs between tasks that would do different things, within one build of this program.
    pub fn digest(&self) -> String {
        let mut hasher = Blake3(blake3::Hasher::new());
        self.hash(&mut hasher);
        hasher.0.finalize().to_string()
    }

    /// The labels that the task gives its inputs, as options.
    pub fn details(&self) -> Vec<String> {
        match self {
            Task::Package { images, .. } => images.iter().map(PackedImage::option).collect(),
            Task::Bundle { entries, .. } => {
                let ids: Vec<&str> = entries.iter().map(|(id, _)| id.as_str()).collect();
                vec![format!("-targets={}", ids.join(","))]
            }
            _ => Vec::new(),
        }
    }

    /// The files that it reads, and those that it writes.
    pub(crate) fn files(&self) -> (Vec<FileId>, Vec<FileId>) {
        let (inputs, to) = match self {
            Self::Write { files } | Self::Strip { files } => {
                return (Vec::new(), files.iter().map(|(_, to)| *to).collect());
            }
            Self::Check { program, check, .. } => {
                return (check.images().chain([*program]).collect(), Vec::new());
            }
            Self::Package { images, to, .. } => (images.iter().map(|it| it.file).collect(), to),
            Self::Bundle { entries, to, .. } => (entries.iter().flat_map(|it| it.1).collect(), to),
            Self::Embed { host, code, to, .. } => (vec![*host, *code], to),
            Self::MergeDepfiles { from, to, .. } => (from.clone(), to),
            Self::Register { what, to, .. } => (what.inputs(), to),
            Self::Archive { to, .. } => (Vec::new(), to),
            Self::AppendFooter { source, footer, to, .. } => (vec![*source, *footer], to),
            Self::Fatbin { images, to, .. } => (images.iter().map(|it| it.1).collect(), to),
            Self::Finalize { partial, to } => (vec![*partial], to),
        };
        (inputs, vec![*to])
    }
}

/// Gives a hashed value more than the 64 bits of a [`Hasher`].
struct Blake3(blake3::Hasher);

impl Hasher for Blake3 {
    fn write(&mut self, bytes: &[u8]) {
        self.0.update(bytes);
    }

    fn finish(&self) -> u64 {
        u64::from_le_bytes(self.0.finalize().as_bytes().as_chunks().0[0])
    }
}
