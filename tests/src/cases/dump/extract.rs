//! `--extract`, against the vendors' tools.

use super::inputs::{code_object, hip_object, offload_binary};
use super::{assert_same_images, dump, extracted, handmade, take_files};
use crate::cases::BARE_TWO;
use crate::harness::{Scratch, assert_has, cases, images};

cases! {
    images_equal_cuobjdumps: [CUDA; NVJPEG_11] [CUDA_13; NVJPEG_12] [CUDA; CUDADEVRT];
    a_librarys_images_equal_the_bundlers: [LLVM_19; ROCRAND] [LLVM_19; JAX_LINALG];
    compressed_images_equal_the_bundlers: [LLVM_19] [LLVM_22];
    openmp_images: [LLVM_19];
    one_processor: [LLVM_19];
    images_of_one_name_do_not_overwrite_each_other: [LLVM_19];
    names_never_lead_outside: [LLVM_19];
    a_directory_that_cannot_be_made: [LLVM_19];
}

/// The case's first SDK has the cuobjdump that can read its library.
fn images_equal_cuobjdumps(t: &Scratch) {
    let file = t.library().name;
    for (kind, flag) in [("cubin", "-xelf"), ("ptx", "-xptx")] {
        std::fs::create_dir(t.path("theirs")).unwrap();
        t.llvm(format!("cuobjdump {flag} all ../{file}")).inside("theirs").ok();
        assert_same_images(&extracted(t, format!("--kind {kind} {file}")), take_files(t, "theirs"));
    }
}

/// LLVM 22's bundler refuses ROCm 5's host entry, and does not know gfx940 and gfx941.
fn a_librarys_images_equal_the_bundlers(t: &Scratch) {
    assert_equal_the_bundlers(t, t.library().name);
}

fn compressed_images_equal_the_bundlers(t: &Scratch) {
    t.clang(BARE_TWO).args("--offload-compress -c kernel.hip").ok();
    assert_equal_the_bundlers(t, "kernel.o");
}

fn assert_equal_the_bundlers(t: &Scratch, file: &str) {
    t.write("bundle", images::section(&t.read(file), ".hip_fatbin"));
    let bundler = || t.llvm("clang-offload-bundler --type=o --input=bundle");
    let ids = bundler().arg("--list").ok().stdout;
    let theirs = ids.lines().filter(|id| !id.starts_with("host-")).map(|id| {
        bundler().args(format!("--unbundle --targets={id} --output=image")).ok();
        t.read("image")
    });
    assert_same_images(&extracted(t, file), theirs);
}

fn openmp_images(t: &Scratch) {
    t.clang("-fopenmp -nogpulib --offload-arch=gfx90a,gfx1030 -c answer.c").ok();
    assert_same_images(
        &extracted(t, "answer.o"),
        images::openmp(&t.read("answer.o")).into_values(),
    );
}

fn one_processor(t: &Scratch) {
    hip_object(t);
    dump(t, "--extract new/directory --arch gfx90a kernel.o").ok();
    assert_has(&t.files_below("new").concat(), &["new/directory/", "gfx90a"]);
    let expected = images::hip(&t.read("kernel.o")).remove("gfx90a");
    assert_same_images(&take_files(t, "new"), expected);
}

fn images_of_one_name_do_not_overwrite_each_other(t: &Scratch) {
    hip_object(t);
    t.write("other/kernel.o", &t.read("kernel.o"));
    t.llvm("llvm-ar qc twice.a kernel.o other/kernel.o").ok();
    assert_eq!(extracted(t, "kernel.o other/kernel.o twice.a").len(), 8);
}

fn names_never_lead_outside(t: &Scratch) {
    let image = code_object(t, "gfx906");
    // Each name would land inside the case's own directory, where it is noticed.
    let absolute = t.path("escaped").display().to_string();
    let names = ["../escaped", "x/../../../escaped", "..", &absolute];
    for (number, name) in names.iter().enumerate() {
        offload_binary(t, &format!("arch{number}"), "gfx906.co", name);
    }
    t.write("names.whl", &handmade::zip(&names.map(|name| (name, &image[..]))));

    let before = t.files_below(".");
    dump(t, "--extract a/b/out arch0 arch1 arch2 arch3 names.whl").ok();
    assert_same_images(&take_files(t, "a/b/out"), vec![image; 8]);
    assert_eq!(t.files_below("."), before);
}

fn a_directory_that_cannot_be_made(t: &Scratch) {
    hip_object(t);
    assert_has(&dump(t, "--extract idle.c/out kernel.o").fails().stderr, &["idle.c/out"]);
}
