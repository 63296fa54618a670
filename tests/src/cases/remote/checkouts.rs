//! Another checkout hits where its path does not matter, and always gets what it would build.

use super::{Machine, assert_all_shared, built, start, uncached, verdicts};
use crate::cases::BARE;
use crate::cases::cache::compare::{Build, assert_miss};
use crate::harness::{Cmd, Scratch, cases};
use xtask::sdk::joined;
use xtask::servers::Kind;

cases! {
    a_prefix_map_with_relative_paths: [LLVM_19, SERVERS];
    a_prefix_map_with_absolute_paths: [LLVM_19, SERVERS] [LLVM_22, SERVERS];
    a_prefix_map_with_debug_information: [LLVM_19, SERVERS] [LLVM_22, SERVERS];
    a_system_header_that_is_only_tested_for: [LLVM_19, SERVERS];
    a_base_directory: [LLVM_19, SERVERS] [LLVM_22, SERVERS];
    messages_name_this_checkout: [LLVM_19, SERVERS];
    a_toolchain_installed_elsewhere: [LLVM_19, SERVERS];
    another_header_misses: [LLVM_19, SERVERS];
    an_unmapped_file_name_misses: [LLVM_19, SERVERS];
    unmapped_debug_information_misses: [LLVM_19, SERVERS];
    relocatable_code_keeps_its_own_id: [LLVM_19, SERVERS] [LLVM_22, SERVERS];
    openmp_keeps_its_own_inode: [LLVM_19, SERVERS] [LLVM_22, SERVERS];
}

/// Their names differ in length, which `sizeof` can tell.
const CHECKOUTS: [&str; 2] = ["first", "the-second"];

// In a command, `ROOT` stands for the checkout's absolute path.
const RELATIVE: &str = "-Iinclude src/unit.hip";
const ABSOLUTE: &str = "-IROOT/include ROOT/src/unit.hip";
const MAP: &str = "-ffile-prefix-map=ROOT=.";

const DEVICE: &str = "gfx90a";
const HOST: &str = "the host";

/// Writes both checkouts, with a header whose function returns `value`.
fn write(t: &Scratch, value: &str) {
    let header = format!("__attribute__((device)) inline long value() {{ return {value}; }}\n");
    let source = "#include <stddef.h>\n#include \"bare_hip.h\"\n#include <value.h>\n\
        static __device__ long last;\n\
        __global__ void store(long *place) { *place = last = value(); }\n\
        long *address() { return &last; }\n";
    for checkout in CHECKOUTS {
        t.write(&format!("{checkout}/include/value.h"), &header);
        t.write(&format!("{checkout}/src/bare_hip.h"), &t.read("bare_hip.h"));
        t.write(&format!("{checkout}/src/unit.hip"), source);
    }
}

fn compile<'a>(t: &'a Scratch, checkout: &str, args: &str) -> Cmd<'a> {
    let args = args.replace("ROOT", t.path(checkout).to_str().unwrap());
    let flags = format!("{BARE} --offload-arch={DEVICE} -O1 -MD -MP -c -o ../out/unit.o");
    t.cc(flags).args(args).inside(checkout)
}

/// Builds in each checkout on a machine of its own. The second must give what it gives uncached.
#[track_caller]
fn second_of<'a>(t: &'a Scratch, command: impl Fn(&str) -> Cmd<'a>) -> Build {
    let server = start(t, Kind::Redis);
    let [_, second] = CHECKOUTS.map(|it| built(t, Machine::new(t, server.url()).runs(command(it))));
    second.assert_same(&uncached(t, command(CHECKOUTS[1])));
    assert_eq!(Vec::from_iter(second.files.keys()), ["out/unit.d", "out/unit.o"]);
    second
}

#[track_caller]
fn mapped(t: &Scratch, args: &str) -> Build {
    second_of(t, |checkout| compile(t, checkout, &format!("{MAP} {args}")))
}

#[track_caller]
fn based(t: &Scratch, args: &str) -> Build {
    second_of(t, |checkout| compile(t, checkout, args).env("OFFLOAD_CACHE_BASE", t.path(checkout)))
}

