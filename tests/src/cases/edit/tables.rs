//! The tables of OpenMP's and SYCL's records shrink and grow, for each linker and host.

use xtask::sdk::{AARCH64, DPCPP, PATCHELF};

use super::{STAND_IN, assert_keeps, assert_registers, build_stand_in, edit, extracted};
use super::{start, ways_to_link, write_units};
use crate::cases::{AMD, BARE};
use crate::harness::{Scratch, assert_has, cases};

cases! {
    openmp: [LLVM_19, HIP, TOOLS, PATCHELF];
    a_library_takes_many_edits: [LLVM_19, HIP, TOOLS];
    a_second_edit_of_llds_output_may_move_it: [LLVM_19];
    a_pinned_image_stays_with_those_that_are_added: [LLVM_21, HIP];
    openmp_for_aarch64: [LLVM_19, HIP, TOOLS, PATCHELF, AARCH64];
    llvms_tools_read_binaries_that_keep_their_addresses: [LLVM_19, HIP];
    sycl: [LLVM_22, TOOLS, PATCHELF, DPCPP];
    sycl_for_aarch64: [LLVM_22, TOOLS, PATCHELF, DPCPP, AARCH64];
}

/// The names of the builds, and their processors.
const BUILDS: [(&str, &str); 3] =
    [("one", "gfx90a"), ("two", "gfx906,gfx1030"), ("all", "gfx90a,gfx906,gfx1030")];

const OPENMP: &str = "-fopenmp -nogpuinc -O1 -fPIC -L.";

fn compile_openmp(t: &Scratch) {
    build_stand_in(t);
    for runtime in ["libomp.so", "libomptarget.so"] {
        t.run("ln -s").arg(STAND_IN).arg(runtime).ok();
    }
    for (name, processors) in BUILDS {
        t.cc(OPENMP)
            .extend(t.sdk_flags())
            .args(format!("--offload-arch={processors} -c answer.c -o {name}.o"))
            .ok();
    }
}

fn link_openmp(t: &Scratch, flags: &str, name: &str) {
    let driver = t.cc(OPENMP).extend(t.sdk_flags()).args(flags);
    driver.args(format!("{name}.o idle.o {STAND_IN} -o {name}")).ok();
}

fn openmp(t: &Scratch) {
    compile_openmp(t);
    shrinks_and_grows(t, |way, name| link_openmp(t, way, name));
}

fn a_library_takes_many_edits(t: &Scratch) {
    compile_openmp(t);
    for linker in ["bfd", "lld", "mold"] {
        BUILDS
            .iter()
            .for_each(|(name, _)| link_openmp(t, &format!("-shared -fuse-ld={linker}"), name));
        for _ in 0..5 {
            edit(t, "--move-containers --keep gfx90a --in-place one").ok();
            edit(t, "--move-containers --add two --in-place one").ok();
        }
        assert_eq!(t.run("strip one").ok().stderr, "", "{linker}");
        let load = t.run("true").env("LD_PRELOAD", "./one").env("LD_LIBRARY_PATH", ".");
        assert_registers(t, load, &extracted(t, "all"));
    }
}

/// The first image is where further program headers would go.
fn a_second_edit_of_llds_output_may_move_it(t: &Scratch) {
    compile_openmp(t);
    BUILDS.iter().for_each(|(name, _)| link_openmp(t, "-fuse-ld=lld -pie", name));
    edit(t, "--keep gfx906 two -o other").ok();
    edit(t, "one --add other -o merged").ok();
    edit(t, "merged --add two -o whole").refused(&["--move-containers"]);
    edit(t, "--move-containers merged --add two -o whole").ok();
    assert_registers(t, t.run("./whole"), &extracted(t, "all"));
}

