//! Beside ccache and sccache, among a site's scripts, and under a name with a triple in it.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::PathBuf;

use xtask::sdk::{CACHES, LLVM_19, LLVM_22, SID};

use crate::cases::{BARE, BARE_TWO, OMP_CPU};
use crate::harness::{Cmd, Scratch, assert_has, binaries_dir, cases, images};

cases! {
    ccache_in_any_order_sees_a_devices_header: [LLVM_19, CACHES] [LLVM_21, CACHES];
    ccache_in_front_sees_another_clang: [LLVM_19, LLVM_22, CACHES];
    ccache_behind_us_gets_the_plain_commands: [LLVM_21, CACHES];
    sccache_in_front_sees_a_devices_header_and_another_clang: [LLVM_19, LLVM_22, CACHES];
    a_script_around_us_may_be_named_clang: [LLVM_19];
    a_script_around_clang_may_have_any_name: [LLVM_19];
    a_script_that_names_only_itself: [LLVM_19];
    a_triple_in_the_name_is_the_hosts: [LLVM_19];
    a_script_means_what_it_likes_by_its_name: [LLVM_19];
    a_script_may_change_the_kind_of_object: [LLVM_21];
    a_release_in_the_name_is_the_one_driven: [LLVM_23];
    the_archiver_is_binutils_where_llvm_has_none: [LLVM_19];
}

const READS_A_DEVICES_HEADER: &str = "#if defined DEVICE || defined __AMDGCN__\n#include \"device.h\"\n\
    #else\n#define NAME \"\"\n#endif\n\
    #pragma omp declare target\nchar name[16] = NAME;\n#pragma omp end declare target\n";

fn ours() -> PathBuf {
    binaries_dir().join("offload-cc")
}

fn ccache_dir(t: &Scratch) -> PathBuf {
    t.sdk_dir.bin_dir(if t.is_in_sid() { &SID } else { &CACHES })
}

/// Runs `line` with these directories first on PATH. A loop would end at the time limit.
fn with_path<'a>(t: &'a Scratch, directories: &[&str], line: &str) -> Cmd<'a> {
    let mut path = Vec::from_iter(directories.iter().map(|directory| t.path(directory)));
    path.extend([binaries_dir(), t.compiler_dir(), ccache_dir(t), "/usr/bin".into()]);
    let command = t.run("/usr/bin/timeout --kill-after=1 30").args(line);
    // Otherwise ccache leaves files as new as ours alone.
    let command = command.env("CCACHE_SLOPPINESS", "include_file_ctime,include_file_mtime");
    command.env("PATH", std::env::join_paths(path).unwrap())
}

fn ccache_in_any_order_sees_a_devices_header(t: &Scratch) {
    for (directory, program) in [("ours", ours()), ("ccache", ccache_dir(t).join("ccache"))] {
        fs::create_dir(t.path(directory)).unwrap();
        symlink(program, t.path(directory).join("clang")).unwrap();
    }
    t.write("unit.c", READS_A_DEVICES_HEADER);
    t.write_script("site/waiting", "offload-cc \"$@\"\nexit $?");
    let ways: [(&[&str], &str); 10] = [
        (&[], "ccache prefix_command=offload-cc clang"),
        (&[], "env CCACHE_DEPEND=1 CCACHE_PREFIX=offload-cc ccache clang -MD"),
        (&[], "ccache depend_mode=true offload-cc -MMD"),
        (&["site"], "ccache waiting"),
        (&[], "ccache offload-cc"),
        (&[], "ccache offload-cc clang"),
        (&[], "offload-cc ccache clang"),
        (&["ccache"], "offload-cc clang"),
        (&["ours", "ccache"], "clang"),
        (&["ccache", "ours"], "clang"),
    ];
    for (way, (directories, compiler)) in ways.into_iter().enumerate() {
        for version in 0..2 {
            let name = format!("version_{way}_{version}");
            t.write("device.h", &format!("#define NAME \"{name}\"\n"));
            with_path(t, directories, compiler)
                .args(OMP_CPU)
                .args("-Xopenmp-target -DDEVICE -c unit.c")
                .ok();
            assert_has(&t.text("unit.o"), &[&name]);
        }
    }
}

