//! The bundler's flags and environment variables.

use std::path::{Path, PathBuf};
use std::str::FromStr;

use anyhow::{Result, bail, ensure};
use formats::bundle::compressed;
use offload_tools::command_line::{Release, variable};

use crate::target::Target;

/// Bundles one source's files for several targets into one file, lists a bundle, or takes it apart.
///
/// Flags take one dash or two, and @FILE stands for the words in FILE.
#[derive(clap::Parser)]
#[command(name = "offload-bundler", version)]
pub(crate) struct Args {
    /// What kind of files they are
    #[arg(long = "type", value_name = "TYPE")]
    pub(crate) file_type: FileType,
    /// The entries' IDs, each KIND-TRIPLE or KIND-TRIPLE-TARGET_ID
    #[arg(long, value_name = "ID,...", value_delimiter = ',', required_unless_present = "list")]
    targets: Vec<String>,
    /// A file to read: one for each target, or the bundle
    #[arg(long, value_name = "FILE")]
    pub(crate) input: Vec<PathBuf>,
    /// A file to write: the bundle, or one for each target
    #[arg(long, value_name = "FILE")]
    pub(crate) output: Vec<PathBuf>,
    /// Deprecated form of --input
    #[arg(long, value_name = "FILE,...", value_delimiter = ',', conflicts_with = "input")]
    inputs: Vec<PathBuf>,
    /// Deprecated form of --output
    #[arg(long, value_name = "FILE,...", value_delimiter = ',', conflicts_with = "output")]
    outputs: Vec<PathBuf>,
    /// Print the IDs in the bundle
    #[arg(long, conflicts_with_all = ["unbundle", "targets", "output", "outputs"])]
    pub(crate) list: bool,
    /// Take the bundle apart
    #[arg(long)]
    pub(crate) unbundle: bool,
    /// Write an empty output for a target that the bundle lacks
    #[arg(long)]
    pub(crate) allow_missing_bundles: bool,
    /// Refuse an archive if the target IDs in one of its members conflict
    #[arg(long)]
    pub(crate) check_input_archive: bool,
    /// Let HIP and OpenMP entries stand in for each other
    #[arg(long)]
    pub(crate) hip_openmp_compatible: bool,
    /// Start each entry of a binary bundle at a multiple of this
    #[arg(long, value_name = "BYTES", default_value = "1", value_parser = alignment)]
    pub(crate) bundle_align: u32,
    /// Compress the bundle with zstd
    #[arg(long)]
    compress: Option<bool>,
    /// The level of zstd [default: 3]
    #[arg(long, value_name = "N", allow_negative_numbers = true)]
    compression_level: Option<i32>,
    /// Report how much compression saved
    #[arg(long)]
    verbose: Option<bool>,
    /// Has no effect, since no other program is run
    #[arg(long = "###")]
    print_commands: bool,
    #[command(flatten)]
    pub(crate) release: Release,
}

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub(crate) enum FileType {
    /// Preprocessed C
    I,
    /// Preprocessed C++
    Ii,
    /// Preprocessed CUDA
    Cui,
    /// Preprocessed HIP
    Hipi,
    /// Dependencies for make
    D,
    /// LLVM assembly
    Ll,
    /// LLVM bitcode
    Bc,
    /// Assembly
    S,
    /// An object
    O,
    /// An archive of bundled objects, which can only be unbundled
    A,
    /// A precompiled header
    Gch,
    /// A clang AST
    Ast,
}

impl FileType {
    /// What starts a comment, if the files are text.
    pub(crate) fn comment(self) -> Option<&'static str> {
        match self {
            Self::I | Self::Ii | Self::Cui | Self::Hipi => Some("//"),
            Self::D | Self::S => Some("#"),
            Self::Ll => Some(";"),
            Self::Bc | Self::O | Self::A | Self::Gch | Self::Ast => None,
        }
    }
}

pub(crate) struct Compression {
    pub(crate) version: u16,
    pub(crate) level: Option<i32>,
    pub(crate) is_verbose: bool,
}

impl Args {
    pub(crate) fn adopt_deprecated_flags(&mut self) {
        for (name, old, new) in [
            ("input", &mut self.inputs, &mut self.input),
            ("output", &mut self.outputs, &mut self.output),
        ] {
            if !old.is_empty() {
                eprintln!("offload-bundler: warning: -{name}s is deprecated; use -{name} instead");
                new.append(old);
            }
        }
    }

    pub(crate) fn only_input(&self) -> Result<&Path> {
        match &self.input[..] {
            [path] => Ok(path),
            paths => bail!("-list and -unbundle read one -input, but got {}", paths.len()),
        }
    }

    pub(crate) fn check_one_each(&self, flag: &str, paths: &[PathBuf]) -> Result<()> {
        let (targets, paths) = (self.targets.len(), paths.len());
        ensure!(targets == paths, "each target needs one -{flag}, but got {paths} for {targets}");
        Ok(())
    }

    pub(crate) fn targets(&self) -> Result<Vec<Target<'_>>> {
        let mut targets = Vec::new();
        for (number, id) in self.targets.iter().enumerate() {
            ensure!(!self.targets[..number].contains(id), "the target '{id}' is given twice");
            targets.push(Target::checked(id)?);
        }
        let hosts = targets.iter().filter(|target| target.is_host()).count();
        ensure!(hosts <= 1, "there can be one host target, but got {hosts}");
        Ok(targets)
    }

    /// How to compress, if at all. A flag comes before its variable.
    pub(crate) fn compression(&self) -> Result<Option<Compression>> {
        let is_on =
            |name| Ok::<_, anyhow::Error>(setting::<String>(name)?.is_some_and(|it| it == "1"));
        if !self.compress.unwrap_or(is_on("OFFLOAD_BUNDLER_COMPRESS")?) {
            return Ok(None);
        }
        let version = match setting("COMPRESSED_BUNDLE_FORMAT_VERSION")? {
            Some(version @ (2 | 3)) => version,
            Some(other) => bail!("COMPRESSED_BUNDLE_FORMAT_VERSION must be 2 or 3, not {other}"),
            // Every release from 19 on reads version 2.
            None => self.release.major()?.map_or(2, compressed::default_version),
        };
        Ok(Some(Compression {
            version,
            level: self.compression_level.or(setting("OFFLOAD_BUNDLER_COMPRESSION_LEVEL")?),
            is_verbose: self.verbose.unwrap_or(is_on("OFFLOAD_BUNDLER_VERBOSE")?),
        }))
    }
}

/// One of the variables that LLVM's bundler reads.
fn setting<T: FromStr<Err: std::fmt::Display>>(name: &str) -> Result<Option<T>> {
    match variable::<String>("OFFLOAD_BUNDLER_IGNORE_ENV_VAR")?.as_deref() {
        Some("1") => Ok(None),
        _ => variable(name),
    }
}

fn alignment(text: &str) -> Result<u32> {
    let bytes = text.strip_prefix("0x").map_or(text.parse(), |hex| u32::from_str_radix(hex, 16))?;
    ensure!(bytes > 0, "it must be at least 1");
    Ok(bytes)
}
