//! SPIR-V from upstream clang, for SYCL, HIP and OpenMP. It is validated, and never run.

use super::{STORE, assert_packs_by_itself, assert_valid_spirv, ours};
use crate::cases::BARE;
use crate::harness::{Scratch, assert_has, cases, images, symbols};

cases! {
    sycl_device_code: [LLVM_22, TOOLS];
    hip_spirv_beside_native_processors: [LLVM_22, HIP, TOOLS];
    openmp_for_intel_gpus: [LLVM_22, TOOLS];
    a_sycl_link_needs_dpcpp: [LLVM_22];
    sycl_headers_need_dpcpp: [LLVM_22];
}

const HOW_TO_NAME_DPCPP: &[&str] = &["DPC++", "--offload-clang"];

fn sycl_device_code(t: &Scratch) {
    let assert_valid = |bitcode| {
        t.llvm("llc -filetype=obj -o out.spv").arg(bitcode).ok();
        assert_valid_spirv(t, &t.read("out.spv"), STORE);
    };
    ours(t, "-fsycl-device-only sycl_entry_point.cpp -o alone.bc");
    assert_valid("alone.bc");

    ours(t, "-c sycl_entry_point.cpp -o ours.o");
    t.clangxx("-fsycl -c sycl_entry_point.cpp -o clangs.o").ok();
    let [ours, clangs] = ["ours.o", "clangs.o"].map(|object| images::openmp(&t.read(object)));
    images::assert_same(&ours, &clangs);
    t.write("packed.bc", ours.values().next().unwrap());
    assert_valid("packed.bc");
    assert_has(&t.llvm("llvm-objdump --offloading ours.o").ok().stdout, &["spirv64", "sycl"]);
}

fn hip_spirv_beside_native_processors(t: &Scratch) {
    let compile =
        format!("{BARE} --offload-arch=gfx90a,amdgcnspirv,gfx1030 -cuid=unit -c kernel.hip");
    assert_packs_by_itself(t.cc(&compile).extend(t.sdk_flags()));
    let ours = images::hip(&t.read("kernel.o"));
    assert_eq!(images::names(&ours), ["amdgcnspirv", "gfx1030", "gfx90a"]);
    assert_valid_spirv(t, &ours["amdgcnspirv"], "scale");
    assert_eq!(symbols::amd_kernels(&ours["gfx90a"]), ["_Z5scalePfi"]);

    t.clang(&compile).args("-use-spirv-backend -o clangs.o").ok();
    images::assert_same(&ours, &images::hip(&t.read("clangs.o")));
}

fn openmp_for_intel_gpus(t: &Scratch) {
    let compile = "-fopenmp -fopenmp-targets=spirv64-intel -nogpulib -c answer.c";
    assert_packs_by_itself(t.cc(compile));
    let ours = images::openmp(&t.read("answer.o"));
    assert_valid_spirv(t, ours.values().next().unwrap(), "answer");

    t.clang(compile).args("-o clangs.o").ok();
    images::assert_same(&ours, &images::openmp(&t.read("clangs.o")));
}

fn a_sycl_link_needs_dpcpp(t: &Scratch) {
    t.clang("-c idle.c").ok();
    t.cxx("-fsycl idle.o sycl_entry_point.cpp").refused(HOW_TO_NAME_DPCPP);
    t.cxx("-fsycl -c sycl_entry_point.cpp").ok();
    for flags in ["-fsycl", ""] {
        t.cxx("idle.o sycl_entry_point.o").args(flags).refused(HOW_TO_NAME_DPCPP);
    }
}

fn sycl_headers_need_dpcpp(t: &Scratch) {
    assert_has(&t.cxx("-fsycl -c vector_add.cpp").fails().stderr, HOW_TO_NAME_DPCPP);
}
