//! The command line. `cargo xtask dist` includes this file, for the manual and the completions.

use std::path::PathBuf;

use clap::{ArgGroup, Parser, ValueEnum};
use target::Gpu;

/// Shrinks and merges the AMD, NVIDIA and Intel device code in objects, programs, libraries,
/// archives, wheels and directories.
#[derive(Parser)]
#[command(name = "offload-edit", version, group = ArgGroup::new("result").required(true).multiple(true))]
pub(crate) struct Arguments {
    /// Keep only what these GPUs would load, such as gfx1100,gfx90a:xnack-,sm_90
    #[arg(long, value_name = "LIST", value_delimiter = ',')]
    pub(crate) keep: Vec<Gpu>,

    /// Remove the images for these processors, target IDs or triples
    #[arg(long, value_name = "LIST", value_delimiter = ',')]
    pub(crate) drop: Vec<String>,

    /// Accept that a unit has no code for a kept GPU
    #[arg(long)]
    pub(crate) allow_missing: bool,

    /// Free more space in a linked file, whose own code must not compute a container's address in a hidden way
    #[arg(long)]
    pub(crate) move_containers: bool,

    /// Remove the debug sections of the device images
    #[arg(long)]
    pub(crate) strip_debug: bool,

    /// Compress the images; by default in the forms that the most runtimes read
    #[arg(long, value_name = "FORMS", value_delimiter = ',', num_args = 0..=1, require_equals = true)]
    pub(crate) compress: Option<Vec<Form>>,

    /// Expand the images that are compressed
    #[arg(long, conflicts_with = "compress")]
    pub(crate) decompress: bool,

    /// The level for zstd; 3 by default
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(i32).range(1..=22))]
    pub(crate) level: Option<i32>,

    /// Add the processors of another build of the same sources; may be repeated
    #[arg(long, value_name = "OTHER")]
    pub(crate) add: Vec<PathBuf>,

    /// Write the result here
    #[arg(short, long, group = "result", value_name = "OUT")]
    pub(crate) output: Option<PathBuf>,

    /// Replace FILE with the result
    #[arg(long, group = "result", conflicts_with = "output")]
    pub(crate) in_place: bool,

    /// Write nothing, and show the size that each choice would give
    #[arg(long, group = "result")]
    pub(crate) dry_run: bool,

    /// A file or a directory
    pub(crate) file: PathBuf,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub(crate) enum Form {
    /// Version 2 of HIP's compressed bundle
    V2,
    /// Version 3 of it, which can hold more than 4 GiB
    V3,
    /// LZ4 in NVIDIA's fat binaries
    Lz4,
    /// zstd in them
    Zstd,
}
