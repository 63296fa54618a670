//! Depfiles, and the other texts that we read: sources, IR, linkers' commands and scripts, and
//! clang's `-###` and messages.

use std::collections::HashSet;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use formats::depfile::{merge, prerequisites, unquoted};

use crate::diagnostics::Messages;

/// Texts go to the readers of other kinds too. The private ones have their checks beside them.
pub fn check(input: &[u8]) {
    check_merging(input);
    check_quoting(input);
    check_messages(input);
    link::fuzzing::check_command(input);
    link::fuzzing::check_script(input);
    link::fuzzing::check_trial_output(input);
    exec::check_reports(&String::from_utf8_lossy(input));
    reuse::fuzzing::check_source(input);
    // Hashing each line would slow the search of all other texts.
    if input.starts_with(b";") {
        reuse::fuzzing::check_ir(input);
    }
    toolchain::fuzzing::check_answer(input);
}

/// Merging loses no prerequisite, invents none and repeats none.
fn check_merging(text: &[u8]) {
    let merged = merge([text, text].into_iter(), Some("out".as_ref()), None);
    let mut seen = HashSet::new();
    let mut expected = prerequisites(text);
    expected.retain(|word| seen.insert(*word));
    assert_eq!(prerequisites(&merged), expected);
    assert_eq!(merge([&merged[..]].into_iter(), None, None), merged);
}

/// A target's name comes back as it was. Make has no way to quote a line's end.
fn check_quoting(text: &[u8]) {
    let name = text.split(|&byte| byte == b'\n').next().unwrap_or_default();
    let rule = merge([].into_iter(), Some(Path::new(OsStr::from_bytes(name))), None);
    let as_prerequisite = [b"out: ", &rule[..]].concat();
    let words = prerequisites(&as_prerequisite).into_iter().map(unquoted);
    assert_eq!(Vec::from_iter(words), [[name, b":"].concat()]);
}

/// What two compilations both print appears as if one had printed it, and no error gets lost.
fn check_messages(text: &[u8]) {
    let merged = |names: &[&str]| {
        let mut messages = Messages::default();
        names.iter().for_each(|name| messages.add(name, text));
        messages.merged(true)
    };
    let once = merged(&["the host"]);
    assert_eq!(merged(&["the host", "gfx90a"]), once);
    let errors = |text: &[u8]| {
        let lines = text.split(|&byte| byte == b'\n');
        lines.filter(|line| line.starts_with(b"a.c:") && line.ends_with(b"error: no")).count()
    };
    assert!(errors(&once) >= errors(text));
}

/// A text of each kind.
pub fn seeds() -> Vec<Vec<u8>> {
    let texts = [
        "a.o b\\ c.o: a.c both.h \\\n  my\\ host.h d$$\\#.h both.h\n\nboth.h:\n\nmy\\ host.h:\n",
        "/* GNU ld script */ OUTPUT_FORMAT(elf64-x86-64) SEARCH_DIR(\"a b\");\r\n\
         GROUP ( one.a, AS_NEEDED ( -ltwo ) \"th ree.o\" ) INCLUDE more.ld STARTUP(crt0.o)",
        "\u{feff}/* © */\n#include <a> // why\r\n # include\"b\"\n#inc\\\nlude_next <c>\n%:embed N\n\
         #define HAS(x) __has_include(x)\n#if __has_include_next(<d>) /* one\n two */ && __has_embed(\"e\")\n\
         #line 1 \"f\"\n#pragma pop_macro(\"A\")\n__TIME__ __FILE__ asm(\".incbin\");\n",
        "; ModuleID = 'a'\n@\"a b\" = private global ptr @f\n@g = global i32 0\n\n\
         define amdgpu_kernel void @k() #0 {\n  call void @f()\n  call void asm \"\", \"\"(), !srcloc !1\n}\n\
         define void @f() #1 {\n  load i32, ptr @g\n}\ndeclare void @llvm.trap()\n\
         uselistorder ptr @llvm.trap, { 1, 0 }\n!1 = !{i64 7}\n",
        "; A host.\n%T = type { i8 }\n@v = internal global i32 undef\n@0 = private constant [2 x i8] c\"v\\00\"\n\
         @llvm.global_ctors = appending global [2 x { ptr }] [{ ptr } { i32 1, ptr @f }, { ptr } { i32 1, ptr @__cxx_global_var_init }]\n\
         module asm \"a\"\ndefine void @f() {\n  %1 = fmul float 1, 2\n}\n\
         define internal void @__cxx_global_var_init() {\n  call void @_ZNK1nUliE_clEi(ptr @v) #0\n}\n\
         define void @__hip_register_globals() {\n  call void @\"_Z1kI3$_0EvT_\"(ptr @v, ptr @0)\n}\n\
         attributes #0 = { memory(none) }\ndeclare void @_ZNK1nUliE_clEi()\n",
        "#ifndef G\n#define G\n#define S '\"' \"\\n\" /* a */\n#if A\n#include <a>\n#else\n#error no\n#endif\n#undef S\n#endif\n",
        "#pragma offload step\n# 1 \"a\\303.h\" 1 3\n#define N 1\n#pragma pack(push)\nR\"x(\n)x\" 1'0\n#pragma omp end\n\
         #pragma offload again\n#undef N\ntypedef int t;\n#pragma offload end\n\"N\" 2\n",
        "0::/a.slice\n4:cpu,memory:/b\nactive_file 4096\nMemAvailable:  8 kB\nmark:\x01\0\0\0mark:",
        "clang version 22\nclang: \x1b[0;1;35mwarning: \x1b[0munused [-Wunused-command-line-argument]\n\
         \x20(in-process)\n \"/bin/clang\" \"-cc1\" \"-main-file-name\" \"a.hip\" \"-fcuda-is-device\" \"-DA=\\\"\\$\"\n\
         \x20\"clang-offload-bundler\" \"-output=a\"\nerror: no input files\n",
        "In file included from a.c:1:\nb.h:2:3: warning: slow\n    2 | x\n      | ^\nb.h:1:1: note: here\n\
         \x1b[0ma.c:4:1: remark: Name: k\na.c:4:1: remark:     SGPRs: 9\na.c:5:1: error: no\n\
         1 warning and 1 error generated when compiling for gfx90a.\n",
        "-o out a.o -L=/lib --sysroot=/r -Bstatic -l w --push-state --whole-archive -l:x.a --pop-state \
         --start-lib b.o --end-lib -b binary c.bin --format=elf -T s.ld --library=z",
        " \"clang-linker-wrapper\" \"--device-compiler=x86_64-pc-linux-gnu=-flto\" \"--device-linker=-mllvm\" \
         \"--opt-level=O2\" \"-mllvm\" \"-x\" \"--linker-path=/bin/ld\" \"-o\" \"a.out\"\n",
    ];
    texts.map(Vec::from).into()
}
