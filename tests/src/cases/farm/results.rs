//! A job gives on a farm what it gives here, or it stays here.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::symlink;

use xtask::farm::Farm;
use xtask::sdk::{GGML, LLVM_19};

use super::{
    EXECUTOR, assert_all_sent, assert_only_warns, casd, device, eagerly, jobs, local, only,
    was_sent,
};
use crate::cases::cache::compare::Build;
use crate::cases::cache::incremental::pieces::write_heavy;
use crate::cases::{BARE, OMP_CPU_LINK};
use crate::harness::{Cmd, Scratch, assert_has, cases};

cases! {
    objects_messages_and_depfiles: [LLVM_19, BUILDBOX] [LLVM_21, BUILDBOX] + [LLVM_22, BUILDBOX] [LLVM_23, BUILDBOX];
    ggml: [LLVM_21, GGML, BUILDBOX];
    cuda_and_its_assembler: [LLVM_19, CUDA, BUILDBOX];
    device_links: [LLVM_21, HIP, BUILDBOX] + [LLVM_19, HIP, BUILDBOX];
    batches_of_kernels: [LLVM_19, BUILDBOX];
    files_with_several_names: [LLVM_19, BUILDBOX] [LLVM_23, BUILDBOX];
    a_new_compiler_does_not_get_the_old_ones_results: [LLVM_19, BUILDBOX];
    many_equal_headers: [LLVM_19, BUILDBOX] [LLVM_23, BUILDBOX];
    a_dependency_pragma_that_macros_put_together: [LLVM_19, BUILDBOX];
    the_scan_takes_the_branches_that_the_compilation_does: [LLVM_19, BUILDBOX];
    a_branch_that_only_the_compilation_takes_finds_its_headers: [LLVM_19, BUILDBOX] [LLVM_23, BUILDBOX];
    a_depfile_lacks_what_only_the_scan_has_read: [LLVM_19, BUILDBOX];
    a_sanitizers_list_may_have_a_relative_path: [LLVM_19, BUILDBOX];
    what_stays_here_says_why: [LLVM_19, BUILDBOX];
    an_error_reads_as_it_does_here: [LLVM_19, BUILDBOX];
    a_compiler_that_the_workers_have: [LLVM_19, LLVM_22, BUILDBOX];
}

#[track_caller]
fn compared<'a>(t: &'a Scratch, farm: &Farm, command: impl Fn() -> Cmd<'a>) -> Build {
    let plain = local(t, command());
    let sent = Build::explained(t, 0, only(command(), &farm.url()));
    sent.assert_same(&plain);
    sent
}

fn objects_messages_and_depfiles(t: &Scratch) {
    let farm = casd(t);
    t.write(
        "src/a b/é \"q\".h",
        "#pragma once\ninline const char *name() { int idle; return __FILE__; }\n",
    );
    t.write("src/only tested.h", "");
    t.write(
        "src/unit.hip",
        "#include <bare_hip.h>\n#include <a b/é \"q\".h>\n#include <stddef.h>
        #if __has_include(\"only tested.h\") && !__has_include(\"absent.h\")
        __global__ void k(const char **p) { *p = __FILE__; }\n#endif\nauto host = name;\n",
    );
    t.run("mkdir build").ok();
    for flags in ["-g -MD -MP", "-O2 -MMD --no-offload-cache", "-O2 -fgpu-rdc -Rpass=.*"] {
        let line = format!("{BARE} --offload-arch=gfx90a -Wall -I.. -I../src -c ../src/unit.hip");
        let command = || t.cc(&line).args(flags).args("-o ../out/unit.o").inside("build");
        let build = compared(t, &farm, command);
        assert_all_sent(&build);
        assert_has(&build.messages, &["../src/a b/é \"q\".h:2:33: warning: unused variable"]);
    }
}

