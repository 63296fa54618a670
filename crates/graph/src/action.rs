//! The nodes of the graph.

use std::ffi::OsString;

use options::Language;
use target::{Model, Target};

/// One step.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Action {
    /// What it does.
    pub kind: Kind,
    /// What it yields.
    pub output: FileType,
    /// Whose code it works on.
    pub side: Side,
    /// The source that it belongs to, counted among the request's sources.
    pub unit: Option<usize>,
}

/// What an action does. Clang prints four of these as `offload`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Kind {
    /// A file or library from the command line.
    Input(OsString),
    /// Puts SYCL's integration footer after the source.
    AppendFooter,
    /// Runs the preprocessor.
    Preprocess,
    /// Runs the front end.
    Compile,
    /// Optimizes and generates code.
    Backend,
    /// Assembles.
    Assemble,
    /// Links one HIP object into a code object.
    CodeObject,
    /// Hands one target's result over to be packed.
    Handover,
    /// Passes its input on, with another compilation's output for later steps to read.
    Feed,
    /// Writes packed device code into the finished host object.
    Embed,
    /// Stands for several results that are not packed together.
    Join,
    /// Packs device images as OffloadBinaries.
    Package,
    /// Packs code objects, or cubins and their PTX, as a fat binary.
    FatBinary,
    /// Packs the outputs of several compilations as an offload bundle.
    Bundle,
    /// Links the program. Its device links are planned once its inputs exist.
    Link,
}

/// What an action yields.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum FileType {
    /// A source.
    Source(Language),
    /// A source after preprocessing.
    Preprocessed(Language),
    /// A make rule.
    Dependencies,
    /// No file.
    Nothing,
    /// LLVM IR, as bitcode or text.
    Ir,
    /// Bitcode for link-time optimization.
    LtoBitcode,
    /// Assembly.
    Assembly,
    /// A relocatable object.
    Object,
    /// A linked or packed image.
    Image,
    /// A HIP fat binary.
    HipFatbin,
    /// An NVIDIA fat binary.
    CudaFatbin,
}

impl FileType {
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Source(language) => language.name(),
            Self::Preprocessed(language) => language.preprocessed_name().unwrap_or(language.name()),
            Self::Dependencies => "dependencies",
            Self::Nothing => "none",
            Self::Ir => "ir",
            Self::LtoBitcode => "lto-bc",
            Self::Assembly => "assembler",
            Self::Object => "object",
            Self::Image => "image",
            Self::HipFatbin => "hip-fatbin",
            Self::CudaFatbin => "cuda-fatbin",
        }
    }
}

/// Whose code an action works on.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Side {
    /// The host's, with the model that it offloads through, if any.
    Host(Option<Model>),
    /// One target's.
    Device(Model, Target),
    /// That of all targets together.
    Devices(Model),
}

impl Side {
    /// The one target, if there is one.
    pub fn target(&self) -> Option<&Target> {
        match self {
            Self::Device(_, target) => Some(target),
            Self::Host(_) | Self::Devices(_) => None,
        }
    }
}
