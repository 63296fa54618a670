//! Packing and linking are ours, and agree with clang's.

use super::{
    BARE, BARE_TWO, OMP_CPU, OMP_CPU_LINK, QUICK_LINK, assert_saxpy_starts, build_saxpy,
    run_on_device,
};
use crate::harness::images::{self, Images};
use crate::harness::{Cmd, Scratch, assert_has, cases};

cases! {
    hip_code_equals_clangs: [LLVM_19] [LLVM_22] [LLVM_21] [LLVM_23];
    the_new_drivers_fat_binary_equals_clangs: [LLVM_23];
    the_new_drivers_link_equals_clangs: [LLVM_23];
    a_recorded_command_line_is_the_users: [LLVM_19] [LLVM_21] [LLVM_23];
    hip_code_with_rocm_equals_clangs: [LLVM_19, HIP] [LLVM_22, HIP] [LLVM_21, HIP];
    openmp_images_equal_clangs: [LLVM_19] [LLVM_22] [LLVM_21] [LLVM_23];
    openmp_images_with_runtimes_equal_clangs: [LLVM_19, HIP, CUDA] [LLVM_21, HIP, CUDA];
    openmp_objects_pass_both_ways: [LLVM_19] [LLVM_22] [LLVM_21] [LLVM_23];
    openmp_gpu_objects_pass_both_ways: [LLVM_19, HIP, CUDA] [LLVM_21, HIP, CUDA];
    hip_objects_pass_both_ways: [LLVM_19, HIP] [LLVM_21, HIP];
    dump_equals_objdump: [LLVM_19] [LLVM_21];
    openmp_starts_no_packing_tool: [LLVM_19, HIP, CUDA, TOOLS] [LLVM_21, HIP, CUDA, TOOLS];
    openmp_on_the_cpu_starts_no_packing_tool: [LLVM_19, TOOLS] [LLVM_22, TOOLS] [LLVM_21, TOOLS];
    hip_starts_no_packing_tool: [LLVM_19, HIP, TOOLS] [LLVM_22, HIP, TOOLS] [LLVM_21, HIP, TOOLS];
}

const PACKING_TOOLS: [&str; 12] = [
    "clang-offload-bundler",
    "clang-offload-packager",
    "llvm-offload-binary",
    "clang-linker-wrapper",
    "clang-nvlink-wrapper",
    "clang-offload-wrapper",
    "fatbinary",
    "objcopy",
    "clang-offload-deps",
    "llvm-foreach",
    "file-table-tform",
    "append-file",
];

fn assert_images_equal_clangs(t: &Scratch, args: &str, read: fn(&[u8]) -> Images) {
    let [clangs, ours] = [t.clang(args), t.cc(args)].map(|compile| {
        compile.args("-cuid=unit -c -o out.o").ok();
        let images = read(&t.read("out.o"));
        std::fs::remove_file(t.path("out.o")).unwrap();
        images
    });
    images::assert_same(&ours, &clangs);
}

fn hip_code_equals_clangs(t: &Scratch) {
    for flags in [
        "--offload-arch=gfx906",
        "-O2 --offload-arch=gfx803,gfx90a,gfx1030",
        "-O3 -ffast-math --offload-arch=gfx90a:xnack+,gfx90a:xnack-",
        "-O1 -g -fgpu-flush-denormals-to-zero --offload-arch=gfx908",
        "-Os -fPIC -mcode-object-version=4 -march=haswell --offload-arch=gfx900",
    ] {
        assert_images_equal_clangs(t, &format!("kernel.hip {BARE} {flags}"), images::hip);
    }
}