fn ggml(t: &Scratch) {
    let ggml = t.sdk_dir.prefix(&GGML).join("ggml");
    symlink(ggml, t.path("ggml")).unwrap();
    let flags = "-x hip --offload-arch=gfx1100 -O3 -g -MD -DGGML_USE_HIP -Iggml/src -Iggml/include";
    let command = || t.cxx(format!("{flags} -c ggml/src/ggml-cuda/scale.cu -o out/scale.o"));
    let (farm, plain) = (casd(t), local(t, command()));
    let build = Build::explained(t, 0, command().env(EXECUTOR, farm.url()));
    build.assert_same(&plain);
    let places = jobs(&build).map(|job| (&*job.tool, was_sent(job)));
    assert_eq!(Vec::from_iter(places), [("clang", true), ("lld", false), ("clang", true)]);
    assert_has(build.code_object("gfx1100"), &["costs less than a round trip"]);
}

fn cuda_and_its_assembler(t: &Scratch) {
    t.write("unit.cu", "extern \"C\" __attribute__((global)) void k(int *p) { *p = 1; }\n");
    let farm = casd(t);
    for (flags, place) in [("-O2", "on the farm"), ("-O2 -g", "here, as it names its sources")] {
        let line =
            "-nogpuinc --offload-arch=sm_80 --offload-device-only -c unit.cu -o out/unit.cubin";
        let build = compared(t, &farm, || t.cc(line).args(flags));
        assert_has(build.compile("sm_80"), &["ran on the farm"]);
        assert_has(&jobs(&build).find(|job| job.tool == "ptxas").unwrap().verdict, &[place]);
    }
}

fn device_links(t: &Scratch) {
    let farm = casd(t);
    let links_there = |build: &Build| {
        let mut links = jobs(build).filter(|job| job.label.contains("gfx90a"));
        assert!(links.any(|job| job.tool.ends_with("lld") && was_sent(job)), "{:#?}", build.jobs);
    };
    t.cc(format!("{BARE} --offload-arch=gfx90a -O2 -fPIC -fgpu-rdc -c kernel.hip")).ok();
    let link = "-nogpulib --hip-link -no-hip-rt -fgpu-rdc --offload-arch=gfx90a -shared kernel.o -o out/hip.so";
    links_there(&compared(t, &farm, || t.cc(link).arg("-fuse-ld=lld")));

    t.write("unit.c", "void f(int i) {\n#pragma omp target map(i)\ni++;\n}\n");
    let openmp =
        "-fopenmp --offload-arch=gfx90a -O1 -fPIC -shared -fuse-ld=lld unit.c -o out/openmp.so";
    let build = compared(t, &farm, || t.cc(openmp));
    links_there(&build);
    assert_has(build.compile("gfx90a"), &["ran here, as clang names its kernels after the inodes"]);
    if !t.is_in_sid() {
        compared(t, &farm, || t.cc(format!("{OMP_CPU_LINK} -O1 dot.c -o out/dot")));
        assert_has(&t.run("./out/dot").ok().stdout, &["on the device: PASS"]);
    }
}

fn batches_of_kernels(t: &Scratch) {
    write_heavy(t, "");
    let command = || {
        t.cc(format!(
            "{BARE} --offload-arch=gfx90a -O2 -c unit.hip -o out/unit.o --offload-incremental"
        ))
    };
    let plain = Build::run(t, 0, command().env("OFFLOAD_CACHE_DIR", t.path("other")));
    let build = Build::explained(t, 0, only(command(), &casd(t).url()));
    build.assert_same(&plain);
    for part in ["front end", "kernels (batch 1", "back end"] {
        assert_has(build.verdict(part, ""), &["ran on the farm"]);
    }
    assert_has(build.compile("gfx90a"), &["compiled 8 of 8 kernels"]);
}

