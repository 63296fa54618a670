//! CUDA, as `cuobjdump` sees it.

use std::collections::BTreeMap;

use xtask::sdk::{CUDA, joined};

use crate::cases::BARE_CUDA;
use crate::harness::images::{self, Images};
use crate::harness::{Scratch, assert_has, assert_lacks, cases};

cases! {
    cubins_and_ptx_equal_clangs: [LLVM_19, CUDA] [LLVM_22, CUDA] [LLVM_21, CUDA] [LLVM_23, CUDA];
    ptx_is_included_as_asked: [LLVM_19, CUDA] [LLVM_22, CUDA] [LLVM_21, CUDA] [LLVM_23, CUDA];
    preprocessed_text_equals_clangs: [LLVM_22, CUDA] [LLVM_21, CUDA] [LLVM_23, CUDA];
    a_program_links_and_starts: [LLVM_19, CUDA];
    calls_cross_files_and_archives: [LLVM_19, CUDA] [LLVM_22, CUDA] [LLVM_21, CUDA] [LLVM_23, CUDA];
    the_old_drivers_objects_need_their_device_link: [LLVM_19, CUDA];
    ptxas_gets_its_flags: [LLVM_19, CUDA];
    compression_is_as_clangs: [LLVM_19, CUDA] [LLVM_22, CUDA] [LLVM_21, CUDA] [LLVM_23, CUDA];
}

const TWO: &str = "--offload-arch=sm_80,sm_90a";

/// The cubins and the PTX in a file, by the end of the names that `cuobjdump` gives them.
pub(super) fn extracted(t: &Scratch, file: &str) -> Images {
    let names = t.files_made_by(|| t.tool(&CUDA, "cuobjdump -xelf all -xptx all").arg(file).ok());
    let take = |name: &String| {
        let code = t.read(name);
        t.remove(name);
        (name[name.rfind("sm_").unwrap()..].to_owned(), code)
    };
    BTreeMap::from_iter(names.iter().map(take))
}

fn cubins_and_ptx_equal_clangs(t: &Scratch) {
    let args = format!("{TWO} -O2 -cuid=unit --cuda-include-ptx=all -c scale.cu");
    let [clangs, ours] = [t.clangxx(&args), t.cxx(&args)].map(|compile| {
        compile.ok();
        let mut images = extracted(t, "scale.o");
        // NVIDIA's packer strips the comments and the indentation of PTX.
        assert!(images.remove("sm_80.ptx").and(images.remove("sm_90a.ptx")).is_some());
        images
    });
    assert_eq!(images::names(&ours), ["sm_80.cubin", "sm_90a.cubin"]);
    images::assert_same(&ours, &clangs);
}

fn ptx_is_included_as_asked(t: &Scratch) {
    t.write("idle.cu", "__global__ void idle() {}");
    for flags in [
        "",
        "--cuda-include-ptx=sm_90a",
        "--no-cuda-include-ptx=all",
        "--no-cuda-include-ptx=all --cuda-include-ptx=sm_80",
    ] {
        let args = format!("{TWO} {BARE_CUDA} {flags} -c idle.cu");
        let [clangs, ours] = [t.clangxx(&args), t.cxx(&args)].map(|compile| {
            compile.ok();
            extracted(t, "idle.o")
        });
        assert_eq!(images::names(&ours), images::names(&clangs));
    }
}

fn preprocessed_text_equals_clangs(t: &Scratch) {
    t.clangxx(TWO).args("-E scale.cu -o clangs.i").ok();
    t.cxx(TWO).extend(t.sdk_flags()).args("-E scale.cu -o ours.i").ok();
    assert!(t.read("ours.i") == t.read("clangs.i"), "the texts differ");
}