fn ccache_hits(t: &Scratch) -> usize {
    let counters = t.tool(&CACHES, "ccache --print-stats").ok().stdout;
    let hits = counters.lines().filter_map(|line| line.split_once("_cache_hit\t"));
    hits.map(|(_, count)| count.parse::<usize>().unwrap()).sum()
}

fn ccache_in_front_sees_another_clang(t: &Scratch) {
    t.write("depend.conf", "depend_mode = true\n");
    let ccaches = [
        "ccache",
        "ccache depend_mode=true",
        "env CCACHE_DEPEND=1 ccache",
        "env CCACHE_CONFIGPATH=depend.conf ccache",
        "env CCACHE_SLOPPINESS=time_macros,include_file_ctime,include_file_mtime ccache",
    ];
    let clangs = [(&LLVM_19, "version 19."), (&LLVM_19, "version 19."), (&LLVM_22, "version 22.")];
    for (way, ccache) in ccaches.into_iter().enumerate() {
        for source in ["answer.c".to_owned(), format!("{BARE} kernel.hip")] {
            for (sdk, version) in clangs {
                let line = format!("{ccache} offload-cc -DWAY={way} -MD -c {source} -o {way}.o");
                let compile = with_path(t, &[], &line);
                compile.env("OFFLOAD_CLANG", t.sdk_dir.bin_dir(sdk).join("clang")).ok();
                assert_has(&t.text(&format!("{way}.o")), &[version]);
            }
        }
    }
    assert_eq!(ccache_hits(t), 1, "only the plain source may hit, under the usual settings");
}

fn ccache_behind_us_gets_the_plain_commands(t: &Scratch) {
    for _ in 0..2 {
        t.ours("offload-cc ccache clang-21 -c squares.c").ok();
        t.ours("offload-cc ccache clang-21 -c kernel.hip").args(BARE_TWO).ok();
    }
    assert_eq!(ccache_hits(t), 1);
    assert_eq!(images::names(&images::hip(&t.read("kernel.o"))), ["gfx906", "gfx90a"]);
}

fn sccache_in_front_sees_a_devices_header_and_another_clang(t: &Scratch) {
    let sccache = |args: &str| {
        with_path(t, &[], "sccache").args(args).env("SCCACHE_SERVER_UDS", t.path("socket"))
    };
    t.write("unit.c", READS_A_DEVICES_HEADER);
    for name in ["first_version", "second_version"] {
        t.write("device.h", &format!("#define NAME \"{name}\"\n"));
        sccache("offload-cc -fopenmp -nogpulib --offload-arch=gfx90a -c unit.c -o unit.o").ok();
        assert_has(&t.text("unit.o"), &[name]);
    }
    for (sdk, version) in
        [(&LLVM_19, "version 19."), (&LLVM_19, "version 19."), (&LLVM_22, "version 22.")]
    {
        let compile = sccache("offload-cc -c answer.c -o answer.o");
        compile.env("OFFLOAD_CLANG", t.sdk_dir.bin_dir(sdk).join("clang")).ok();
        assert_has(&t.text("answer.o"), &[version]);
    }
    let own = "offload-cc -E answer.c";
    assert_eq!(sccache(own).ok().stdout, with_path(t, &[], own).ok().stdout);

    let statistics = sccache("--stop-server").ok().stdout;
    let statistics = Vec::from_iter(statistics.split_whitespace()).join(" ");
    assert_has(&statistics, &["Cache hits 1 ", "Cache misses 4 "]);
}

/// Compiles a source that needs the site's macro, and checks that we drove the compile.
#[track_caller]
fn assert_builds_for_the_site(t: &Scratch, compiler: &str) {
    t.write("site.hip", &format!("static_assert(SITE);\n{}", t.text("kernel.hip")));
    let compile = with_path(t, &["site"], compiler).args("-c site.hip --offload-explain");
    assert_has(&compile.args(BARE_TWO).ok().stderr, &["compiling 'site.hip' for gfx90a"]);
    assert_eq!(images::names(&images::hip(&t.read("site.o"))), ["gfx906", "gfx90a"]);
    t.remove("site.o");
}

