//! The command line. `cargo xtask dist` includes this file, for the manual and the completions.

use std::ffi::OsString;
use std::path::PathBuf;

use super::Release;

/// Packs device images into offload binaries, or extracts them.
///
/// Flags take one dash or two, and @FILE stands for the arguments in FILE.
#[derive(clap::Parser)]
#[command(name = "offload-packager", version)]
pub(crate) struct Args {
    /// Extract from this offload binary, ELF file, bitcode or archive
    #[arg(value_name = "FILE", conflicts_with = "output")]
    pub(crate) input: Option<PathBuf>,
    /// Pack into this file
    #[arg(short, alias = "o", value_name = "FILE")]
    pub(crate) output: Option<PathBuf>,
    /// An image to pack, with at least file and triple; or what to extract, and to which file
    #[arg(long, value_name = "KEY=VALUE,...")]
    pub(crate) image: Vec<OsString>,
    /// Extract into an archive
    #[arg(long)]
    pub(crate) archive: bool,
    #[command(flatten)]
    pub(crate) release: Release,
}
