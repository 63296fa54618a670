//! What the options mean.

/// What an option means to the driver. Aliases share a value.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[expect(missing_docs, reason = "the table gives each one's spellings")]
pub enum Opt {
    // What to make.
    Preprocess,
    Dependencies,
    SyntaxOnly,
    Assembly,
    Object,
    EmitLlvm,
    Output,
    Language,
    DeviceOnly,
    HostOnly,
    HostAndDevice,
    BundleOutput(bool),
    SaveTemps,
    DumpDir,
    Depfile,
    DepfileName,
    Database,

    // What to make it for.
    HostTriple,
    OpenMp(bool),
    OpenMpTargets,
    /// OpenMP's triples with `-fopenmp`, and else HIP's or CUDA's.
    OffloadTargets,
    Sycl(bool),
    SyclTargets,
    OffloadArch,
    NoOffloadArch,
    ForOpenMpTarget,
    ForSyclBackend,
    ForSyclBackends,
    ForSyclTarget,
    ForArch,

    // How.
    DriverMode,
    ConfigFile,
    ConfigSearch,
    PrefixMap,
    CodeObjectVersion,
    /// Hardens or instruments code in a way that only a CPU can.
    HostCodegen,
    Colours,
    Host32Bit,
    Optimize,
    Debug,
    Llvm,
    Ptxas,
    /// `-Xcuda-fatbinary`, whose other values are left to clang.
    CompressFatbin,
    /// Chooses the linker or the system's libraries.
    Toolchain,
    Lto(bool),
    DeviceLto(bool),
    DeviceJit(bool),
    Sanitize,
    SyclHostCompiler,
    UnitId,
    UnitIdMethod,
    NewDriver(bool),
    Rdc(bool),
    DeviceLibraries(bool),

    // Where the kits are.
    RocmPath,
    HipPath,
    RocmDeviceLibPath,
    CudaPath,
    CudaIgnoreEnvironment,
    NvptxRuntimePath,
    AmdgpuRuntimePath,
    ArchTool,

    // Linking.
    Library,
    LibraryPath,
    Script,
    Static,
    LinkerList,
    LinkerWord,
    DeviceLinkerWord,
    HipLink,
    OffloadLink,
    SyclDeviceLink,
    NoHipRuntime,
    NoDefaultLibraries,
    Relocatable,
    StaticLibrary,
    RuntimeRpath(bool),

    // The driver itself.
    Clang,
    Jobs,
    GraphFile,
    TraceFile,
    Doctor,
    Cache(bool),
    Explain,
    Help,
    PrintPhases,
    PrintBindings,
    DryRun,
    Verbose,
    /// A question about the compiler, which clang answers without compiling.
    Probe,
    /// States the default, but clang 22 takes it for its opposite.
    Redundant,
    /// Makes a command that offloads go to clang.
    Unsupported,

    /// For clang, and without effect on what the source means.
    Bookkeeping,
    /// For clang.
    Other,

    #[doc(hidden)]
    Incremental(bool),
}

impl Opt {
    /// Whether clang knows nothing of it.
    pub(crate) fn is_ours(self) -> bool {
        use Opt::*;
        matches!(self, Clang | Jobs | GraphFile | TraceFile | Cache(_) | Incremental(_) | Explain)
    }

    /// Whether the option stops here: it is ours, or each command to clang states it anew.
    pub(crate) fn is_consumed(self) -> bool {
        use Opt::*;
        matches!(
            self,
            Output
                | Language
                | DeviceOnly
                | HostOnly
                | HostAndDevice
                | OpenMpTargets
                | OffloadTargets
                | Sycl(_)
                | SyclTargets
                | DriverMode
                | UnitId
                | UnitIdMethod
                | NewDriver(_)
                | CudaPath
                | DeviceLinkerWord
                | HipLink
                | OffloadLink
                | SyclDeviceLink
                | NoHipRuntime
                | Database
                | ArchTool
                | PrintPhases
                | PrintBindings
                | DryRun
                | Redundant
        ) || self.is_ours()
    }
}
