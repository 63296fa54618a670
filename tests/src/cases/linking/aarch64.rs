//! Programs for an AArch64 host, run by an emulator against stand-ins for the runtimes.

use goblin::elf::header::{EM_AARCH64, EM_AMDGPU};
use xtask::sdk::{AARCH64, HIP, Sdk};

use super::hip::assert_registers_as_clang;
use super::{LLD, build_stand_in, link_hip};
use crate::harness::{Scratch, cases};

cases! {
    hip_registers_as_from_clang: [LLVM_19, AARCH64] [LLVM_22, AARCH64];
    openmp_registers_a_cpu_image: [LLVM_19, AARCH64] [LLVM_22, AARCH64];
    openmp_registers_a_gpu_image: [LLVM_19, AARCH64, HIP];
}

/// What `a.out` prints.
fn emulate(t: &Scratch) -> String {
    let libraries = t.sdk_dir.prefix(&AARCH64).join("usr/aarch64-linux-gnu");
    let emulator = t.tool(&AARCH64, "qemu-aarch64 -E LD_LIBRARY_PATH=. -L").arg(libraries);
    let printed = emulator.arg("./a.out").ok().stdout;
    t.remove("a.out");
    printed
}

fn hip_registers_as_from_clang(t: &Scratch) {
    build_stand_in(t);
    let link = |objects: &str| link_hip(t, objects).extend(t.sdk_dir.clang_flags(&AARCH64));
    assert_registers_as_clang(|| t.clang(""), link, || emulate(t));
}

fn assert_openmp_registers(t: &Scratch, flags: &str, sdks: &[&Sdk], machine: u16) {
    t.write("empty.c", "");
    t.clang(LLD).args("-shared -fPIC openmp_stand_in.c -o libomptarget.so").ok();
    t.clang(LLD).args("-shared empty.c -o libomp.so").ok();
    t.clang("-c ask.c").ok();

    let cross = || t.cc(flags).extend(sdks.iter().flat_map(|sdk| t.sdk_dir.clang_flags(sdk)));
    cross().args("-c answer.c").ok();
    t.llvm("llvm-ar rcs libanswer.a answer.o").ok();
    for output in ["-pie", "-no-pie -Wl,--gc-sections"] {
        cross().args(LLD).args(output).args("ask.o -L. -lanswer").ok();
        assert_eq!(emulate(t), format!("image for machine {machine}\nlaunch\n42\nunregister\n"));
    }
}

fn openmp_registers_a_cpu_image(t: &Scratch) {
    assert_openmp_registers(
        t,
        "-fopenmp -fopenmp-targets=aarch64-unknown-linux-gnu",
        &[&AARCH64],
        EM_AARCH64,
    );
}

fn openmp_registers_a_gpu_image(t: &Scratch) {
    assert_openmp_registers(t, "-O2 -fopenmp --offload-arch=gfx90a", &[&AARCH64, &HIP], EM_AMDGPU);
}