/// The whole fat binary, since clang's linker wrapper has its own order and labels.
fn the_new_drivers_fat_binary_equals_clangs(t: &Scratch) {
    for flags in [
        "-O3 --offload-arch=gfx906,gfx90a:xnack+,gfx90a:xnack-,gfx1100",
        "-O2 -g --offload-arch=gfx90a,gfx1100 -Xarch_gfx1100 -O1",
        "-O2 --offload-arch=gfx90a -mllvm -amdgpu-early-inline-all -Xoffload-linker --strip-all",
        "-O2 --offload-arch=gfx90a -foffload-lto=thin --offload-compress",
        "-O2 --offload-arch=gfx90a -fno-offload-lto",
    ] {
        let args = format!("{BARE} -cuid=unit -c kernel.hip -o - {flags}");
        let [ours, clangs] = [t.cc(&args), t.clang(&args)].map(|compile| compile.ok().bytes);
        let [ours, clangs] = [&ours, &clangs].map(|object| images::section(object, ".hip_fatbin"));
        assert!(ours == clangs, "the fat binary differs from clang's");
    }
}

/// The old driver's link would drop a function that only another program calls.
fn the_new_drivers_link_equals_clangs(t: &Scratch) {
    let exported = "extern \"C\" __attribute__((device, visibility(\"default\"))) void shown() {}";
    t.write("exported.hip", exported);
    let flags = format!("{BARE_TWO} -O3 -fgpu-rdc -fPIC");
    t.clang(&flags).args("-c kernel.hip exported.hip").ok();
    let [ours, clangs] = [t.cc(&flags), t.clang(&flags)].map(|link| {
        link.args("--hip-link -no-hip-rt -shared kernel.o exported.o").ok();
        images::hip(&t.read("a.out"))
    });
    assert_has(&String::from_utf8_lossy(&ours["gfx90a"]), &["shown"]);
    images::assert_same(&ours, &clangs);
}

fn a_recorded_command_line_is_the_users(t: &Scratch) {
    let flags = "--offload-arch=gfx906 --offload-arch=gfx90a -g -grecord-gcc-switches -frecord-command-line";
    let args = format!("{BARE} {flags} -cuid=unit -c kernel.hip");
    let [ours, clangs] = [t.cxx(&args), t.clangxx(&args)].map(|compile| {
        compile.ok();
        let object = t.read("kernel.o");
        (images::hip(&object), images::section(&object, ".GCC.command.line").to_vec())
    });
    images::assert_same(&ours.0, &clangs.0);
    assert_eq!(String::from_utf8(ours.1), String::from_utf8(clangs.1));
}

fn hip_code_with_rocm_equals_clangs(t: &Scratch) {
    // Clang 22 needs the last two flags for HIP 5.2.
    let args = "saxpy.hip -O2 --offload-arch=gfx803,gfx90a \
        -mcode-object-version=5 -D__AMDGCN_WAVEFRONT_SIZE=64 -Wno-macro-redefined";
    assert_images_equal_clangs(t, args, images::hip);
}

fn openmp_images_equal_clangs(t: &Scratch) {
    for flags in [
        OMP_CPU,
        &format!("{OMP_CPU} -O2 -g -fPIC"),
        "-fopenmp -nogpulib -O2 --offload-arch=gfx90a,gfx1030",
        "-fopenmp -nogpulib -O3 -ffast-math --offload-arch=gfx90a:xnack+",
    ] {
        assert_images_equal_clangs(t, &format!("squares.c {flags}"), images::openmp);
    }
}

fn openmp_images_with_runtimes_equal_clangs(t: &Scratch) {
    // At -O0, the order of a cubin's symbols changes between runs of clang itself.
    for flags in ["-O1 --offload-arch=sm_80", "-O2 --offload-arch=gfx90a,sm_70,sm_89"] {
        assert_images_equal_clangs(t, &format!("squares.c -fopenmp {flags}"), images::openmp);
    }
}

fn openmp_objects_pass_both_ways(t: &Scratch) {
    t.cc(OMP_CPU).args("-c main.c").ok();
    t.clang(OMP_CPU).args("-c squares.c").ok();
    for link in [t.cc(OMP_CPU), t.clang(OMP_CPU).extend(t.runtime_flags())] {
        link.args("main.o squares.o").arg(QUICK_LINK).ok();
        assert_eq!(run_on_device(t), "device 385\n");
    }
}

