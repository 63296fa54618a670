//! The command line. `cargo xtask dist` includes this file, for the manual and the completions.

use std::fmt;
use std::path::PathBuf;
use std::str::FromStr;

use clap::{Parser, ValueEnum};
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

    /// Show how many waves of each kernel a GPU can hold, and what limits that
    #[arg(long, group = "view", help_heading = "Views")]
    pub(crate) occupancy: bool,

    /// Show the bytes of code, data, notes and debug information, and the largest kernel templates
    #[arg(long, group = "view", help_heading = "Views")]
    pub(crate) breakdown: bool,

    /// Show the versions of the code objects and bundles, and the runtime that they need
    #[arg(long, group = "view", help_heading = "Views")]
    pub(crate) versions: bool,

    /// Show the instructions, through llvm-objdump or nvdisasm
    #[arg(long, group = "view", help_heading = "Views")]
    pub(crate) disassemble: bool,

    /// Compare the processors and kernels of two files, the old one first. Exits with 0 if they
    /// are alike, 1 if not, and 2 after an error
    #[arg(long, group = "view", help_heading = "Views")]
    pub(crate) diff: bool,

    /// Let --diff exit with 1 only if a figure grows by more than this, or if a kernel is lost, as
    /// in spills=0,registers=8,size=5%,lost
    #[arg(long, requires = "diff", conflicts_with_all = OTHER_VIEWS, conflicts_with_all = ["kernels", "occupancy", "disassemble"], value_name = "LIST", value_delimiter = ',')]
    pub(crate) threshold: Vec<Threshold>,

    /// Sort the kernels by name, or with the largest figure first
    #[arg(long, requires = "kernels", conflicts_with_all = OTHER_VIEWS, conflicts_with_all = ["occupancy", "disassemble", "diff"], value_name = "KEY")]
    pub(crate) sort: Option<Sort>,

    /// Show only the kernels whose name or symbol contains this
    #[arg(long, requires = "view", conflicts_with_all = OTHER_VIEWS, value_name = "TEXT")]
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

const OTHER_VIEWS: [&str; 5] = ["summary", "runs_on", "extract", "breakdown", "versions"];

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub(crate) enum Figure {
    Spills,
    Scratch,
    Registers,
    Sgprs,
    Shared,
    Size,
}

impl fmt::Display for Figure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.to_possible_value().unwrap_or_default().get_name())
    }
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Threshold {
    Growth(Figure, f64),
    Percent(Figure, f64),
    /// A kernel or a processor has gone.
    Lost,
}

impl FromStr for Threshold {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let bounded = text.split_once('=').and_then(|(figure, amount)| {
            let figure = <Figure as ValueEnum>::from_str(figure, true).ok()?;
            let number =
                amount.strip_suffix('%').unwrap_or(amount).parse().ok().filter(|&it| it >= 0.0)?;
            let bound = if amount.ends_with('%') { Self::Percent } else { Self::Growth };
            Some(bound(figure, number))
        });
        bounded.or((text == "lost").then_some(Self::Lost)).ok_or("expected 'lost', or one of spills, scratch, registers, sgprs, shared and size with '=N' or '=N%'")
    }
}
