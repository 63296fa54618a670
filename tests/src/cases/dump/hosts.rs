//! Every kind of file in which containers are found.

use xtask::sdk::libraries::{JAX_SOLVER, JAX_WHEEL};

use super::inputs::{fatbin, hip_bundle, hip_object, object_with, offload_binary};
use super::{TWO, arches, dump, field, handmade, listed};
use crate::cases::{BARE_TWO, OMP_CPU};
use crate::harness::{Scratch, assert_has, cases};

cases! {
    programs_and_libraries_stripped_too: [LLVM_19];
    files_without_section_headers: [LLVM_19];
    dlls: [LLVM_19];
    coff_objects_and_their_archives: [LLVM_19];
    archives_thin_too: [LLVM_19];
    bitcode: [LLVM_19] [LLVM_22];
    standard_input: [LLVM_19];
    a_wheel_lists_what_its_files_do: [LLVM_19; JAX_WHEEL, JAX_SOLVER];
    directories: [LLVM_19];
    scan_searches_outside_the_known_sections: [LLVM_19, CUDA_13];
    scan_lists_nothing_twice: [; ROCRAND] [; JAX_SOLVER] [; NVJPEG_12] [; ONEMKL];
}

fn programs_and_libraries_stripped_too(t: &Scratch) {
    hip_object(t);
    t.llvm("ld.lld -shared kernel.o -o library").ok();
    t.clang("-fuse-ld=lld idle.c kernel.o -Wl,--unresolved-symbols=ignore-all -o program").ok();
    for file in ["library", "program"] {
        assert_eq!(arches(t, file), TWO);
        t.llvm("llvm-strip").arg(file).ok();
        assert_eq!(arches(t, file), TWO);
    }
}

fn files_without_section_headers(t: &Scratch) {
    hip_object(t);
    t.llvm("ld.lld -shared kernel.o -o library").ok();
    t.llvm("llvm-strip --strip-sections library").ok();
    assert_eq!(arches(t, "--scan library"), TWO);
}

fn coff_object(t: &Scratch) {
    t.clang(BARE_TWO).args("--target=x86_64-pc-windows-msvc -O2 -c kernel.hip -o kernel.obj").ok();
}

fn dlls(t: &Scratch) {
    coff_object(t);
    t.llvm("lld-link /dll /noentry /force:unresolved /opt:noref kernel.obj /out:kernel.dll").ok();
    assert_eq!(arches(t, "kernel.dll"), TWO);
}

fn coff_objects_and_their_archives(t: &Scratch) {
    coff_object(t);
    t.llvm("llvm-ar rcs kernel.lib kernel.obj").ok();
    t.clang(BARE_TWO)
        .args("--target=x86_64-pc-windows-msvc -O2 -fgpu-rdc -c kernel.hip -o rdc.obj")
        .ok();
    for file in ["kernel.lib", "kernel.obj", "rdc.obj"] {
        assert_eq!(arches(t, file), TWO);
    }
}

fn archives_thin_too(t: &Scratch) {
    hip_object(t);
    t.clang("-c idle.c").ok();
    t.clang("-fopenmp -nogpulib --offload-arch=gfx1030 -c answer.c").ok();
    // A thin archive's members are found from its own directory, not from the current one.
    t.write("lib/README", "");
    for (flags, archive) in [("rcs", "lib/whole.a"), ("rcsT", "lib/thin.a")] {
        t.llvm(format!("llvm-ar {flags} {archive} kernel.o idle.o answer.o")).ok();
        let listing = dump(t, archive).ok().stdout;
        assert_eq!(field(&listing, "arch"), ["gfx906", "gfx90a", "gfx1030"]);
        assert_has(&listing, &[archive, "kernel.o)", "answer.o)"]);
    }

    t.remove("kernel.o");
    let output = dump(t, "lib/thin.a").fails();
    assert_has(&output.stderr, &["lib/thin.a", "kernel.o"]);
    assert_eq!(field(&output.stdout, "arch"), ["gfx1030"]);
}

fn bitcode(t: &Scratch) {
    t.clang(OMP_CPU).args("-flto -c answer.c").ok();
    assert!(t.read("answer.o").starts_with(b"BC"));
    assert_eq!(listed(t, "answer.o", "triple"), ["x86_64-pc-linux-gnu"]);

    t.clang(BARE_TWO).args("-flto -c kernel.hip").ok();
    assert!(t.read("kernel.o").starts_with(b"BC"));
    assert_eq!(arches(t, "kernel.o"), TWO);
}

fn standard_input(t: &Scratch) {
    hip_object(t);
    t.write("kernel.whl", &handmade::zip(&[("kernel.o", &t.read("kernel.o"))]));
    for file in ["kernel.o", "kernel.whl"] {
        assert_eq!(field(&dump(t, "-").input(file).ok().stdout, "arch"), TWO);
        let pipeline = format!("cat {file} | {}", dump(t, "-").quoted());
        assert_eq!(field(&t.run("sh -c").arg(pipeline).ok().stdout, "arch"), TWO);
    }
}

fn a_wheel_lists_what_its_files_do(t: &Scratch) {
    let wheel = std::fs::File::open(t.path(JAX_WHEEL.name)).unwrap();
    zip::ZipArchive::new(wheel).unwrap().extract(t.path("unpacked")).unwrap();
    let mut libraries = t.files_below("unpacked");
    libraries.retain(|file| file.ends_with(".so"));
    let one_by_one = arches(t, libraries.join(" "));
    assert!(one_by_one.len() > arches(t, JAX_SOLVER.name).len());
    assert_eq!(arches(t, JAX_WHEEL.name), one_by_one);
    assert_has(&dump(t, JAX_WHEEL.name).ok().stdout, &["jax_rocm7_plugin/_solver.so"]);
}

fn directories(t: &Scratch) {
    hip_object(t);
    hip_bundle(t, "bundle", "gfx1030");
    t.write("tree/kernel.o", &t.read("kernel.o"));
    t.write("tree/a/b/in.whl", &handmade::zip(&[("bundle", &t.read("bundle"))]));
    t.write("tree/a/README", "no device code");
    t.write("tree/a/empty", "");
    std::os::unix::fs::symlink("..", t.path("tree/a/loop")).unwrap();
    assert_eq!(arches(t, "tree"), ["gfx1030", "gfx906", "gfx90a"]);
}

fn scan_searches_outside_the_known_sections(t: &Scratch) {
    hip_bundle(t, "bundle", "gfx1030");
    offload_binary(t, "binary", "idle.c", "gfx908");
    fatbin(t, "fatbin", "80.cubin", "size");
    // Magic numbers turn up by chance, and are then neither images nor damage.
    let mut data = b"CCOB\x50\xed\x55\xba, __CLANG_OFFLOAD_BUNDLE__ and \x10\xff\x10\xad".to_vec();
    for file in ["bundle", "binary", "fatbin"] {
        data.resize((data.len() + 1).next_multiple_of(8), b'.');
        data.extend(t.read(file));
    }
    object_with(t, "hidden.o", ".resources", &data);
    assert!(arches(t, "hidden.o").is_empty());
    assert_eq!(arches(t, "--scan hidden.o"), ["gfx1030", "gfx908", "sm_80"]);
}

fn scan_lists_nothing_twice(t: &Scratch) {
    let file = t.library().name;
    assert_eq!(arches(t, format!("--scan {file}")), arches(t, file));
}