fn openmp_gpu_objects_pass_both_ways(t: &Scratch) {
    let flags = "-O2 -fopenmp --offload-arch=gfx90a,sm_89";
    t.cc(flags).args("-c main.c").ok();
    t.clang(flags).args("-c squares.c").ok();

    // A link optimizes, so only the kernels' names must agree.
    let [ours, clangs] = [t.cc(flags), t.clang(flags)].map(|link| {
        link.args("main.o squares.o").arg(QUICK_LINK).ok();
        let images = images::openmp(&t.read("a.out"));
        images.into_iter().map(|(name, image)| (name, kernels(&image))).collect::<Vec<_>>()
    });
    assert_eq!(clangs.iter().map(|(_, kernels)| kernels.len()).collect::<Vec<_>>(), [2, 2]);
    assert_eq!(ours, clangs);
}

fn kernels(image: &[u8]) -> std::collections::BTreeSet<String> {
    let elf = goblin::elf::Elf::parse(image).unwrap();
    let functions = elf
        .syms
        .iter()
        .filter(|symbol| symbol.is_function() && symbol.st_bind() != goblin::elf::sym::STB_LOCAL);
    let names = functions.map(|symbol| elf.strtab.get_at(symbol.st_name).unwrap());
    names.filter(|name| name.starts_with("__omp_offloading_")).map(str::to_owned).collect()
}

fn hip_objects_pass_both_ways(t: &Scratch) {
    build_saxpy(t);
    t.clangxx(BARE).args("--offload-arch=gfx90a -c kernel.hip").ok();
    for link in [t.cxx("--hip-link"), t.clangxx("--hip-link").extend(t.runtime_flags())] {
        link.args("saxpy.o kernel.o").ok();
        assert_saxpy_starts(t);
        let program = t.read("a.out");
        for object in ["saxpy.o", "kernel.o"] {
            let code = &images::hip(&t.read(object))["gfx90a"];
            assert!(program.windows(code.len()).any(|bytes| bytes == code), "{object} was lost");
        }
    }
}

fn dump_equals_objdump(t: &Scratch) {
    let gpus = "-c squares.c -fopenmp -nogpulib --offload-arch=gfx90a:xnack+,gfx1030";
    t.cc(gpus).args("-o ours.o").ok();
    t.clang(gpus).args("-o clangs.o").ok();
    t.cc(OMP_CPU_LINK).args("dot.c -o ours").ok();
    t.clang(OMP_CPU_LINK).args("dot.c -o clangs").ok();
    for file in ["ours.o", "clangs.o", "ours", "clangs"] {
        let listing = t.llvm("llvm-objdump --offloading").arg(file).ok().stdout;
        assert!(listing.contains("OFFLOADING IMAGE [0]"));
        assert_eq!(t.ours("offload-dump").arg(file).ok().stdout, listing);
    }
}

fn openmp_starts_no_packing_tool(t: &Scratch) {
    assert_packs_by_itself(t.cc("-O2 -fopenmp --offload-arch=gfx90a,sm_89 dot.c").arg(QUICK_LINK));
}

fn openmp_on_the_cpu_starts_no_packing_tool(t: &Scratch) {
    // Shows that the trace would catch one.
    assert!(!packing_tools_of(t.clang(OMP_CPU).args("-c dot.c")).is_empty());
    assert_packs_by_itself(t.cc(OMP_CPU_LINK).args("dot.c"));
    assert_packs_by_itself(t.cc(OMP_CPU_LINK).args("dot.o"));
}

fn hip_starts_no_packing_tool(t: &Scratch) {
    for mode in ["-c", "-S", "-E", "-c -emit-llvm", "-c --offload-device-only", "-fPIC -shared"] {
        assert_packs_by_itself(t.cc(BARE_TWO).args("kernel.hip -o out").args(mode));
    }
}

pub(super) fn assert_packs_by_itself(build: Cmd) {
    let tools = packing_tools_of(build);
    assert!(tools.is_empty(), "the build started {tools:?}");
}

fn packing_tools_of(build: Cmd) -> Vec<String> {
    let mut programs = build.traced().programs;
    assert!(programs.len() > 1, "the trace has no child process");
    programs.retain(|program| PACKING_TOOLS.iter().any(|tool| program.contains(tool)));
    programs
}
