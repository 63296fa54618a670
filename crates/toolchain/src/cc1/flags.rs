//! What cc1's options mean. A final `*` stands for any text.

/// The options below that take the next argument. Any other's value counts as an unknown option.
#[rustfmt::skip]
pub const WITH_VALUE: &[&str] = &[
    "-D", "-I", "-MT", "-U", "-aux-target-cpu", "-aux-target-feature", "-aux-triple", "-c-isystem",
    "-cxx-isystem", "-dependency-dot", "-dependency-file", "-dependency-filter", "-dumpdir",
    "-fbracket-depth", "-fcuda-include-gpubinary", "-ferror-limit", "-fopenmp-host-ir-file-path", "-idirafter",
    "-imacros", "-include", "-include-internal-footer", "-include-internal-header",
    "-internal-externc-isystem", "-internal-isystem", "-iquote", "-isysroot", "-isystem",
    "-main-file-name", "-mlink-builtin-bitcode", "-mllvm", "-mrelocation-model", "-o",
    "-objc-isystem", "-objcxx-isystem", "-opt-record-file", "-opt-record-format",
    "-opt-record-passes", "-pic-level", "-resource-dir",
    "-serialize-diagnostic-file", "-source-date-epoch", "-split-dwarf-output", "-stack-protector",
    "-stack-protector-buffer-size", "-stack-usage-file", "-target-abi", "-target-cpu",
    "-target-feature", "-triple", "-tune-cpu",
];

/// The actions that are cached.
pub const ACTIONS: [&str; 4] = ["-emit-obj", "-S", "-emit-llvm", "-emit-llvm-bc"];

/// These run foreign code, find files in ways that we do not follow, report on the run itself, or put
/// the command, to which we add, into the output.
#[rustfmt::skip]
pub const REFUSED: [&str; 33] = [
    "-E", "-Eonly", "-F*", "-MG", "-MV", "-add-plugin", "-dependency-dot", "-fcrash-*",
    "-fapinotes*", "-fembed-bitcode*", "-gcodeview*",
    "-fimplicit-module-maps", "-fmodule-*", "-fmodules", "-fmodules-*", "-fms-compatibility",
    "-fpass-plugin*", "-fprebuilt-*", "-ftime-*", "-header-include-*", "-iframework*",
    "-include-pch", "-iprefix", "-ivfs*", "-iwith*", "-load", "-module-*", "-plugin*",
    "-print-stats", "-remap-file", "-stats-file*", "-vfsoverlay", "-working-directory*",
];

/// These name files that the compile writes besides its output.
pub const SIDE_OUTPUTS: [&str; 5] = [
    "-coverage-notes-file=",
    "-opt-record-file",
    "-serialize-diagnostic-file",
    "-split-dwarf-output",
    "-stack-usage-file",
];

/// We write the depfile ourselves, so these are in no key.
pub const DEPFILE: [&str; 4] = ["-dependency-file", "-MT", "-MP", "-sys-header-deps"];

/// These name directories in which headers are looked for.
#[rustfmt::skip]
pub const SEARCH_DIRS: [&str; 9] = [
    "-I", "-iquote", "-isystem", "-idirafter", "-internal-isystem", "-internal-externc-isystem",
    "-c-isystem", "-cxx-isystem", "--embed-dir=",
];

/// These name directories that are elsewhere in another installation.
pub const TOOLCHAIN_DIRS: [&str; 4] =
    ["-resource-dir", "-internal-isystem", "-internal-externc-isystem", "-idirafter"];

pub const PREFIX_MAPS: [&str; 2] = ["-fmacro-prefix-map=", "-fdebug-prefix-map="];

/// With these, the output may have files' names in it compressed or hashed.
#[rustfmt::skip]
pub const ENCODING_NAMES: [&str; 7] = [
    "--compress-debug-sections*", "-coverage-*", "-fcoverage-mapping",
    "-flto*", "-fprofile-*", "-fsanitize*", "-funique-*",
];

