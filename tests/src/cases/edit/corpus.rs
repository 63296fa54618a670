//! The vendors' libraries, as their own tools and runtimes see them after an edit.

use std::collections::BTreeSet;

use xtask::sdk::{CUDA_13, CUDA_TOOLS, HIP};

use super::{STAND_IN, assert_keeps, assert_registers, build_stand_in, edit, extracted, size};
use crate::cases::dump::{assert_same_images, dump, handmade, take_files};
use crate::harness::{Cmd, Scratch, assert_has, cases};

cases! {
    a_hip_library_loads: [LLVM_22, HIP; ROCRAND];
    compressed_bundles_stay_compressed: [LLVM_22; JAX_SOLVER];
    a_cuda_library_loads: [CUDA_13; NVJPEG_11] [CUDA_13; NVJPEG_12];
    a_static_library_equals_nvprunes: [CUDA_13, CUDA_TOOLS; NVJPEG_STATIC] [CUDA_13, CUDA_TOOLS; CUDADEVRT];
    sycl_images_survive_both_ways: [; ONEMKL];
    jax_loads: [LLVM_21, HIP; JAX_LINALG] [LLVM_21, HIP; JAX_SOLVER];
    onemkl_loads: [LLVM_19; ONEMKL, SYCL_9];
    groups_are_taken_apart: [CUDA_13];
}

/// The library's constructors register its code with the runtime that it names.
pub(super) fn load<'a>(t: &'a Scratch, library: &str) -> Cmd<'a> {
    t.run("true").env("LD_PRELOAD", format!("./{library}")).env("LD_BIND_NOW", "1")
}

/// The code objects that LLVM's own reader finds.
pub(super) fn extracted_by_llvm(t: &Scratch, file: &str) -> Vec<Vec<u8>> {
    t.run("mkdir by-llvm").ok();
    t.run(format!("ln {file} by-llvm/file")).ok();
    t.llvm("llvm-objdump --offloading file").inside("by-llvm").ok();
    take_files(t, "by-llvm")
        .into_iter()
        .filter(|it| it.starts_with(b"\x7fELF\x02\x01\x01\x40"))
        .collect()
}

pub(super) fn a_hip_library_loads(t: &Scratch) {
    let (library, runtime) = (t.library().name, t.sdk_dir.lib_dir(&HIP));
    build_stand_in(t);
    edit(t, format!("--keep gfx90a:xnack- {library} -o edited.so")).ok();
    let expected = extracted(t, format!("--arch gfx90a:xnack- {library}"));
    assert_same_images(&extracted_by_llvm(t, "edited.so"), expected.clone());
    edit(t, "--compress edited.so -o compressed.so").ok();
    edit(t, "--strip-debug edited.so -o stripped.so").ok();
    for file in ["edited.so", "compressed.so", "stripped.so"] {
        assert_eq!(load(t, file).env("LD_LIBRARY_PATH", &runtime).ok().stderr, "");
    }
    for file in ["edited.so", "compressed.so"] {
        let both = t.run("true").env("LD_PRELOAD", format!("{STAND_IN}:./{file}"));
        assert_registers(t, both.env("LD_LIBRARY_PATH", &runtime), &expected);
    }
    let kernels = |file: &str| t.ours("offload-dump --kernels").arg(file).ok().stdout;
    assert!(kernels("stripped.so") == kernels("edited.so"));
}

fn compressed_bundles_stay_compressed(t: &Scratch) {
    let library = t.library().name;
    edit(t, format!("--keep gfx942,gfx1100 {library} -o edited.so")).ok();
    assert_keeps(t, "edited.so", library, "--arch gfx942,gfx1100");
    assert!(size(t, "edited.so") < size(t, library));
    edit(t, format!("--decompress {library} -o plain.so")).ok();
    assert_same_images(&extracted_by_llvm(t, "plain.so"), extracted(t, library));
}

fn cubins_by_cuobjdump(t: &Scratch, file: &str, flags: &str) -> Vec<Vec<u8>> {
    t.run("mkdir by-nvidia").ok();
    t.tool(&CUDA_13, format!("cuobjdump {flags} -xelf all ../{file}")).inside("by-nvidia").ok();
    take_files(t, "by-nvidia")
}

fn a_cuda_library_loads(t: &Scratch) {
    let library = t.library().name;
    for options in ["", "--decompress", "--compress=zstd", "--compress=lz4"] {
        edit(t, format!("--keep sm_86 {options} {library} -o edited.so")).ok();
        assert_same_images(
            &cubins_by_cuobjdump(t, "edited.so", ""),
            extracted(t, format!("--kind cubin --arch sm_86 {library}")),
        );
        assert!(size(t, "edited.so") < size(t, library));
        assert_eq!(load(t, "edited.so").ok().stderr, "");
    }
    edit(t, format!("--decompress {library} -o plain.so")).ok();
    assert_keeps(t, "plain.so", library, "");
    assert_eq!(t.run("strip plain.so").ok().stderr, "");
    assert_eq!(load(t, "plain.so").ok().stderr, "");
}

