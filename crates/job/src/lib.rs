//! One job of a build, as a typed value.
//!
//! The toolchain makes jobs. The printer, the cache and the executor read them, so none of those has
//! to work out from a command line what a job is. [`Local`] runs a job on this machine.
#![doc(hidden)]

mod local;
pub mod task;

use std::ffi::OsString;
use std::path::PathBuf;
use std::process::ExitStatus;
use std::sync::Arc;

use exec::{Command, Failure, FileId, JobGraph, Schedulable};
use target::{Model, Target};

pub use local::{Local, Watched, capture};
pub use task::Task;

/// The jobs of a build, and their files.
pub type Plan = JobGraph<Job>;

#[derive(Debug, Clone)]
pub struct Job {
    pub role: Role,
    /// What messages call it, such as "compiling 'a.c' for gfx90a".
    pub label: String,
    /// `None` for the host, and for a job that serves all targets.
    pub target: Option<Target>,
    /// The source that it belongs to, counted among the request's.
    pub unit: Option<usize>,
    pub tool: Tool,
    pub inputs: Vec<FileId>,
    pub outputs: Vec<FileId>,
    /// Whether the build goes on if it exits with an error.
    pub may_fail: bool,
    /// What can be planned only once it has finished.
    pub continuation: Option<Continuation>,
    /// Set if its target allows a compilation to be split by kernel.
    pub splitting: Option<Arc<Splitting>>,
}

/// How a target's kernels are compiled apart.
#[derive(Debug, Clone)]
pub struct Splitting {
    pub dialect: ir::Dialect,
    pub joiner: Joiner,
    /// Whether only a linker reads the bitcode that clang would write, so that an object serves too.
    pub object_serves_for_bitcode: bool,
}

/// What makes one output of the pieces' outputs.
#[derive(Debug, Clone)]
pub enum Joiner {
    /// They are objects.
    Linker {
        /// It goes up to the name of its output.
        command: Vec<OsString>,
        /// Takes from an object what only the first one needs.
        trim: fn(&mut [u8]),
    },
    /// They are assembly without debug information.
    Assembly(JoinAssembly),
}

/// Its arguments are the texts, and the variables that must be local to the result.
pub type JoinAssembly = fn(&[&[u8]], &[Vec<u8>]) -> Option<Vec<u8>>;

/// What a job contributes to the build.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Role {
    /// Asks clang, with `-###`, what it would run.
    Query,
    /// A query without a source, to learn what is installed. An error is a valid result too.
    Discovery,
    /// Writes a file that a compilation reads.
    Prepare,
    /// One step from a source to the code for one target, or for the host.
    Compile,
    /// A subjob of an incremental compilation: precompiles the headers that the source begins with.
    Preamble,
    /// A subjob: looks for what a preamble would change, in its headers or in a source.
    PreambleCheck,
    /// A subjob: compiles the probe of a new preamble.
    Probe,
    /// A subjob: from the source to IR.
    FrontEnd,
    /// A subjob: from IR to the output, or to the objects of some of its kernels.
    BackEnd,
    /// Puts device code into a container, or a container into a host object.
    Pack,
    /// Writes a dependency file or a compilation database.
    SideOutput,
    /// Links stubs, to learn which archive members the host's linker takes.
    TrialLink,
    /// One step from the objects' device code to an image.
    DeviceLink(Model),
    /// Writes the object that hands a model's images to its runtime.
    Register(Model),
    /// The host's link, or a step just before or after it.
    HostLink,
}

impl Role {
    /// Whether the planner runs such jobs for their output, and judges their exit status itself.
    pub fn is_asked(self) -> bool {
        matches!(self, Self::Query | Self::Discovery | Self::TrialLink)
    }

    /// Whether it reads only what a preamble's check has read before, so that nobody need watch it.
    pub fn follows_a_check(self) -> bool {
        matches!(self, Self::Preamble | Self::Probe)
    }

    /// Whether a running compilation hands such jobs out. They are in no plan.
    pub fn is_subjob(self) -> bool {
        matches!(
            self,
            Self::Preamble | Self::PreambleCheck | Self::Probe | Self::FrontEnd | Self::BackEnd
        )
    }
}

/// What does a job's work.
#[derive(Debug, Clone)]
pub enum Tool {
    Program(Program, Command),
    /// Our own code.
    Builtin(Task),
}

/// What the toolchain knows about a program.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Program {
    pub kind: ProgramKind,
    /// The options that name a file of further arguments. We write the first.
    pub response_file_options: &'static [&'static str],
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ProgramKind {
    /// Clang's compiler proper.
    Cc1,
    /// It reads and writes only the files that its arguments name, as an assembler does.
    Converter,
    /// Like a converter, but some options make it search for files. `own_options` are the harmless
    /// ones that other linkers lack.
    GpuLinker { own_options: &'static [&'static str] },
    /// It may read or write any file.
    Other,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Continuation {
    /// The objects exist, so their device code can be found and linked.
    Link,
    /// The job has split SYCL code into images, each of which is still to be translated.
    TranslateImages,
}

impl Job {
    /// A job that belongs to no source, and has no files but those of a task.
    pub fn new(role: Role, label: String, tool: Tool) -> Self {
        let (inputs, outputs) = match &tool {
            Tool::Program(..) => Default::default(),
            Tool::Builtin(task) => task.files(),
        };
        let (target, unit, may_fail, continuation, splitting) = Default::default();
        Self { role, label, target, unit, tool, inputs, outputs, may_fail, continuation, splitting }
    }

    /// The command, unless the tool is built in.
    pub fn command(&self) -> Option<&Command> {
        if let Tool::Program(_, command) = &self.tool { Some(command) } else { None }
    }

    /// What messages call the host or the target, if the job compiles for it.
    pub fn compilation(&self) -> Option<&str> {
        let name = self.target.as_ref().map_or("the host", Target::short_name);
        (self.role == Role::Compile).then_some(name)
    }

    /// The job as `-###` shows it. A task reads like a command too, with a verb after our name.
    pub fn arguments(&self, locate: impl Fn(FileId) -> PathBuf) -> Vec<OsString> {
        match &self.tool {
            Tool::Program(_, command) => command.resolve(locate),
            Tool::Builtin(task) => (["offload-cc", task.verb()].map(OsString::from).into_iter())
                .chain(task.details().into_iter().map(OsString::from))
                .chain(self.inputs.iter().map(|&file| locate(file).into()))
                .chain(self.outputs.iter().flat_map(|&file| ["-o".into(), locate(file).into()]))
                .collect(),
        }
    }
}

impl Schedulable for Job {
    fn label(&self) -> &str {
        &self.label
    }

    fn inputs(&self) -> &[FileId] {
        &self.inputs
    }

    fn outputs(&self) -> &[FileId] {
        &self.outputs
    }

    fn is_long(&self) -> bool {
        matches!(self.tool, Tool::Program(Program { kind: ProgramKind::Cc1, .. }, _))
    }

    fn check(&self, status: ExitStatus) -> Result<(), Failure> {
        let is_fine =
            self.role.is_asked() || status.success() || (self.may_fail && status.code().is_some());
        let failed = self.command().filter(|_| !is_fine);
        failed.map_or(Ok(()), |command| Err(Failure::Status(command.program.clone(), status)))
    }
}