fn a_pinned_image_stays_with_those_that_are_added(t: &Scratch) {
    compile_openmp(t);
    BUILDS.iter().for_each(|(name, _)| link_openmp(t, "-fuse-ld=lld", name));
    t.llvm("llvm-objcopy --add-symbol=inside=.llvm.offloading:100 one").ok();
    assert_has(&edit(t, "one --add two -o merged").ok().stderr, &["keep their addresses"]);
    assert_registers(t, t.run("./merged"), &extracted(t, "all"));
    t.ours("offload-dump --runs-on gfx90a,gfx1030 merged").ok();
}

fn llvms_tools_read_binaries_that_keep_their_addresses(t: &Scratch) {
    compile_openmp(t);
    link_openmp(t, "-fuse-ld=bfd", "all");
    edit(t, "--keep gfx1030,gfx90a all -o edited").ok();
    let listed = t.llvm("llvm-objdump --offloading edited").ok().stdout;
    assert_eq!(listed.matches("OFFLOADING IMAGE").count(), 2);
}

/// DPC++ compiles for no other host, but its wrapper writes the records for any.
fn sycl(t: &Scratch) {
    build_stand_in(t);
    write_units(t);
    let triple = if t.lists(&AARCH64) { "aarch64-linux-gnu" } else { "x86_64-linux-gnu" };
    for processor in BUILDS[2].1.split(',') {
        let output = format!("--offload-arch={processor} -o {processor}.hipfb");
        t.cc(BARE)
            .args("-DLAUNCH=hipLaunchKernel --offload-device-only -c first.hip")
            .args(output)
            .ok();
    }
    for (name, processors) in BUILDS {
        let images = processors.split(',').map(|it| format!("-compile-opts={it} {it}.hipfb"));
        let wrap = format!("clang-offload-wrapper -host={triple} -kind=sycl -target={AMD}");
        t.tool(&DPCPP, wrap).args(Vec::from_iter(images).join(" ")).args("-o wrapped.bc").ok();
        t.clang(format!("-w -fPIC -c wrapped.bc -o {name}.o")).ok();
    }
    shrinks_and_grows(t, |way, name| {
        t.clang(way).args(format!("{name}.o idle.o {STAND_IN} -o {name}")).ok();
    });
    edit(t, "one.o --add two.o -o out.o").refused(&["an object that registers its own images"]);
}

fn openmp_for_aarch64(t: &Scratch) {
    openmp(t);
}

fn sycl_for_aarch64(t: &Scratch) {
    sycl(t);
}

fn shrinks_and_grows(t: &Scratch, link: impl Fn(&str, &str)) {
    for way in ways_to_link(t) {
        BUILDS.iter().for_each(|(name, _)| link(&way, name));
        let whole = extracted(t, "all");
        edit(t, "one --add two -o merged").ok();
        assert_keeps(t, "merged", "all", "");
        t.ours("offload-dump --runs-on gfx90a,gfx906 merged").ok();
        assert_eq!(t.run("readelf --all --wide merged").ok().stderr, "", "{way}");
        t.llvm("llvm-strip merged -o llvm-stripped").ok();
        t.tool(&PATCHELF, "patchelf --set-rpath /far/away:. merged --output patched").ok();
        let mut files = vec!["./merged", "./llvm-stripped", "./patched"];
        if !t.lists(&AARCH64) {
            assert_eq!(t.run("strip merged -o stripped").ok().stderr, "", "{way}");
            files.push("./stripped");
        }
        files.iter().for_each(|file| assert_registers(t, start(t, file), &whole));

        // The last record moves to the front, also in a table that has grown.
        let last = extracted(t, "--arch gfx1030 all");
        for options in ["all", "merged", "one --add two"] {
            let said = edit(t, format!("--keep gfx1030 {options} -o kept")).ok().stderr;
            assert_eq!(said, "", "{way}");
            assert_registers(t, start(t, "./kept"), &last);
        }
        edit(t, "kept --add merged -o again").ok();
        assert_registers(t, start(t, "./again"), &whole);
    }
}
