//! The command line. `cargo xtask dist` includes this file, for the manual and the completions.

use std::path::PathBuf;

use clap::Parser;
use target::Gpu;

use super::Kind;

/// Shows the AMD, NVIDIA and Intel device code in objects, programs, libraries, archives, wheels
/// and directories.
#[derive(Parser)]
#[command(name = "offload-dump", version)]
pub(crate) struct Arguments {
    /// Accepted as in llvm-objdump; listing the images is the default
    #[arg(long)]
    offloading: bool,

    /// Show how many images and bytes each processor has
    #[arg(long, group = "view", help_heading = "Views")]
    pub(crate) summary: bool,

    /// Show each kernel's code size, registers, shared memory, scratch and spills
    #[arg(long, group = "view", help_heading = "Views")]
    pub(crate) kernels: bool,

    /// Tell whether the code runs on these GPUs, such as gfx1100,gfx90a:xnack-,sm_90. Exits with 0
    /// if it runs on all, 1 if not, and 2 after an error
    #[arg(
        long,
        group = "view",
        help_heading = "Views",
        value_name = "LIST",
        value_delimiter = ','
    )]
    pub(crate) runs_on: Vec<Gpu>,

    /// Write the expanded images into this directory
    #[arg(long, group = "view", help_heading = "Views", value_name = "DIR")]
    pub(crate) extract: Option<PathBuf>,

    /// Sort the kernels by name, or with the largest figure first
    #[arg(long, requires = "kernels", conflicts_with_all = OTHER_VIEWS, value_name = "KEY")]
    pub(crate) sort: Option<Sort>,

    /// Show only the kernels whose name or symbol contains this
    #[arg(long, requires = "kernels", conflicts_with_all = OTHER_VIEWS, value_name = "TEXT")]
    pub(crate) filter: Option<String>,

    /// Take only the images for these processors, target IDs or triples
    #[arg(long, value_name = "LIST", value_delimiter = ',')]
    pub(super) arch: Vec<String>,

    /// Take only the images of these kinds
    #[arg(long, value_name = "LIST", value_delimiter = ',')]
    pub(super) kind: Vec<Kind>,

    /// Also search outside the sections that are known to hold device code
    #[arg(long)]
    pub(crate) scan: bool,

    /// Print one JSON document
    #[arg(long)]
    pub(crate) json: bool,

    /// Files or directories; `-` is standard input
    #[arg(value_name = "FILE", required = true)]
    pub(crate) files: Vec<PathBuf>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
pub(crate) enum Sort {
    Name,
    Size,
    Registers,
    Shared,
    Scratch,
    Spills,
}

const OTHER_VIEWS: [&str; 3] = ["summary", "runs_on", "extract"];