fn a_static_library_equals_nvprunes(t: &Scratch) {
    let library = t.library().name;
    edit(t, format!("--keep sm_80 {library} -o ours.a")).ok();
    t.tool(&CUDA_TOOLS, format!("nvprune -arch sm_80 {library} -o theirs.a")).ok();
    assert!(size(t, "ours.a") <= size(t, "theirs.a"));
    assert_same_images(
        &cubins_by_cuobjdump(t, "ours.a", "-all"),
        cubins_by_cuobjdump(t, "theirs.a", "-all"),
    );
    let symbols = |file: &str| t.run("nm --print-armap --just-symbols").arg(file).ok().stdout;
    assert!(symbols("ours.a") == symbols(library));
}

fn sycl_images_survive_both_ways(t: &Scratch) {
    let library = t.library().name;
    edit(t, format!("--decompress {library} -o plain.so")).ok();
    edit(t, "--compress plain.so -o again.so").ok();
    assert!(size(t, library) < size(t, "plain.so") && size(t, "again.so") < size(t, "plain.so"));
    assert_has(&dump(t, "--versions again.so").ok().stdout, &["DPC++ with zstd"]);
    ["plain.so", "again.so"].iter().for_each(|file| assert_keeps(t, file, library, ""));
}

/// The variables are for that program alone, and not for the one that enters sid's tree.
fn preloading<'a>(t: &'a Scratch, libraries: &str, program: &str) -> Cmd<'a> {
    t.run(format!("env LD_BIND_NOW=1 LD_LIBRARY_PATH=. LD_PRELOAD={libraries} {program}"))
}

/// Loads a library with its real runtime. Empty functions stand in for whatever else is not installed.
fn assert_loads_alone(t: &Scratch, library: &str, runtime: &str) {
    let listing = preloading(t, runtime, &format!("ldd -r {library}")).ok().stdout;
    let symbols = listing.lines().filter_map(|it| it.strip_prefix("undefined symbol: "));
    let symbols = BTreeSet::from_iter(symbols.filter_map(|it| it.split(['\t', ',']).next()));
    assert!(!symbols.iter().any(|it| it.starts_with("__hip") || it.starts_with("__sycl")));
    let functions = symbols.iter().map(|it| format!("void {it}(void) {{}}\n"));
    t.write("rest.c", &String::from_iter(functions));
    t.clang("-shared -fPIC rest.c -o rest.so").ok();
    for absent in listing.lines().filter_map(|it| it.trim().strip_suffix(" => not found")) {
        t.run("ln -sf rest.so").arg(absent).ok();
    }
    let load = preloading(t, &format!("{runtime}:rest.so:{library}"), "true");
    assert_eq!(load.ok().stderr, "");
}

fn jax_loads(t: &Scratch) {
    let library = t.library().name;
    build_stand_in(t);
    // The real one would bring rocBLAS, which registers its own code.
    t.run("ln -s").arg(STAND_IN).arg("libhipblas.so.2").ok();
    edit(t, format!("--keep gfx90a {library} -o edited.so")).ok();
    assert_loads_alone(t, "edited.so", "libamdhip64.so");
    let watched = preloading(t, &format!("{STAND_IN}:libamdhip64.so:rest.so:edited.so"), "true");
    assert_registers(t, watched, &extracted(t, format!("--arch gfx90a {library}")));
}

fn onemkl_loads(t: &Scratch) {
    edit(t, format!("--decompress {} -o plain.so", t.library().name)).ok();
    edit(t, "--compress plain.so -o again.so").ok();
    ["plain.so", "again.so"].iter().for_each(|it| assert_loads_alone(t, it, "./libsycl.so.9"));
}

fn groups_are_taken_apart(t: &Scratch) {
    crate::cases::dump::inputs::fatbin(t, "plain.fatbin", "80.cubin 90.cubin 90.ptx", "none");
    t.write("group.fatbin", &handmade::fatbin_group(&t.read("plain.fatbin")));
    assert_has(
        &edit(t, "--keep sm_90 --compress group.fatbin -o edited.fatbin").ok().stderr,
        &["CUDA 12.4"],
    );
    assert_same_images(&cubins_by_cuobjdump(t, "edited.fatbin", ""), [t.read("90.cubin")]);
}
