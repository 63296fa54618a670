//! The options that we must recognize: those we act on, and those whose value is a separate
//! argument that would otherwise look like an input. Every other option goes to clang as it is.

use Shape::*;

use crate::Opt::{self, *};

/// How an option and its value are spelled.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Shape {
    /// `-c`
    Alone,
    /// `-std=c17`
    Joined,
    /// `-mllvm VALUE`
    Separate,
    /// `-Idir` or `-I dir`
    Either,
    /// `-Xarch_gfx90a VALUE`
    Both,
}

type Row = (Opt, Shape, &'static [&'static str]);

/// Our own options, which never reach clang.
pub(crate) const OWN_OPTIONS: &[Row] = &[
    (Clang, Joined, &["--offload-clang="]),
    (Jobs, Joined, &["--offload-jobs=", "-parallel-jobs="]),
    (GraphFile, Joined, &["--offload-graph="]),
    (TraceFile, Joined, &["--offload-trace="]),
    (Cache(true), Alone, &["--offload-cache"]),
    (Cache(false), Alone, &["--no-offload-cache"]),
    (Redundant, Alone, &["--offload-incremental", "--no-offload-incremental"]),
    (Explain, Alone, &["--offload-explain"]),
];

#[rustfmt::skip]
pub(crate) const OPTIONS: &[Row] = &[
    (Preprocess, Alone, &["-E", "--preprocess"]),
    (Dependencies, Alone, &["-M", "-MM", "--dependencies", "--user-dependencies"]),
    (SyntaxOnly, Alone, &["-fsyntax-only"]),
    (Assembly, Alone, &["-S", "--assemble"]),
    (Object, Alone, &["-c", "--compile"]),
    (EmitLlvm, Alone, &["-emit-llvm"]),
    (Output, Either, &["-o"]),
    (Output, Separate, &["--output"]),
    (Output, Joined, &["--output="]),
    (Language, Either, &["-x"]),
    (Language, Separate, &["--language"]),
    (Language, Joined, &["--language="]),
    (DeviceOnly, Alone, &["--offload-device-only", "--cuda-device-only", "-fsycl-device-only"]),
    (HostOnly, Alone, &["--offload-host-only", "--cuda-host-only", "-fsycl-host-only"]),
    (HostAndDevice, Alone, &["--offload-host-device", "--cuda-compile-host-device"]),
    (BundleOutput(true), Alone, &["--gpu-bundle-output"]),
    (BundleOutput(false), Alone, &["--no-gpu-bundle-output"]),
    (SaveTemps, Alone, &["-save-temps", "--save-temps"]),
    (SaveTemps, Joined, &["-save-temps=", "--save-temps="]),
    (DumpDir, Separate, &["-dumpdir"]),
    (Database, Either, &["-MJ"]),
    (Depfile, Alone, &["-MD", "-MMD", "-MP", "-MG", "--write-dependencies"]),
    (Depfile, Either, &["-MT", "-MQ"]),
    (DepfileName, Either, &["-MF"]),

    (HostTriple, Joined, &["--target="]),
    (HostTriple, Separate, &["-target"]),
    (OpenMp(true), Alone, &["-fopenmp"]),
    (OpenMp(true), Joined, &["-fopenmp="]),
    (OpenMp(false), Alone, &["-fno-openmp"]),
    (OpenMpTargets, Joined, &["-fopenmp-targets="]),
    (OffloadTargets, Joined, &["--offload-targets="]),
    (Sycl(true), Alone, &["-fsycl"]),
    (Sycl(false), Alone, &["-fno-sycl"]),
    (SyclTargets, Joined, &["-fsycl-targets="]),
    (OffloadArch, Joined, &["--offload-arch=", "--cuda-gpu-arch="]),
    (NoOffloadArch, Joined, &["--no-offload-arch=", "--no-cuda-gpu-arch="]),
    (ForOpenMpTarget, Separate, &["-Xopenmp-target"]),
    (ForOpenMpTarget, Both, &["-Xopenmp-target="]),
    (ForSyclBackend, Separate, &["-Xsycl-target-backend"]),
    (ForSyclBackend, Both, &["-Xsycl-target-backend="]),
    (ForSyclTarget, Separate, &[
        "-Xsycl-target-frontend", "-Xsycl-target-linker", "-Xdevice-post-link", "-Xspirv-translator",
    ]),
    (ForSyclTarget, Both, &[
        "-Xsycl-target-frontend=", "-Xsycl-target-linker=", "-Xdevice-post-link=",
        "-Xspirv-translator=",
    ]),
    (ForSyclBackends, Either, &["-Xs"]),
    (ForArch, Both, &["-Xarch_"]),

    (DriverMode, Joined, &["--driver-mode="]),
    (ConfigFile, Separate, &["--config"]),
    (ConfigFile, Joined, &["--config="]),
    (ConfigSearch, Alone, &["--no-default-config"]),
    (ConfigSearch, Joined, &["--config-user-dir=", "--config-system-dir="]),
    (PrefixMap, Joined, &["-ffile-prefix-map=", "-fdebug-prefix-map=", "-fmacro-prefix-map="]),
    (CodeObjectVersion, Joined, &["-mcode-object-version="]),
    (HostCodegen, Alone, &[
        "--coverage", "-coverage", "-fprofile-arcs", "-ftest-coverage", "-fxray-instrument",
        "-finstrument-functions", "-finstrument-functions-after-inlining",
        "-finstrument-function-entry-bare", "-fmemory-profile",
    ]),
    (HostCodegen, Joined, &[
        "-fcf-protection", "-mbranch-protection=", "-mtls-dialect=", "-mfpmath=",
        "-fzero-call-used-regs=", "-fpatchable-function-entry=", "-fmemory-profile=",
        "-fsanitize-coverage=", "-fprofile-exclude-files=", "-fprofile-filter-files=",
    ]),
    (Colours, Alone, &["-fcolor-diagnostics", "-fno-color-diagnostics", "-fno-diagnostics-color"]),
    (Colours, Joined, &["-fdiagnostics-color", "-fdiagnostics-color="]),
    (Host32Bit, Alone, &["-m32", "-mx32"]),
    (Optimize, Joined, &["-O"]),
    (Debug, Alone, &["-g"]),
    (Debug, Joined, &["-g0", "-g1", "-g2", "-g3", "-ggdb", "-gdwarf", "-gline-tables-only"]),
    (Ptxas, Separate, &["-Xcuda-ptxas"]),
    (CompressFatbin, Separate, &["-Xcuda-fatbinary"]),
    (Llvm, Separate, &["-mllvm"]),
    (Toolchain, Joined, &[
        "-fuse-ld=", "--ld-path=", "--sysroot=", "--gcc-toolchain=", "--gcc-install-dir=",
        "-stdlib=", "--stdlib=", "-rtlib=", "--rtlib=", "-unwindlib=", "--unwindlib=",
    ]),
    (Toolchain, Separate, &["--sysroot", "--stdlib", "--rtlib"]),
    (Toolchain, Either, &["-B"]),
    (Lto(true), Alone, &["-flto"]),
    (Lto(true), Joined, &["-flto="]),
    (Lto(false), Alone, &["-fno-lto"]),
    (DeviceLto(true), Alone, &["-foffload-lto"]),
    (DeviceLto(true), Joined, &["-foffload-lto="]),
    (DeviceLto(false), Alone, &["-fno-offload-lto"]),
    (DeviceJit(true), Alone, &["-fopenmp-target-jit"]),
    (DeviceJit(false), Alone, &["-fno-openmp-target-jit"]),
    (Sanitize, Joined, &["-fsanitize="]),
    (SyclHostCompiler, Joined, &["-fsycl-host-compiler="]),
    (UnitId, Joined, &["-cuid="]),
    (UnitIdMethod, Joined, &["-fuse-cuid="]),
    (NewDriver(true), Alone, &["--offload-new-driver", "-fopenmp-new-driver"]),
    (NewDriver(false), Alone, &["--no-offload-new-driver", "-fno-openmp-new-driver"]),
    (Rdc(true), Alone, &["-fgpu-rdc", "-fcuda-rdc"]),
    (Rdc(false), Alone, &["-fno-gpu-rdc", "-fno-cuda-rdc"]),
    (DeviceLibraries(true), Alone, &["--offloadlib"]),
    (DeviceLibraries(false), Alone, &["-nogpulib", "-nocudalib", "--no-offloadlib"]),

    (RocmPath, Joined, &["--rocm-path="]),
    (HipPath, Joined, &["--hip-path="]),
    (RocmDeviceLibPath, Joined, &["--rocm-device-lib-path=", "--hip-device-lib-path="]),
    (CudaPath, Joined, &["--cuda-path="]),
    (CudaIgnoreEnvironment, Alone, &["--cuda-path-ignore-env"]),
    (NvptxRuntimePath, Joined, &["--libomptarget-nvptx-bc-path="]),
    (AmdgpuRuntimePath, Joined, &["--libomptarget-amdgpu-bc-path=", "--libomptarget-amdgcn-bc-path="]),
    (ArchTool, Joined, &["--offload-arch-tool=", "--amdgpu-arch-tool=", "--nvptx-arch-tool="]),

    (Library, Either, &["-l"]),
    (LibraryPath, Either, &["-L"]),
    (LibraryPath, Separate, &["--library-directory"]),
    (LibraryPath, Joined, &["--library-directory="]),
    (Script, Either, &["-T"]),
    (Static, Alone, &["-static", "--static", "-static-pie"]),
    (LinkerList, Joined, &["-Wl,"]),
    (LinkerWord, Separate, &["-Xlinker", "--for-linker"]),
    (LinkerWord, Joined, &["--for-linker="]),
    (DeviceLinkerWord, Both, &["-Xoffload-linker"]),
    (HipLink, Alone, &["--hip-link"]),
    (OffloadLink, Alone, &["--offload-link"]),
    (SyclDeviceLink, Alone, &["-fsycl-link"]),
    (NoHipRuntime, Alone, &["-no-hip-rt"]),
    (NoDefaultLibraries, Alone, &["-nostdlib", "--no-standard-libraries", "-nodefaultlibs"]),
    (Relocatable, Alone, &["-r"]),
    (StaticLibrary, Alone, &["--emit-static-lib"]),
    (RuntimeRpath(true), Alone, &["-frtlib-add-rpath", "--offload-add-rpath"]),
    (RuntimeRpath(false), Alone, &["-fno-rtlib-add-rpath", "--no-offload-add-rpath"]),

    (Doctor, Alone, &["--offload-doctor"]),
    (Help, Alone, &["--help", "-help"]),
    (PrintPhases, Alone, &["-ccc-print-phases"]),
    (PrintBindings, Alone, &["-ccc-print-bindings"]),
    (DryRun, Alone, &["-###"]),
    (Verbose, Alone, &["-v", "--verbose"]),
    (Probe, Alone, &[
        "--version", "--help-hidden", "-dumpversion", "-dumpmachine",
    ]),
    (Probe, Joined, &[
        "--autocomplete=", "-print-file-name=", "--print-file-name=", "-print-prog-name=",
        "--print-prog-name=",
    ]),
    (Probe, Alone, &[
        "-print-search-dirs", "--print-search-dirs", "-print-resource-dir", "--print-resource-dir",
        "-print-runtime-dir", "--print-runtime-dir", "-print-targets", "--print-targets",
        "-print-libgcc-file-name", "--print-libgcc-file-name", "-print-target-triple",
        "--print-target-triple", "-print-effective-triple", "--print-effective-triple",
        "-print-multi-directory", "--print-multi-directory", "-print-multi-lib", "--print-multi-lib",
        "-print-multi-flags-experimental", "--print-multi-flags-experimental",
        "-print-diagnostic-options", "--print-diagnostic-options", "--print-diagnostic-categories",
        "-print-library-module-manifest-path", "--print-library-module-manifest-path",
        "--ssaf-list-extractors", "--ssaf-list-formats",
    ]),
    (Redundant, Alone, &["-fno-offload-via-llvm"]),
    (Unsupported, Alone, &[
        "--hipstdpar", "-foffload-via-llvm", "-fhip-emit-relocatable",
        "--print-rocm-search-dirs", "-print-rocm-search-dirs",
        "--sycl-link", "-fhip-dump-offload-linker-script",
    ]),
    (Unsupported, Joined, &["--offload=", "-fsycl-link="]),
    // The rest of clang's actions.
    (Unsupported, Alone, &[
        "--analyze", "--migrate", "-emit-ast", "-emit-cir", "-emit-interface-stubs",
        "-emit-merged-ifs", "-extract-api", "-fdriver-only", "-fmodules-driver", "-module-file-info",
        "-rewrite-legacy-objc", "-rewrite-objc", "-verify-pch", "-mcpu=help", "-mtune=help",
    ]),
    (Unsupported, Joined, &[
        "--precompile", "-fmodule-header", "-fthinlto-index=", "-gen-reproducer",
        "-print-supported-", "--print-supported-", "-print-enabled-", "--print-enabled-",
    ]),
    (Unsupported, Separate, &["-filelist", "-working-directory"]),
    (Unsupported, Joined, &["-working-directory="]),

    (Bookkeeping, Separate, &["--serialize-diagnostics", "-serialize-diagnostics"]),
    (Bookkeeping, Alone, &["-w", "-pipe", "--start-no-unused-arguments", "--end-no-unused-arguments"]),
    (Bookkeeping, Joined, &[
        "-fdiagnostics-", "-ftime-trace", "-fmessage-length=", "--cuda-include-ptx=",
        "--no-cuda-include-ptx=",
    ]),

    // These start like an option above, but are different options.
    (Other, Joined, &["-objcmt-", "-object", "-ObjC"]),
    (Other, Both, &["-Xoffload-compiler"]),
    (Other, Either, &[
        "-D", "-F", "-G", "-I", "-U", "-cxx-isystem", "-idirafter",
        "-iframework", "-imacros", "-include", "-iprefix", "-iquote", "-isysroot", "-isystem",
        "-ivfsoverlay", "-iwithprefix", "-iwithsysroot",
    ]),
    (Other, Separate, &[
        "--analyzer-output", "--assert", "--define-macro", "--encoding",
        "--force-link", "--imacros", "--include", "--include-directory",
        "--include-directory-after", "--include-prefix", "--include-with-prefix", "--param",
        "--prefix", "--std", "--system-header-prefix",
        "--no-system-header-prefix", "--undefine-macro", "--vfsoverlay", "-A", "-Xanalyzer",
        "-Xassembler", "-Xclang", "-Xclangas",
        "-Xpreprocessor", "-Xspirv-to-ir-wrapper", "-arch", "-b", "-ccc-gcc-name",
        "-ccc-install-dir", "-dependency-dot", "-dependency-file", "-e", "-fdebug-compilation-dir",
        "-fmodules-user-build-path", "-framework", "-fsycl-default-sub-group-size",
        "-gen-cdb-fragment-path", "-iapinotes-modules", "-iframeworkwithsysroot", "-include-pch",
        "-isystem-after", "-iwithprefixbefore", "-meabi", "-mmlir",
        "-module-dependency-dir", "-mthread-model", "-resource-dir", "-rpath",
        "-arcmt-migrate-report-output", "-ccc-arcmt-migrate", "-ccc-objcmt-migrate",
        "-darwin-target-variant", "-darwin-target-variant-triple", "-dsym-dir",
        "-fexperimental-openacc-macro-override", "-ftrapv-handler", "-hlsl-entry", "-imultilib",
        "-undefined", "-validator-version", "-stdlib++-isystem", "-u", "-vfsoverlay", "-z",
    ]),
];

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_spelling_is_in_two_rows() {
        let mut spellings: Vec<_> =
            OPTIONS.iter().chain(OWN_OPTIONS).flat_map(|row| row.2).collect();
        spellings.sort();
        let repeated: Vec<_> = spellings.windows(2).filter(|pair| pair[0] == pair[1]).collect();
        assert!(repeated.is_empty(), "{repeated:?}");
    }
}
