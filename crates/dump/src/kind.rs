//! The formats of images. `cargo xtask dist` includes this file, for the values of `--kind`.

use std::fmt;

/// The value of `--kind`.
pub(crate) type Kind = Format;

/// The format of an image.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, clap::ValueEnum)]
pub(crate) enum Format {
    Elf,
    #[value(name = "llvm-ir", aliases = ["llvm ir", "bitcode"])]
    Bitcode,
    Cubin,
    #[value(alias = "fatbin")]
    Fatbinary,
    Ptx,
    #[value(alias = "spirv")]
    SpirV,
    #[value(alias = "lto ir")]
    LtoIr,
    #[value(name = "unknown")]
    None,
    /// The number in an NVIDIA fat binary.
    #[value(skip)]
    Other(u16),
}

impl fmt::Display for Format {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Elf => "elf",
            Self::Bitcode => "llvm ir",
            Self::Cubin => "cubin",
            Self::Fatbinary => "fatbinary",
            Self::Ptx => "ptx",
            Self::SpirV => "spir-v",
            Self::LtoIr => "lto ir",
            Self::None => "<none>",
            Self::Other(number) => return write!(f, "unknown ({number:#x})"),
        })
    }
}
