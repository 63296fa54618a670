//! Clang's command line as a typed [`Request`].
//!
//! Response files are expanded, the arguments are matched against one table of options, and each
//! processor is bound to its triple. Options that we do not act on are kept, in order, for clang.
//! This crate knows nothing of the action graph or of any tool.

mod command;
mod compat;
mod config;
mod declared;
mod forwarding;
#[cfg(feature = "fuzzing")]
#[doc(hidden)]
pub mod fuzzing;
mod includes;
mod input;
mod lexer;
mod opt;
mod precompiled;
mod reader;
mod request;
mod response_file;
mod selection;
mod table;
mod unmodelled;
mod unused;

use std::io;
use std::path::PathBuf;

use target::{Processor, Triple};

#[expect(deprecated, reason = "released names stay exported")]
pub use compat::{Facts, Sides, word_count};
pub use config::inline as inline_config_files;
pub use input::{Language, Source};
pub use lexer::argument_count;
pub use opt::Opt;
pub use reader::{Personality, inputs, outline, parse, parse_with};
pub use request::{Flag, Goal, Item, OffloadMode, Report, Request, Scope};
pub use response_file::expand as expand_response_files;
pub use selection::SystemInfo;

/// A command line that cannot be carried out.
#[derive(Debug, thiserror::Error)]
#[expect(missing_docs, reason = "the messages say it all")]
pub enum Error {
    #[error(transparent)]
    Target(#[from] target::Error),
    #[error("argument to '{0}' is missing (expected 1 value)")]
    MissingValue(String),
    #[error("invalid value '{value}' in '{option}'; expected {expected}")]
    BadValue { option: String, value: String, expected: &'static str },
    #[error("cannot read response file '{}': {cause}", path.display())]
    ResponseFile { path: PathBuf, cause: io::Error },
    #[error("response file '{}' includes itself, or is nested over {limit} deep", path.display())]
    ResponseFileDepth { path: PathBuf, limit: usize },
    #[error("with '{}', the response files hold more than the limit of {limit} {unit}", path.display())]
    ResponseFileSize { path: PathBuf, limit: usize, unit: &'static str },
    #[error("offload-cc does not model {0}")]
    Unsupported(String),
    #[error(
        "'-fopenmp-targets' (or '--offload-targets') must be used together with '-fopenmp' or '-fopenmp=libomp'"
    )]
    TargetsWithoutOpenMp,
    #[error("'-fsycl-targets' must be used together with '-fsycl'")]
    TargetsWithoutSycl,
    #[error("'-fsycl' cannot be combined with '-fopenmp-targets' in one command")]
    SyclWithOpenMp,
    #[error("{model} cannot offload to '{triple}'")]
    WrongModel { model: target::Model, triple: Triple },
    #[error("'{processor}' is not a processor for {model}, which needs one such as '{example}'")]
    NotForModel { processor: Processor, model: target::Model, example: &'static str },
    #[error("HIP and CUDA sources cannot be compiled in one command")]
    HipWithCuda,
    #[error(
        "'native' found no GPU to compile for; name one, as in '--offload-arch=gfx90a' or '--offload-arch=sm_80'"
    )]
    NoGpu,
    #[error("'{0}' needs code object version 6; pass '-mcode-object-version=6'")]
    OldCodeObject(Processor),
    #[error(
        "'{processor}' is not a processor of any of the targets; add '{}' to '{option}'",
        processor.triple()
    )]
    NoTripleFor { processor: Processor, option: &'static str },
    #[error("'{flag}' names a triple that is not one of the targets; add it to '{option}'")]
    NotATarget { flag: String, option: &'static str },
    #[error("cannot tell which target '{0}' is for; name the triple, as in '{0}=<triple>'")]
    AmbiguousForwarding(String),
    #[error("'-march={0}' names several processors, but takes one; use '--offload-arch={0}'")]
    MarchList(String),
    #[error(
        "invalid offload processor combination '{0}' and '{1}': a feature must be given for all \
         target IDs of a processor, or for none"
    )]
    ConflictingIds(Processor, Processor),
    #[error("'-device {0}' is for Intel GPUs; add 'spir64_gen' to '-fsycl-targets='")]
    DeviceWithoutGen(String),
    #[error(
        "upstream clang compiles SYCL only for 'spirv64'; '{0}' needs DPC++, named with '--offload-clang='"
    )]
    NotUpstream(Triple),
    #[error("'--no-offload-arch=' leaves no processor to compile for")]
    NothingLeft,
    #[error("'-x' is required when the input is standard input")]
    StdinWithoutLanguage,
    #[error("'-emit-llvm' cannot be used when linking")]
    EmitLlvmWhenLinking,
}
