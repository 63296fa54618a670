//! `offload-cc hipcc ...`

use std::os::unix::fs::symlink;

use crate::cases::assert_saxpy_starts;
use crate::harness::{Scratch, assert_has, binaries_dir, cases, images};

cases! {
    any_file_name_is_cached_and_equals_hipccs: [LLVM_21, HIP];
    processors_are_compiled_at_once: [LLVM_21, HIP, TOOLS];
    a_makefile_builds_a_program: [LLVM_21, HIP, TOOLS];
    its_own_options_and_failures_pass_through: [LLVM_21, HIP];
    a_link_named_hipcc: [LLVM_21, HIP];
    other_links_and_odd_directories_do_no_harm: [LLVM_21, HIP];
}

const TWO: &str = "-nogpuinc --offload-arch=gfx90a --offload-arch=gfx1100";

fn any_file_name_is_cached_and_equals_hipccs(t: &Scratch) {
    for source in ["k.cpp", "k.cu", "k.hip", "k.cc", "two words.cpp"] {
        t.write(source, &t.text("kernel.hip"));
        let args = format!("{TWO} -cuid=unit -c");
        t.run("hipcc -o hipccs.o").args(&args).arg(source).ok();
        let [first, second] = [(); 2].map(|()| {
            t.ours("offload-cc hipcc --offload-explain -o k.o").args(&args).arg(source).ok().stderr
        });
        assert_has(&first, &["for gfx90a (clang): miss"]);
        assert_has(&second, &["for gfx90a (clang): hit", "for gfx1100 (clang): hit"]);
        images::assert_same(&images::hip(&t.read("k.o")), &images::hip(&t.read("hipccs.o")));
    }
}

fn processors_are_compiled_at_once(t: &Scratch) {
    // Only hipcc makes a HIP source of a file with this name.
    t.write("slow.cpp", &t.text("slow.hip"));
    let compile = t.ours("offload-cc hipcc --offload-jobs=3 -c slow.cpp").args(TWO);
    assert!(compile.traced().peak_compiles > 1);
}

fn a_makefile_builds_a_program(t: &Scratch) {
    t.write("main.cpp", &t.text("saxpy.hip"));
    let rules =
        "a.out: main.o\n\t$(HIPCC) $(FLAGS) $^\nmain.o: main.cpp\n\t$(HIPCC) $(FLAGS) -c $<\n";
    t.write("Makefile", rules);
    let hipcc = format!("HIPCC={} hipcc", binaries_dir().join("offload-cc").display());
    for flags in ["--offload-arch=gfx90a", "--offload-arch=gfx90a -fgpu-rdc"] {
        t.run("make --always-make").arg(&hipcc).arg(format!("FLAGS={flags}")).ok();
        assert_has(&t.ours("offload-dump --kernels a.out").ok().stdout, &["gfx90a", "saxpy"]);
        assert_saxpy_starts(t);
    }
}

fn its_own_options_and_failures_pass_through(t: &Scratch) {
    assert_eq!(
        t.ours("offload-cc hipcc --version").ok().stdout,
        t.run("hipcc --version").ok().stdout
    );
    t.ours("offload-cc hipcc --genco kernel.hip -o k.co").args(TWO).ok();
    assert_eq!(images::names(&images::hip_bundle(&t.read("k.co"))), ["gfx1100", "gfx90a"]);

    t.write("bad.cpp", "#error no\n");
    let failed = t.ours("offload-cc hipcc -c bad.cpp").args(TWO).fails().stderr;
    assert_eq!(failed.matches("error: no\n").count(), 1);
}

fn other_links_and_odd_directories_do_no_harm(t: &Scratch) {
    for directory in ["ccache", "ours", "two words"] {
        std::fs::create_dir(t.path(directory)).unwrap();
    }
    symlink("/usr/bin/ccache", t.path("ccache/hipcc")).unwrap();
    symlink(binaries_dir().join("offload-cc"), t.path("ours/clang++")).unwrap();
    let path = std::env::join_paths([t.path("ccache"), "/usr/bin".into()]).unwrap();
    for (name, value) in
        [("PATH", path.into()), ("HIP_CLANG_PATH", t.path("ours")), ("TMPDIR", t.path("two words"))]
    {
        t.ours("offload-cc hipcc -c kernel.hip").args(TWO).env(name, value).ok();
        assert_eq!(images::hip(&t.read("kernel.o")).len(), 2);
        t.remove("kernel.o");
    }
}

fn a_link_named_hipcc(t: &Scratch) {
    symlink(binaries_dir().join("offload-cc"), t.path("hipcc")).unwrap();
    t.write("k.cpp", &t.text("kernel.hip"));
    let path = std::env::join_paths([t.path(""), "/usr/bin".into()]).unwrap();
    let compile = t.run("./hipcc --offload-explain -c k.cpp").args(TWO).env("PATH", path);
    assert_has(&compile.ok().stderr, &["for gfx90a (clang): miss"]);
}