/// Their values are no files' names, whatever they spell.
#[rustfmt::skip]
pub const TEXT: [&str; 19] = [
    "-D*", "-U*", "-main-file-name", "-dumpdir", "-dependency-filter", "-aux-target-cpu",
    "-complex-range=*", "-debug-info-kind=*", "-debugger-tuning=*", "-fcf-protection=*", "-ferror-limit",
    "-ffp-contract=*", "-funwind-tables=*", "-fvisibility=*", "-mframe-pointer=*", "-mrelocation-model",
    "-pic-level", "-target-cpu", "-tune-cpu",
];

/// These tell one source from another, and have no effect on its headers.
#[rustfmt::skip]
pub const OF_THE_UNIT: [&str; 6] = [
    "-main-file-name", "-cuid=*", "-dumpdir", "-fcuda-include-gpubinary",
    "-fopenmp-host-ir-file-path", "-o",
];

/// Only the front end uses these.
#[rustfmt::skip]
pub const OF_THE_FRONT_END: [&str; 9] = [
    "-D*", "-U*", "-I*", "-include", "-mlink-builtin-bitcode", "-fcuda-include-gpubinary",
    "-fopenmp-host-ir-file-path", "-fgpu-allow-device-init", "--gpu-max-threads-per-block=*",
];

/// With these, clang would keep every input in memory, or would lay its messages out for a terminal.
#[rustfmt::skip]
pub const OF_ONE_INPUT: [&str; 4] =
    ["-clear-ast-before-backend", "-disable-free", "-fcolor-diagnostics", "-fmessage-length=*"];

/// Only debug information and coverage have the current directory in them.
pub const CURRENT_DIR: [&str; 2] = ["-fdebug-compilation-dir=*", "-fcoverage-compilation-dir=*"];

#[rustfmt::skip]
const LOOSE_MATH: [&str; 9] = [
    "-fapprox-func", "-ffast-math", "-ffinite-math-only", "-fno-signed-zeros", "-freciprocal-math",
    "-funsafe-math-optimizations", "-menable-no-infs", "-menable-no-nans", "-mreassociate",
];

/// With only these, the code depends on the IR alone, and the IR not on the current directory.
/// Debug information, sanitizers, coverage and remarks all depend on more.
#[rustfmt::skip]
pub const ORDINARY: [&[&str]; 6] = [
    &ACTIONS, &CURRENT_DIR, &LOOSE_MATH, &OF_THE_FRONT_END, &OF_THE_UNIT,
    &[
        "--no-offloadlib", "--offload-targets=*", "-O*", "-W*", "-aux-target-cpu",
        "-aux-target-feature", "-aux-triple", "-c-isystem", "-clear-ast-before-backend",
        "-complex-range=*", "-cxx-isystem", "-debugger-tuning=*", "-disable-free",
        "-disable-llvm-verifier", "-discard-value-names", "-faddrsig",
        "-fapply-global-visibility-to-externs", "-fatomic-*", "-fcf-protection=*",
        "-fcolor-diagnostics", "-fcoverage-prefix-map=*", "-fcuda-allow-variadic-functions",
        "-fcuda-is-device", "-fcxx-exceptions", "-fdata-sections", "-fdebug-prefix-map=*",
        "-fdenormal-fp-math*", "-fdeprecated-macro", "-fdwarf2-cfi-asm", "-ferror-limit",
        "-fexceptions", "-ffp-contract=*", "-ffunction-sections", "-fgnuc-version=*",
        "-fgpu-approx-transcendentals", "-fhalf-no-semantic-interposition", "-fhip-new-launch-api",
        "-fmacro-prefix-map=*", "-fmath-errno", "-fmessage-length=*", "-fno-autolink",
        "-fno-dwarf-directory-asm", "-fno-implicit-modules", "-fno-rounding-math", "-fno-rtti",
        "-fno-threadsafe-statics", "-fopenmp", "-fopenmp-is-target-device", "-fopenmp-targets=*",
        "-fskip-odr-check-in-gmf", "-fstack-clash-protection", "-ftemplate-depth=*",
        "-funroll-loops", "-funwind-tables=*", "-fvisibility-inlines-hidden", "-fvisibility=*",
        "-idirafter", "-internal-externc-isystem", "-internal-isystem", "-iquote", "-isysroot",
        "-isystem", "-mcode-object-version=*", "-mconstructor-aliases", "-mframe-pointer=*",
        "-mrelocation-model", "-munsafe-fp-atomics", "-no-integrated-as", "-nogpulib",
        "-objc-isystem", "-objcxx-isystem", "-pedantic", "-pic-is-pie", "-pic-level", "-pthread",
        "-relaxed-aliasing", "-resource-dir", "-source-date-epoch", "-stack-protector",
        "-stack-protector-buffer-size", "-std=*", "-target-abi", "-target-cpu", "-target-feature",
        "-target-sdk-version=*", "-triple", "-tune-cpu", "-vectorize-loops", "-vectorize-slp", "-w",
    ],
];

