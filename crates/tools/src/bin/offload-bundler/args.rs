//! The command line. `cargo xtask dist` includes this file, for the manual and the completions.

use std::path::PathBuf;

use anyhow::{Result, ensure};

use super::Release;

/// Bundles one source's files for several targets into one file, lists a bundle, or takes it apart.
///
/// Flags take one dash or two, and @FILE stands for the arguments in FILE.
#[derive(clap::Parser)]
#[command(name = "offload-bundler", version)]
pub(crate) struct Args {
    /// What kind of files they are
    #[arg(long = "type", value_name = "TYPE")]
    pub(crate) file_type: FileType,
    /// The entries' IDs, each KIND-TRIPLE or KIND-TRIPLE-TARGET_ID
    #[arg(long, value_name = "ID,...", value_delimiter = ',', required_unless_present = "list")]
    pub(crate) targets: Vec<String>,
    /// A file to read: one for each target, or the bundle
    #[arg(long, value_name = "FILE")]
    pub(crate) input: Vec<PathBuf>,
    /// A file to write: the bundle, or one for each target
    #[arg(long, value_name = "FILE")]
    pub(crate) output: Vec<PathBuf>,
    /// Deprecated form of --input
    #[arg(long, value_name = "FILE,...", value_delimiter = ',', conflicts_with = "input")]
    pub(crate) inputs: Vec<PathBuf>,
    /// Deprecated form of --output
    #[arg(long, value_name = "FILE,...", value_delimiter = ',', conflicts_with = "output")]
    pub(crate) outputs: Vec<PathBuf>,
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
    pub(crate) compress: Option<bool>,
    /// The level of zstd [default: 3]
    #[arg(long, value_name = "N", allow_negative_numbers = true)]
    pub(crate) compression_level: Option<i32>,
    /// Report how much compression saved
    #[arg(long)]
    pub(crate) verbose: Option<bool>,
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

fn alignment(text: &str) -> Result<u32> {
    let bytes = text.strip_prefix("0x").map_or(text.parse(), |hex| u32::from_str_radix(hex, 16))?;
    ensure!(bytes > 0, "it must be at least 1");
    Ok(bytes)
}
