//! What the options mean.

/// What an option means to the driver. Aliases share a value.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[expect(missing_docs, reason = "the table gives each one's spellings")]
pub enum Opt {
    // Outputs.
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

    // Targets.
    HostTriple,
    OpenMp(bool),
    OpenMpTargets,
    /// Names OpenMP's triples under `-fopenmp`, and otherwise HIP's or CUDA's.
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

    // Code generation.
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

    // SDK locations.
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
    /// A query such as `--version`, which clang answers without compiling.
    Probe,
    /// Never passed to clang. It restates a default that clang 22 reads as its opposite, or it is
    /// one of our own options that are younger than this enum, and are told apart by spelling.
    Redundant,
    /// Not modelled: an offloading command that has it is handed over to clang.
    Unsupported,

    /// Passed to clang. It does not affect the generated code.
    Bookkeeping,
    /// Passed to clang.
    Other,
}

impl Opt {
    /// Whether it is not forwarded, because the planner decides it for each clang command.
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
        )
    }
}
