//! What the user asked for.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::num::NonZeroUsize;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use target::{Model, Target, Triple};

use crate::{Error, Opt, Source};

/// The last phase to run. If several are given, the earliest phase wins, in any order.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Goal {
    /// `-M`
    Dependencies,
    /// `-E`
    Preprocess,
    /// `-fsyntax-only`
    SyntaxOnly,
    /// `-S`
    Assembly,
    /// `-c`
    Object,
    /// A linked file.
    Link,
}

/// Whether to run the host compilation, the device compilations, or both.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum OffloadMode {
    /// The host and the devices.
    Both,
    /// `--offload-host-only`
    HostOnly,
    /// `--offload-device-only`
    DeviceOnly,
}

/// What to print instead of running the jobs. If several are given, the first variant wins.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Report {
    /// `-ccc-print-phases`
    Phases,
    /// `-ccc-print-bindings`
    Bindings,
    /// `-###`
    Commands,
}

/// The compilations that a flag applies to.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Scope {
    /// All of them, or as clang decides.
    Everywhere,
    /// The host compilation.
    Host,
    /// Every device compilation.
    Devices,
    /// Those for one triple.
    Triple(Triple),
    /// Those for the targets with this processor name, target ID or architecture.
    Arch(String),
}

impl Scope {
    /// Whether the flag applies to `target`.
    pub fn covers(&self, target: &Target) -> bool {
        match self {
            Self::Everywhere | Self::Devices => true,
            Self::Host => false,
            Self::Triple(triple) => target.triple() == triple,
            Self::Arch(name) => {
                target.triple().arch() == name
                    || target.processor().is_some_and(|it| it.name() == name || it.id() == name)
            }
        }
    }
}

/// An option that goes on to clang, whether or not we act on it too.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Flag {
    /// What it means.
    pub opt: Opt,
    /// The arguments to give clang.
    pub words: Vec<OsString>,
    /// Its value; empty if it has none.
    pub value: OsString,
    /// Where it applies.
    pub scope: Scope,
}

impl Flag {
    /// Whether its place among the linker's input files matters: `-l`, `-Wl,` or `-Xlinker`.
    pub fn is_linker_input(&self) -> bool {
        matches!(self.opt, Opt::Library | Opt::LinkerList | Opt::LinkerWord)
    }

    /// The arguments that such a flag gives the linker.
    pub fn linker_arguments(&self) -> Vec<OsString> {
        match self.opt {
            Opt::Library => vec![["-l".as_ref(), &*self.value].join(OsStr::new(""))],
            Opt::LinkerList => (self.value.as_bytes().split(|&byte| byte == b','))
                .filter(|argument| !argument.is_empty())
                .map(|argument| OsStr::from_bytes(argument).into())
                .collect(),
            Opt::LinkerWord => vec![self.value.clone()],
            _ => Vec::new(),
        }
    }
}

/// One element of the command line. Their order matters to clang and to the linker.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Item {
    /// An option.
    Flag(Flag),
    /// A file to compile.
    Source(Source),
    /// A file for the linker.
    LinkerFile(PathBuf),
}

/// A parsed command line.
#[derive(Debug, Clone)]
pub struct Request {
    /// Inputs and forwarded options, in order.
    pub items: Vec<Item>,
    /// The whole command line without our own options, for when there is nothing to offload.
    pub plain_words: Vec<OsString>,
    /// The options that a compilation database records for each source.
    pub recorded_words: Vec<OsString>,
    /// The last phase to run.
    pub goal: Goal,
    /// Whether to compile for the host, the devices or both.
    pub sides: OffloadMode,
    /// What to print in place of running anything.
    pub report: Option<Report>,
    /// The options that we consume, and do not pass on, in order.
    pub(crate) consumed: Vec<Flag>,
    /// The arguments of offload-cc's own options, which clang does not know.
    #[doc(hidden)]
    pub own_arguments: Vec<OsString>,
    /// The host's triple. Without `--target` it is a likely default, good for labels only.
    pub host: Triple,
    /// Whether offload-cc acts as `clang++`.
    pub is_cxx: bool,
    /// The limit on jobs at once, if one was given.
    pub jobs: Option<NonZeroUsize>,
    /// Things to tell the user, which never stop the build.
    pub warnings: Vec<String>,
    /// Whether SYCL goes through upstream clang, and not through DPC++.
    pub is_upstream_sycl: bool,
    pub(crate) llvm_major: Option<u32>,
    /// The models in use, each with the triples that were declared for it.
    pub(crate) models: BTreeMap<Model, Vec<Triple>>,
    pub(crate) targets: BTreeMap<Model, Vec<Target>>,
}

impl Request {
    /// The options that go on to clang.
    pub fn flags(&self) -> impl Iterator<Item = &Flag> {
        self.items.iter().filter_map(|item| match item {
            Item::Flag(flag) => Some(flag),
            _ => None,
        })
    }

    /// The files to compile.
    pub fn sources(&self) -> impl Iterator<Item = &Source> {
        self.items.iter().filter_map(|item| match item {
            Item::Source(source) => Some(source),
            _ => None,
        })
    }

    /// The path of every input, source or not.
    pub fn input_paths(&self) -> impl Iterator<Item = &Path> {
        self.items.iter().filter_map(|item| match item {
            Item::Source(Source { path, .. }) | Item::LinkerFile(path) => Some(path.as_path()),
            Item::Flag(_) => None,
        })
    }

    fn options(&self) -> impl Iterator<Item = &Flag> {
        self.flags().chain(&self.consumed)
    }