/// Likewise, after `-mllvm`. Clang passes these, or hipcc does.
#[rustfmt::skip]
pub const ORDINARY_FOR_LLVM: [&str; 5] = [
    "--amdhsa-code-object-version=*", "-amdgpu-early-inline-all*", "-amdgpu-function-calls*",
    "-amdgpu-internalize-symbols", "-enable-memcpyopt-without-libcalls",
];

/// Besides the ordinary options, these allow a preamble, and a back end that starts from IR.
#[rustfmt::skip]
pub const SEPARABLE: &[&str] = &[
    "--offload-new-driver", "-debug-info-kind=*",
    "-disable-llvm-passes", "-dwarf-version=*", "-emit-llvm-uselists", "-fbracket-depth*",
    "-fcommon", "-fconstexpr-*", "-fcuda-short-ptr", "-fdiagnostics-absolute-paths",
    "-fdiagnostics-show-*", "-fextend-variable-liveness*", "-ffile-reproducible",
    "-fno-elide-type", "-ftrivial-auto-var-init*",
    "-fgpu-default-stream=*", "-fgpu-rdc", "-fhip-kernel-arg-name", "-finline-*", "-flto*",
    "-fmacro-backtrace-limit=*", "-fno-builtin*", "-fno-caret-diagnostics",
    "-fno-delete-null-pointer-checks", "-fno-diagnostics-*",
    "-fno-hip-fp32-correctly-rounded-divide-sqrt", "-fno-inline*", "-fno-offload-uniform-block",
    "-fno-plt", "-fno-signed-char", "-fno-sized-deallocation", "-fno-unroll-loops",
    "-fopenmp-assume-*", "-fopenmp-cuda-mode", "-fopenmp-offload-mandatory", "-fopenmp-simd",
    "-fopenmp-target-debug*", "-fopenmp-version=*", "-fsized-deallocation",
    "-ftemplate-backtrace-limit=*", "-fwrapv*", "-ggnu-pubnames", "-gkey-instructions",
    "-gno-column-info", "-gpubnames", "-mcmodel=*", "-mllvm", "-mprefer-vector-width=*",
    "-nostdinc++", "-pedantic-errors",
];

/// Besides those, these read and write no file of their own, or read it as they would a header.
#[rustfmt::skip]
pub const PORTABLE: &[&str] = &[
    "--compress-debug-sections*", "-R*", "-debug-info-macro", "-fdepfile-entry=*",
    "-fembed-offload-object=*", "-fno-*", "-fsanitize*", "-fshort-*", "-fstrict-*", "-g*", "-imacros",
    "-m*", "-fbfloat16-excess-precision=*", "-fdelayed-template-parsing", "-ffloat16-excess-precision=*",
    "-ffp-exception-behavior=*", "-ffreestanding", "-fgpu-defer-diag", "-fms-extensions",
    "-ftls-model=*", "-nobuiltininc", "-nostdsysteminc", "-faligned-allocation", "-fchar8_t",
    "-fdeclspec", "-fmerge-all-constants", "-frounding-math",
];

/// With this, the messages would have another machine's paths.
pub const OF_THIS_MACHINE: [&str; 1] = ["-fdiagnostics-absolute-paths"];

/// Clang reads the files that these name through its virtual file system, as it does headers.
#[rustfmt::skip]
pub const READ_AS_HEADERS: [&str; 6] = [
    "-fdepfile-entry=", "-fsanitize-ignorelist=", "-fsanitize-system-ignorelist=", "-imacros",
    "-include", "-mlink-builtin-bitcode",
];

/// It puts the files that these name into the output, and their paths nowhere.
pub const EMBEDDING: [&str; 2] = ["-fcuda-include-gpubinary", "-fembed-offload-object="];