fn files_with_several_names(t: &Scratch) {
    let farm = casd(t);
    t.write("deep/er/once.h", "#pragma once\n1 +\n");
    t.write("deep/beside.h", "20 +\n");
    t.write("copy/once.h", &t.text("deep/er/once.h"));
    t.write("deep/er/next.h", "300 +\n#include_next <next.h>\n");
    t.write("copy/next.h", "4000 +\n");
    symlink("deep/er", t.path("link")).unwrap();
    symlink(t.path("deep/er/once.h"), t.path("soft.h")).unwrap();
    fs::hard_link(t.path("deep/er/once.h"), t.path("hard.h")).unwrap();
    let names =
        ["deep/er/once.h", "link/once.h", "soft.h", "hard.h", "copy/once.h", "link/../beside.h"];
    let includes = String::from_iter(names.map(|name| format!("#include \"{name}\"\n")));
    t.write(
        "kernel.hip",
        &format!("__attribute__((device)) int sum =\n{includes}#include <next.h>\n0;\n"),
    );
    let command = |tag| device(t, tag).args("-g -MD -isystem link -isystem deep/er -isystem copy");
    let build = compared(t, &farm, || command("first"));
    assert_all_sent(&build);
    assert_has(&t.text("out/unit.s"), &[".long\t4322"]);

    // Without the link, `link/../beside.h` would be this one.
    t.write("beside.h", "");
    t.write("kernel.hip", &format!("#include \"beside.h\"\n{}", t.text("kernel.hip")));
    let build = compared(t, &farm, || command("second"));
    assert_has(build.compile("gfx90a"), &["ran here, as 'link/../beside.h' would lead elsewhere"]);
}

/// As Thrust's are. Each includes the header beside it, and warns under its own name.
fn many_equal_headers(t: &Scratch) {
    let mut source = String::from("#include <bare_hip.h>\n");
    for name in ["a", "b", "c", "d"] {
        t.write(
            &format!("{name}/same.h"),
            "#pragma once\n#warning\n#include \"own.h\"\nint NAME;\n",
        );
        t.write(&format!("{name}/own.h"), &format!("#undef NAME\n#define NAME {name}\n"));
        source += &format!("#include \"{name}/same.h\"\n").repeat(2);
    }
    t.write("unit.hip", &source);
    let (farm, line) = (casd(t), "--offload-arch=gfx90a -I. -c unit.hip -o out/unit.o");
    // The scan must not fail for a warning that is silenced.
    for flags in ["-g -gembed-source -MD", "-w -Werror -pedantic-errors -fbracket-depth=999"] {
        assert_all_sent(&compared(t, &farm, || t.cc(BARE).args(line).args(flags)));
    }
}

fn a_dependency_pragma_that_macros_put_together(t: &Scratch) {
    let farm = casd(t);
    t.write("newer", "");
    for source in [
        "#define S(x) _Pragma(#x)\n#define P(a) S(GCC depen##a \"newer\")\nP(dency)",
        // We cannot set the times of the farm's files, so another warning stands in for the worker's.
        "[[deprecated(\"current file is older than dependency\")]] const int a = 0; int b = a;",
    ] {
        t.write("kernel.hip", source);
        t.run("touch --date=@1 kernel.hip").ok();
        let build = compared(t, &farm, || device(t, "same"));
        assert_has(build.compile("gfx90a"), &["ran here, as it has '#pragma GCC dependency'"]);
    }
}

fn the_scan_takes_the_branches_that_the_compilation_does(t: &Scratch) {
    let farm = casd(t);
    t.write("only tested.h", "");
    for (condition, flags) in [
        ("!__has_extension(c_generic_selections)", "-pedantic-errors"),
        ("!__has_extension(c_generic_selections)", "-w -pedantic-errors"),
        ("__has_warning(\"-Wall\")", "-w -Werror"),
        ("defined __OPTIMIZE__", "-O2"),
    ] {
        let tested = "#if __has_include(\"only tested.h\")\n__attribute__((device)) int v;\n#endif";
        t.write("kernel.hip", &format!("#if {condition}\n{tested}\n#endif\n"));
        assert_all_sent(&compared(t, &farm, || device(t, "same").args(flags)));
    }
    t.write(
        "kernel.hip",
        "#if __has_include(\"/etc/localtime\")\n__attribute__((device)) int v;\n#endif",
    );
    for variable in ["TZ", "SOURCE_DATE_EPOCH"] {
        compared(t, &farm, || device(t, "same").env(variable, "1"));
    }
}