    /// Each occurrence of an option.
    pub fn occurrences(&self, opt: Opt) -> impl Iterator<Item = &Flag> {
        self.options().filter(move |flag| flag.opt == opt)
    }

    /// The value of each occurrence of an option.
    pub fn values(&self, opt: Opt) -> impl Iterator<Item = &OsStr> {
        self.occurrences(opt).map(|flag| flag.value.as_os_str())
    }

    /// The value of an option's last occurrence.
    pub fn value(&self, opt: Opt) -> Option<&OsStr> {
        self.values(opt).last()
    }

    /// The last value of an option that names a file or directory.
    pub fn path(&self, opt: Opt) -> Option<&Path> {
        self.value(opt).map(Path::new)
    }

    /// Whether an option was given.
    pub fn has(&self, opt: Opt) -> bool {
        self.values(opt).next().is_some()
    }

    /// The last setting of an option that has a negative form, as in `switch(Opt::Lto)`.
    pub fn switch(&self, opt: fn(bool) -> Opt) -> Option<bool> {
        self.options()
            .filter_map(|flag| [true, false].into_iter().find(|&on| flag.opt == opt(on)))
            .last()
    }

    /// Whether the last setting of such an option turns it on.
    #[doc(hidden)]
    pub fn is_on(&self, opt: fn(bool) -> Opt) -> bool {
        self.switch(opt).unwrap_or(false)
    }

    /// Whether OpenMP's device code is to stay bitcode until the link, on every target.
    pub fn wants_device_bitcode(&self) -> bool {
        self.is_on(Opt::DeviceLto) || self.is_on(Opt::DeviceJit)
    }

    /// Whether a language's relocatable device code goes into `.llvm.offloading`, as with clang's
    /// new driver. For CUDA that is the only kind that can be linked.
    pub fn packages_rdc(&self, model: Model) -> bool {
        let links_cuda = model == Model::Cuda && self.goal == Goal::Link;
        let by_default = links_cuda || self.uses_new_driver(model);
        self.is_on(Opt::Rdc) && self.switch(Opt::NewDriver).unwrap_or(by_default)
    }

    /// Whether HIP or CUDA follows clang's new offload driver. The default is that of the clang in
    /// use.
    #[doc(hidden)]
    pub fn uses_new_driver(&self, model: Model) -> bool {
        // The new driver would give HIP's textual IR to the linker, which fails.
        let wants_text = self.goal == Goal::Assembly && self.has(Opt::EmitLlvm);
        let would_fail = wants_text && !self.is_on(Opt::Rdc);
        let by_default = self.llvm_major.is_some_and(|major| match model {
            Model::Hip => major >= 23 && !(would_fail && self.sides == OffloadMode::Both),
            _ => major >= 20,
        });
        self.switch(Opt::NewDriver).unwrap_or(by_default)
    }

    /// Whether clang would leave HIP's code generation to the linker, as it does from release 23.
    #[doc(hidden)]
    pub fn links_hip_bitcode(&self) -> bool {
        self.llvm_major.is_some_and(|major| major >= 23)
            && self.uses_new_driver(Model::Hip)
            && self.sides == OffloadMode::Both
            && self.switch(Opt::DeviceLto) != Some(false)
    }

    /// Like [`Self::switch`], for our own `--NAME` and `--no-NAME` that [`Opt`] has no variant for.
    #[doc(hidden)]
    pub fn own_switch(&self, name: &str) -> Option<bool> {
        let (on, off) = (format!("--{name}"), format!("--no-{name}"));
        self.own_arguments.iter().rfind(|&it| *it == *on || *it == *off).map(|it| *it == *on)
    }

    /// The models that the command line asks for.
    pub fn models(&self) -> impl Iterator<Item = Model> {
        self.models.keys().copied()
    }

    /// Whether `model` is one of them.
    #[doc(hidden)]
    pub fn uses(&self, model: Model) -> bool {
        self.models.contains_key(&model)
    }

    /// The triples of `-fopenmp-targets=` or `-fsycl-targets=`.
    pub fn triples(&self, model: Model) -> &[Triple] {
        self.models.get(&model).map_or(&[], Vec::as_slice)
    }

    /// Makes SYCL's target that of upstream clang, which has only one.
    pub(crate) fn use_upstream_sycl(&mut self) -> Result<(), Error> {
        let spirv = Triple::new("spirv64");
        if let Some(other) = self.triples(Model::Sycl).iter().find(|&triple| *triple != spirv) {
            return Err(Error::NotUpstream(other.clone()));
        }
        if let Some(gpu) = self.targets(Model::Sycl).iter().find(|it| it.processor().is_some()) {
            return Err(Error::NotUpstream(gpu.triple().clone()));
        }
        self.targets.insert(Model::Sycl, vec![Target::new(spirv, None)?]);
        self.is_upstream_sycl = true;
        Ok(())
    }

    /// The targets of a model, in the order in which they are compiled and packed. A command that
    /// only links may name none.
    pub fn targets(&self, model: Model) -> &[Target] {
        self.targets.get(&model).map_or(&[], Vec::as_slice)
    }

    /// Whether clang answers this command without reading any input.
    pub fn is_probe(&self) -> bool {
        let is_input = |item: &Item| match item {
            Item::Flag(flag) => flag.is_linker_input(),
            Item::Source(_) | Item::LinkerFile(_) => true,
        };
        self.has(Opt::Probe) || self.has(Opt::Help) || !self.items.iter().any(is_input)
    }
}