fn a_prefix_map_with_relative_paths(t: &Scratch) {
    write(t, "(long)__FILE__");
    assert_all_shared(&mapped(t, RELATIVE));
}

fn a_prefix_map_with_absolute_paths(t: &Scratch) {
    write(t, "(long)__FILE__ + sizeof(__FILE__)");
    assert_all_shared(&mapped(t, ABSOLUTE));
}

fn a_prefix_map_with_debug_information(t: &Scratch) {
    write(t, "1");
    for paths in [RELATIVE, ABSOLUTE] {
        assert_all_shared(&mapped(t, &format!("-g {paths}")));
    }
}

fn a_system_header_that_is_only_tested_for(t: &Scratch) {
    write(t, "\n#if __has_include(<extra.h>)\n1\n#endif\n");
    for checkout in CHECKOUTS {
        t.write(&format!("{checkout}/system/extra.h"), "");
    }
    assert_all_shared(&mapped(t, &format!("-MMD -isystem system {RELATIVE}")));
}

fn a_base_directory(t: &Scratch) {
    write(t, "1");
    for paths in [RELATIVE, ABSOLUTE] {
        assert_all_shared(&based(t, paths));
    }
}

fn messages_name_this_checkout(t: &Scratch) {
    write(t, "1 << 40");
    assert_all_shared(&mapped(t, RELATIVE));
    for build in [mapped(t, ABSOLUTE), based(t, ABSOLUTE)] {
        assert!(build.messages.contains("the-second/include/value.h:1:"));
    }
}

fn a_toolchain_installed_elsewhere(t: &Scratch) {
    write(t, "sizeof(size_t)");
    // Links would lead back to the SDK, or change its files' times under the other cases.
    let files = "bin/clang bin/lld bin/ld.lld lib/clang/19/include";
    std::fs::create_dir(t.path("llvm")).unwrap();
    let sdk = t.compiler_dir().with_file_name("");
    let copy = t.run(format!("cp -r --parents {files}")).arg(t.path("llvm"));
    copy.inside(sdk.to_str().unwrap()).ok();

    for flags in ["", "-g -ffile-prefix-map=LLVM=/llvm"] {
        let build = second_of(t, |checkout| {
            let llvm = if checkout == CHECKOUTS[0] { sdk.clone() } else { t.path("llvm") };
            let flags = flags.replace("LLVM", llvm.to_str().unwrap().trim_end_matches('/'));
            let command = compile(t, checkout, &format!("{MAP} {ABSOLUTE} {flags}"));
            command.arg(joined("--offload-clang=", &llvm.join("bin/clang")))
        });
        assert_all_shared(&build);
        assert!(t.text("out/unit.d").contains("work/llvm/lib/clang/19/include/stddef.h"));
    }
}

fn another_header_misses(t: &Scratch) {
    write(t, "1");
    let header = "the-second/include/value.h";
    t.write(header, &t.text(header).replace('1', "2"));
    assert_miss(mapped(t, ABSOLUTE).compile(DEVICE));
}

fn an_unmapped_file_name_misses(t: &Scratch) {
    for value in ["(long)__FILE__", "sizeof(__FILE__)", "__builtin_strlen(__builtin_FILE())"] {
        write(t, value);
        assert_miss(based(t, ABSOLUTE).compile(DEVICE));
    }
}

fn unmapped_debug_information_misses(t: &Scratch) {
    write(t, "1");
    for flags in ["-g", "-g -gz"] {
        let build = based(t, &format!("{flags} {RELATIVE}"));
        assert_miss(build.compile(DEVICE));
        assert_miss(build.compile(HOST));
    }
}

/// The names of static variables hold a hash of the source's path, on both sides.
fn relocatable_code_keeps_its_own_id(t: &Scratch) {
    write(t, "1");
    mapped(t, &format!("-fgpu-rdc {ABSOLUTE}"));
}

/// A kernel's name holds the inode, on both sides.
fn openmp_keeps_its_own_inode(t: &Scratch) {
    for checkout in CHECKOUTS {
        t.write(&format!("{checkout}/answer.c"), &t.read("answer.c"));
    }
    verdicts(&mapped(t, "-fopenmp answer.c")).into_iter().for_each(assert_miss);
}