fn a_program_links_and_starts(t: &Scratch) {
    t.write("start.cpp", "int launch(float *); int main() { launch(nullptr); }");
    t.cxx(TWO).args("start.cpp -x cuda scale.cu").ok();
    assert_has(
        &t.tool(&CUDA, "cuobjdump -res-usage a.out").ok().stdout,
        &["sm_90a", "_Z5scalePfi"],
    );
    t.run("./a.out").ok();
}

fn calls_cross_files_and_archives(t: &Scratch) {
    t.write("twice.cu", "__device__ int twice(int x) { return 2 * x; }");
    t.write(
        "call.cu",
        "__device__ int twice(int);
        extern \"C\" __global__ void call(int *value) { *value = twice(*value); }
        int main() { call<<<1, 1>>>(nullptr); }",
    );
    t.cxx(TWO).args(BARE_CUDA).args("-fgpu-rdc --offload-new-driver -c twice.cu call.cu").ok();
    assert_has(&t.cxx("call.o").fails().stderr, &["twice"]);

    t.run("ar rc libtwice.a twice.o").ok();
    t.cxx("call.o -L. -ltwice").ok();
    let symbols = t.tool(&CUDA, "cuobjdump -symbols a.out").ok().stdout;
    assert_has(&symbols, &["sm_80", "sm_90a", "call", "_Z5twicei"]);
    assert_lacks(&symbols, &["U _Z5twicei"]);
    t.run("./a.out").ok();

    t.cxx("call.o -L. -ltwice -Xcuda-fatbinary --compress-all -o compressed").ok();
    images::assert_same(&extracted(t, "compressed"), &extracted(t, "a.out"));
    let size = |name| images::section(&t.read(name), ".nv_fatbin").len();
    assert!(size("compressed") < size("a.out") / 2);
}

fn the_old_drivers_objects_need_their_device_link(t: &Scratch) {
    t.write("start.cpp", "int launch(float *); int main() { launch(nullptr); }");
    t.write("idle.cpp", "int main() {}");
    t.cxx("--offload-arch=sm_80 -fgpu-rdc -nocudainc -c bare_scale.cu -o scale.o").ok();
    t.run("ar rc libscale.a scale.o").ok();
    t.cxx("start.cpp scale.o").refused(&["'scale.o'", "--offload-new-driver"]);
    t.cxx("start.cpp libscale.a").refused(&["'libscale.a(scale.o)'", "--offload-new-driver"]);
    t.cxx("idle.cpp libscale.a").ok();
    t.cxx("-r scale.o -o partial.o").ok();

    let symbols = t.run("nm -u scale.o").ok().stdout;
    let awaited = symbols.split_whitespace().find(|name| name.contains("LinkedBinary")).unwrap();
    t.write("linked.c", &format!("void {awaited}(void) {{}}"));
    t.cc("-c linked.c").ok();
    let runtime = joined("-L", &t.sdk_dir.cuda_toolkit().join("lib64"));
    t.cxx("start.cpp scale.o linked.o -lcudart").arg(runtime).ok();
}

fn compression_is_as_clangs(t: &Scratch) {
    let compile = format!("{TWO} -cuid=unit --cuda-include-ptx=all -nocudainc -c bare_scale.cu");
    let said = t.cxx(&compile).args("--offload-compress -o plain.o").ok().stderr;
    assert_has(&said, &["unused during compilation: '--offload-compress'"]);

    t.cxx(&compile).args("-Xcuda-fatbinary --compress-all -o scale.o").ok();
    images::assert_same(&extracted(t, "scale.o"), &extracted(t, "plain.o"));
    assert!(t.read("scale.o").len() < t.read("plain.o").len() / 2);
    t.cxx(&compile).args("-Xcuda-fatbinary --cicc").refused(&["-Xcuda-fatbinary --cicc"]);
}

fn ptxas_gets_its_flags(t: &Scratch) {
    let said = t.cxx(TWO).args("-Xcuda-ptxas -v -nocudainc -c bare_scale.cu").ok().stderr;
    assert_has(&said, &["ptxas info", "'sm_80'", "'sm_90a'"]);
}