fn a_script_around_us_may_be_named_clang(t: &Scratch) {
    for command in ["offload-cc", "offload-cc clang"] {
        t.write_script("site/clang", &format!("exec {command} -DSITE \"$@\""));
        assert_builds_for_the_site(t, "clang");
    }
    t.write_script("site/compile", "exec offload-cc clang++ -DSITE \"$@\"");
    assert_builds_for_the_site(t, "offload-cc compile");
}

fn a_script_around_clang_may_have_any_name(t: &Scratch) {
    for name in ["mpicxx", "CC", "compile.sh"] {
        t.write_script(&format!("site/{name}"), "echo 'site: ready'\nexec clang++ -DSITE \"$@\"");
        assert_builds_for_the_site(t, &format!("offload-cc {name}"));
        assert_builds_for_the_site(t, &format!("offload-cc site/{name}"));
    }
}

fn a_script_that_names_only_itself(t: &Scratch) {
    t.write_script("site/sitecc", "exec offload-cc sitecc \"$@\"");
    with_path(t, &["site"], "sitecc -c squares.c").refused(&["sitecc", "leads back"]);
}

fn a_triple_in_the_name_is_the_hosts(t: &Scratch) {
    symlink(ours(), t.path("aarch64-linux-gnu-clang")).unwrap();
    fs::create_dir(t.path("real")).unwrap();
    symlink(t.compiler_dir().join("clang"), t.path("real/aarch64-linux-gnu-clang")).unwrap();
    for compiler in ["./aarch64-linux-gnu-clang", "offload-cc real/aarch64-linux-gnu-clang"] {
        for source in ["kernel.hip", "answer.c"] {
            with_path(t, &[], compiler).args(format!("{BARE} -c {source} -o out.o")).ok();
            assert_has(&t.run("readelf --file-header out.o").ok().stdout, &["AArch64"]);
        }
    }
}

fn a_release_in_the_name_is_the_one_driven(t: &Scratch) {
    for name in ["clang++-23", "x86_64-linux-gnu-clang++-23"] {
        symlink(ours(), t.path(name)).unwrap();
        t.run(format!("./{name} --offload-jobs=2 -c kernel.hip -o {name}.o")).args(BARE).ok();
        assert_has(&t.text(&format!("{name}.o")), &["clang version 23."]);
    }
}

fn a_script_means_what_it_likes_by_its_name(t: &Scratch) {
    let name = "./arm-none-eabi-clang";
    t.write_script(name, "exec clang --target=thumbv7em-none-eabihf \"$@\"");
    let [alone, launched] = [name, &format!("offload-cc {name}")]
        .map(|compiler| with_path(t, &[], compiler).args("-c answer.c -o -").ok().bytes);
    assert!(alone == launched, "the objects differ");
}

fn a_script_may_change_the_kind_of_object(t: &Scratch) {
    for flag in ["-fgpu-rdc", "-flto", "-Xarch_host -fsanitize=address"] {
        t.write_script("site", &format!("exec clang++-21 {flag} \"$@\""));
        let args = format!("{BARE} -cuid=unit -c kernel.hip -o -");
        let launched = t.ours("offload-cc ./site").args(&args).env("OFFLOAD_STRICT", "0");
        assert!(launched.ok().bytes == t.run("./site").args(&args).ok().bytes, "{flag} differs");
    }
}

fn the_archiver_is_binutils_where_llvm_has_none(t: &Scratch) {
    fs::create_dir_all(t.path("llvm/lib/clang/19")).unwrap();
    t.run("install -D").arg(t.compiler_dir().join("clang")).arg("llvm/bin/clang").ok();
    t.cc("-c answer.c").ok();
    for line in ["offload-llvm-ar qc libanswer.a answer.o", "offload-llvm-ranlib libanswer.a"] {
        t.ours(line).env("OFFLOAD_CLANG", t.path("llvm/bin/clang")).ok();
    }
    assert_has(&t.run("nm --print-armap libanswer.a").ok().stdout, &["answer in answer.o"]);
}