/// The scan does not expand the pragma, and so has counted less.
fn a_branch_that_only_the_compilation_takes_finds_its_headers(t: &Scratch) {
    for (header, value) in [("only.h", 1), ("unseen/only.h", 2), ("a/own.h", 3), ("b/own.h", 4)] {
        t.write(header, &format!("#undef V\n#define V {value}\n"));
    }
    t.write("system/system.h", "");
    let (unsent, elsewhere) = ("Too many levels of symbolic links", "other headers than its scan");
    let start = "#include <system.h>\n#include \"b/own.h\"\nvoid f() {\n#pragma unroll __COUNTER__ + 1\nfor (;;);\n}";
    let probe = |name| format!("#if __has_include({name})\n#undef V\n#define V 5\n#endif");
    for (branch, cause) in [
        (probe("\"only.h\""), unsent),
        (probe("NAME"), unsent),
        (probe("QUOTED(JOINED(on, ly).h)"), unsent),
        (probe("\"/etc/passwd\""), unsent),
        ("#include <own.h>".into(), unsent),
        (probe("\"b/../b/own.h\""), elsewhere),
        (probe("<nowhere/../system.h>"), elsewhere),
        (probe("\"nowhere/../b/own.h\""), elsewhere),
        ("auto date = JOINED(__DA, TE__);".into(), "date or time macro"),
    ] {
        let macros = "#define TEXT(x) #x\n#define QUOTED(x) TEXT(x)\n#define JOINED(a, b) a##b";
        let end = "__attribute__((device)) int v = V;";
        let branch = format!("#if __COUNTER__ == 1\n{branch}\n#endif");
        t.write("kernel.hip", &format!("{start}\n{macros}\n{branch}\n{end}"));
        let command =
            || device(t, "same").args("-MMD -isystem system -Ia -Ib -DNAME=\"unseen/only.h\"");
        let (farm, plain) = (casd(t), local(t, command()));
        let build =
            Build::explained(t, 0, eagerly(command(), &farm.url()).arg("--no-offload-cache"));
        assert!(build.files == plain.files, "{branch}");
        assert_has(&format!("{}{:?}", build.messages, build.jobs), &[cause]);
    }
}

fn a_depfile_lacks_what_only_the_scan_has_read(t: &Scratch) {
    t.write("idle.h", "");
    let start = "void f() {\n#pragma unroll __COUNTER__ + 1\nfor (;;);\n}";
    t.write("kernel.hip", &format!("{start}\n#if __COUNTER__ == 0\n#include \"idle.h\"\n#endif"));
    let build = compared(t, &casd(t), || device(t, "same").arg("-MMD"));
    assert_has(&format!("{:?}", build.jobs), &["other headers than its scan"]);
}

fn a_sanitizers_list_may_have_a_relative_path(t: &Scratch) {
    t.write("ignored.txt", "fun:*ignored*\n");
    t.write(
        "kernel.hip",
        "int ignored(int x) { return x + 1; }\nint checked(int x) { return x * 2; }",
    );
    let flags =
        "--offload-arch=gfx90a -cuid=a -fsanitize=undefined -fsanitize-ignorelist=ignored.txt";
    let command = || t.cc(BARE).args(flags).args("-MD -c kernel.hip -o out/unit.o");
    assert_all_sent(&compared(t, &casd(t), command));
}

