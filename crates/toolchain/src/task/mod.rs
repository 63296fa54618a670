//! The jobs that we do ourselves, in place of clang's packing and wrapping tools.

mod check;
mod register;
mod run;

use std::ffi::OsString;
use std::path::PathBuf;

use exec::FileId;
use files::Bytes;
use formats::offload_binary::{ImageKind, Producer};

pub(crate) use check::{Check, Registered};
pub(crate) use register::{Registration, SyclImage, SyclTarget};
pub(crate) use run::presumed;

/// Work that is done in this process.
#[derive(Debug, Clone)]
pub struct Task(pub(crate) Step);

#[derive(Debug, Clone)]
pub(crate) enum Step {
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
    Seal { partial: FileId, to: FileId },
}

#[derive(Debug, Clone)]
pub(crate) struct PackedImage {
    pub(crate) file: FileId,
    pub(crate) kind: ImageKind,
    pub(crate) producer: Producer,
    pub(crate) strings: Vec<(&'static str, String)>,
}

#[derive(Debug, Clone)]
pub(crate) enum BundleFormat {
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
#[derive(Debug, Clone, Copy)]
pub(crate) struct Compression {
    pub(crate) version: u16,
    pub(crate) level: Option<i32>,
}

#[derive(Debug, Clone, Copy)]
pub(crate) enum Container {
    OffloadBinaries,
    HipFatbin,
    CudaFatbin,
}

impl Task {
    /// What the task does, in a word.
    pub fn verb(&self) -> &'static str {
        match self.0 {
            Step::Write { .. } => "write",
            Step::Package { .. } => "package",
            Step::Bundle { .. } => "bundle",
            Step::Embed { .. } => "embed",
            Step::MergeDepfiles { .. } => "merge-dependencies",
            Step::Register { .. } => "register",
            Step::Archive { .. } => "archive",
            Step::AppendFooter { .. } => "append-footer",
            Step::Fatbin { .. } => "fatbin",
            Step::Strip { .. } => "strip",
            Step::Check { .. } => "check",
            Step::Seal { .. } => "seal",
        }
    }

    /// Text that differs between tasks of a compile which would do different things.
    pub fn fingerprint(&self) -> String {
        format!("{self:?}")
    }

    /// The labels that the task gives its inputs, as options.
    pub fn details(&self) -> Vec<String> {
        match &self.0 {
            Step::Package { images, .. } => (images.iter())
                .map(|image| {
                    let fields: Vec<_> = image
                        .strings
                        .iter()
                        .rev()
                        .map(|(key, value)| format!("{key}={value}"))
                        .collect();
                    format!("--image={}", fields.join(","))
                })
                .collect(),
            Step::Bundle { entries, .. } => {
                let ids: Vec<&str> = entries.iter().map(|(id, _)| id.as_str()).collect();
                vec![format!("-targets={}", ids.join(","))]
            }
            _ => Vec::new(),
        }
    }
}

impl Step {
    /// The files that it reads, and those that it writes.
    pub(crate) fn files(&self) -> (Vec<FileId>, Vec<FileId>) {
        match self {
            Self::Write { files } | Self::Strip { files } => {
                (Vec::new(), files.iter().map(|(_, to)| *to).collect())
            }
            Self::Package { images, to, .. } => {
                (images.iter().map(|it| it.file).collect(), vec![*to])
            }
            Self::Bundle { entries, to, .. } => {
                (entries.iter().filter_map(|it| it.1).collect(), vec![*to])
            }
            Self::Embed { host, code, to, .. } => (vec![*host, *code], vec![*to]),
            Self::MergeDepfiles { from, to, .. } => (from.clone(), vec![*to]),
            Self::Register { what, to, .. } => (what.inputs(), vec![*to]),
            Self::Check { program, check, .. } => {
                (check.images().chain([*program]).collect(), Vec::new())
            }
            Self::Archive { to, .. } => (Vec::new(), vec![*to]),
            Self::AppendFooter { source, footer, to, .. } => (vec![*source, *footer], vec![*to]),
            Self::Fatbin { images, to, .. } => (images.iter().map(|it| it.1).collect(), vec![*to]),
            Self::Seal { partial, to } => (vec![*partial], vec![*to]),
        }
    }
}