fn what_stays_here_says_why(t: &Scratch) {
    let farm = casd(t);
    t.write("bytes", "text");
    for name in ["a.h", "b.h", "c.h"] {
        t.write(name, "#pragma once\n");
    }
    fs::write(t.path("").join(OsStr::from_bytes(b"caf\xe9.h")), "").unwrap();
    for (source, flags, reason) in [
        (&b"#define D(a) a##DATE__\nint n = sizeof D(__);"[..], "", "it uses the date or the time"),
        (
            b"#pragma GCC diagnostic ignored \"-Wdate-time\"\nint n = sizeof __DATE__;",
            "",
            "it uses the date",
        ),
        (
            b"#pragma GCC diagnostic ignored \"-Wdate-time\"\n#define D(a) a##DATE__\nint n = sizeof D(__);",
            "",
            "it uses the date",
        ),
        (b"#pragma GCC dependency \"bytes\"", "", "has '#pragma GCC dependency'"),
        (b"asm(\".incbin \\\"bytes\\\"\");", "", "has assembly that reads a file"),
        (
            b"#include \"a.h\"\n#include \"b.h\"\n#include \"c.h\"\n#include \"./c.h\"",
            "",
            "equals two other headers, and has several names",
        ),
        (b"#if __has_include(\"/dev/urandom\")\n#endif", "", "'/dev' is another file"),
        (b"#if __has_include(\"/sys/kernel/mm/absent\")\n#endif", "", "'/sys/kernel/mm' is another"),
        (b"", "-include /dev/null", "'/dev' is another file"),
        (b"#if __has_include(\"/sys/kernel\")\n#endif", "", "'/sys' is another file"),
        (b"#include \"caf\xe9.h\"", "-w", "is not UTF-8"),
        (b"", "-fdiagnostics-absolute-paths", "'-fdiagnostics-absolute-paths' may act differently"),
        (b"", "-fstack-usage", "'-stack-usage-file' may act differently"),
        (b"", "-E", "'-E' may act differently"),
    ] {
        t.write("kernel.hip", source);
        let build = compared(t, &farm, || device(t, "same").args(flags).arg("-Qunused-arguments"));
        let job = jobs(&build).next().unwrap();
        assert_has(&job.verdict, &["ran here, as ", reason]);
    }
    t.write("kernel.hip", "");
    let build = compared(t, &farm, || device(t, "same").env("LLD_VERSION", "mine"));
    assert_has(build.compile("gfx90a"), &["ran here, as LLD_VERSION is set"]);
    // Clang's own options have such words as their values.
    t.write("all", "");
    assert_all_sent(&compared(t, &farm, || device(t, "same")));
}

fn an_error_reads_as_it_does_here(t: &Scratch) {
    let farm = casd(t);
    for source in ["int broken = ;", "#include <absent.h>"] {
        t.write("kernel.hip", source);
        let plain = Build::run(t, 1, device(t, "a"));
        Build::run(t, 1, only(device(t, "a"), &farm.url())).assert_same(&plain);
        Build::run(t, 1, eagerly(device(t, "a"), &farm.url())).assert_same(&plain);
    }
}

fn a_compiler_that_the_workers_have(t: &Scratch) {
    let farm = Farm::casd(&t.sdk_dir, 2, &[t.sdk_dir.root()]).unwrap();
    let [same, other] =
        [&LLVM_19, &xtask::sdk::LLVM_22].map(|it| t.sdk_dir.bin_dir(it).display().to_string());
    let command = |path: &str| {
        let command = t.cc(format!("{BARE} --offload-arch=gfx90a -c kernel.hip -o out/unit.o"));
        command.env("OFFLOAD_REMOTE_TOOL_PATH", path)
    };
    let build =
        Build::explained(t, 0, eagerly(command(&other), &farm.url()).arg("--no-offload-cache"));
    assert_only_warns(&build, &local(t, command("")), "has no 'clang' of the same version");

    assert_all_sent(&compared(t, &farm, || command(&format!("/absent:{other}:{same}"))));
    let stored = walkdir::WalkDir::new(farm.path("casd")).into_iter().flatten();
    let size: u64 = stored.map(|it| it.metadata().unwrap().len()).sum();
    assert!(size < 10 << 20, "the farm has been sent {size} bytes");
}

fn a_new_compiler_does_not_get_the_old_ones_results(t: &Scratch) {
    let (farm, bin) = (Farm::casd(&t.sdk_dir, 2, &[t.sdk_dir.root()]).unwrap(), t.compiler_dir());
    t.run("mkdir -p new/bin").ok();
    std::os::unix::fs::symlink(bin.with_file_name("lib"), t.path("new/lib")).unwrap();
    fs::copy(bin.join("clang"), t.path("new/bin/clang")).unwrap();
    let verdict = || {
        let command =
            device(t, "a").arg(xtask::sdk::joined("--offload-clang=", &t.path("new/bin/clang")));
        let command = command.env("OFFLOAD_REMOTE_TOOL_PATH", &bin).arg("--no-offload-cache");
        Build::explained(t, 0, super::only(command, &farm.url())).compile("gfx90a").to_owned()
    };
    assert_has(&verdict(), &["ran on the farm"]);
    assert_has(&verdict(), &["the farm had its result"]);
    t.write("new/bin/clang", &[t.read("new/bin/clang"), vec![0]].concat());
    assert_has(&verdict(), &["ran on the farm"]);
}
