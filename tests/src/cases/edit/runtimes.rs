//! Edited OpenMP and SYCL programs run on the CPU, with their real runtimes.

use super::{arches, assert_keeps, assert_same_images, edit, extracted, size};
use crate::cases::{AMD, NVIDIA, OMP_CPU, QUICK_LINK};
use crate::harness::{Scratch, assert_has, cases};

cases! {
    sycl: [DPCPP, CUDA, ROCM_DEVICE_LIBS];
    openmp: [LLVM_19, HIP, CUDA];
    an_added_sycl_image_runs: [DPCPP, CUDA];
    builds_for_intels_gpus_merge_if_they_name_them: [DPCPP, OCLOC];
    an_added_openmp_image_runs: [LLVM_19, HIP];
}

#[track_caller]
fn assert_offloads(t: &Scratch, program: &str) {
    let run = t.run(program).env("LD_LIBRARY_PATH", t.sdk_dir.lib_dir(&xtask::sdk::LLVM_19));
    assert_eq!(run.env("OMP_TARGET_OFFLOAD", "MANDATORY").ok().stdout, "42\n");
}

fn openmp(t: &Scratch) {
    let targets = format!(
        "-O1 -g -fopenmp -fopenmp-targets={AMD},{NVIDIA},x86_64-pc-linux-gnu -Xopenmp-target={AMD} -march=gfx90a -Xopenmp-target={NVIDIA} -march=sm_80 -Wno-unknown-cuda-version"
    );
    let answers = |program| assert_offloads(t, program);
    t.cc(&targets).args("-fPIC -c answer.c").ok();
    t.clang("-fPIC -c ask.c").ok();
    for (link, flags) in [
        (t.cc(&targets), "-fuse-ld=lld -no-pie"),
        (t.clang(&targets).extend(t.runtime_flags()), QUICK_LINK),
    ] {
        link.args(flags).args("ask.o answer.o").ok();
        edit(t, "--keep sm_86 a.out -o edited").ok();
        assert_keeps(t, "edited", "a.out", "--arch sm_80,x86_64");
        answers("./edited");
        let again = || edit(t, "--drop nvptx64 --strip-debug edited -o smaller");
        if flags.contains("lld") {
            assert_has(&again().ok().stderr, &["no room for more program headers"]);
            answers("./smaller");
        }
        again().arg("--move-containers").ok();
        assert!(size(t, "smaller") < size(t, "edited") && size(t, "edited") < size(t, "a.out"));
        t.run("strip smaller").ok();
        answers("./smaller");
    }
    edit(t, "--drop gfx90a,sm_80 --in-place answer.o").ok();
    t.cc("-fopenmp -fuse-ld=lld ask.o answer.o").ok();
    assert_eq!(arches(t, "a.out"), [""]);
    answers("./a.out");
}

fn sycl(t: &Scratch) {
    let targets = &format!(
        "-O2 -fsycl -fsycl-targets={AMD},spir64,{NVIDIA} -Xsycl-target-backend={AMD} --offload-arch=gfx90a -Xsycl-target-backend={NVIDIA} --offload-arch=sm_80"
    );
    let answers = |program: &str| assert_eq!(t.run(program).ok().stdout, "42\n");
    t.run("gcc -fPIC -c ask.c").ok();
    t.cxx(targets).args("-fPIC -c sycl_answer.cpp sycl_triple.cpp").ok();
    for link in [t.cxx(targets).arg("-no-pie"), t.clangxx(targets).extend(t.runtime_flags())] {
        link.args("ask.o sycl_answer.o sycl_triple.o").ok();
        answers("./a.out");
        edit(t, "--keep pvc,sm_86 a.out -o edited").ok();
        assert_keeps(t, "edited", "a.out", "--arch spir64,sm_80");
        answers("./edited");
        assert_has(&edit(t, "--keep pvc --compress edited -o compressed").ok().stderr, &["DPC++"]);
        assert!(size(t, "compressed") < size(t, "a.out"));
        assert_eq!(t.run("strip compressed").ok().stderr, "");
        answers("./compressed");
        edit(t, "--decompress --in-place compressed").ok();
        assert_keeps(t, "compressed", "a.out", "--arch spir64");
        answers("./compressed");
    }
    edit(t, "--drop gfx90a,sm_80 --in-place sycl_answer.o").ok();
    edit(t, "--drop gfx90a,sm_80 --in-place sycl_triple.o").ok();
    t.clangxx("-fsycl ask.o sycl_answer.o sycl_triple.o").extend(t.runtime_flags()).ok();
    answers("./a.out");
}

fn an_added_openmp_image_runs(t: &Scratch) {
    t.clang("-fPIC -c ask.c").ok();
    for (name, target) in [("gpu", "-fopenmp --offload-arch=gfx90a"), ("cpu", OMP_CPU)] {
        t.cc(target).args(format!("-O1 -fPIC -c answer.c -o {name}.o")).ok();
        t.cc(target).args(format!("-O1 -fuse-ld=lld -shared {name}.o -o {name}.so")).ok();
    }
    edit(t, "gpu.so --add cpu.so -o both.so").ok();
    t.clang("ask.o ./both.so").arg(QUICK_LINK).ok();
    assert_offloads(t, "./a.out");
    edit(t, "gpu.o --add cpu.o -o both.o").ok();
    t.cc("-fopenmp -O1 -fuse-ld=lld ask.o both.o").ok();
    assert_eq!(arches(t, "a.out").len(), 2);
    assert_offloads(t, "./a.out");

    edit(t, "gpu.so --add cpu.o -o out").refused(&["only one of the builds is linked"]);
    // A kernel's name has its source's inode in it.
    t.run("cp answer.c copy.c").ok();
    t.cc(OMP_CPU).args("-O1 -fPIC -fuse-ld=lld -shared copy.c -o copy.so").ok();
    edit(t, "gpu.so --add copy.so -o out").refused(&["the kernels differ", "inode"]);
}

/// The value of the constant reaches the kernel through the image's properties.
const WITH_A_CONSTANT: &str = r#"#include <cassert>
#include <sycl/detail/core.hpp>
#include <sycl/kernel_bundle.hpp>
#include <sycl/specialization_id.hpp>
#include <sycl/usm.hpp>
static constexpr sycl::specialization_id<int> constant(1);
extern "C" int answer() {
  sycl::queue queue;
  int *shared = sycl::malloc_shared<int>(1, queue);
  queue.submit([&](sycl::handler &handler) {
    handler.set_specialization_constant<constant>(42);
    handler.single_task<class NAME>([=](sycl::kernel_handler it) {
      assert(shared);
      *shared = it.get_specialization_constant<constant>();
    });
  }).wait();
  return *shared;
}"#;

fn an_added_sycl_image_runs(t: &Scratch) {
    let answers = |program: &str| assert_eq!(t.run(program).ok().stdout, "42\n");
    let gpu = &format!("-fsycl-targets={NVIDIA} -Xsycl-target-backend --offload-arch=sm_80");
    let build = |name: &str, flags: &str| {
        let flags = format!("-O2 -fsycl -fPIC {flags}");
        t.cxx(&flags).args(format!("-c constant.cpp -o {name}.o")).ok();
        t.cxx(&flags).args(format!("ask.o {name}.o -o {name}")).ok();
    };
    t.write("constant.cpp", WITH_A_CONSTANT);
    t.run("gcc -fPIC -c ask.c").ok();
    build("gpu", &format!("{gpu} -cuid=one"));
    build("cpu", "-cuid=one");
    edit(t, "gpu --add cpu -o both").ok();
    assert_same_images(&extracted(t, "both"), extracted(t, "gpu cpu"));
    answers("./both");
    edit(t, "--keep pvc --compress --in-place both").ok();
    answers("./both");
    edit(t, "gpu.o --add cpu.o -o both.o").ok();
    t.cxx("-O2 -fsycl ask.o both.o").ok();
    answers("./a.out");

    build("other", "-cuid=two");
    for files in ["gpu --add other", "gpu.o --add other.o"] {
        edit(t, files).args("-o out").refused(&["the variables differ", "constant", "-cuid="]);
    }
    t.run("sed -i s/4NAME/4MANE/g cpu").ok();
    edit(t, "gpu --add cpu -o out").refused(&["the kernels differ", "MANE"]);
}

fn builds_for_intels_gpus_merge_if_they_name_them(t: &Scratch) {
    let flags = "-O2 -fsycl -fPIC";
    t.cxx(flags).args("-fsycl-targets=spir64_gen -c sycl_bare.cpp").ok();
    for gpu in ["skl", "tgllp"] {
        t.cxx(flags)
            .args(format!("-shared -fsycl-targets=intel_gpu_{gpu} sycl_bare.cpp -o {gpu}.so"))
            .ok();
        let link = t.cxx(flags).args(format!("-shared sycl_bare.o -o unnamed-{gpu}.so"));
        link.args("-fsycl-targets=spir64_gen -Xs").arg(format!("-device {gpu}")).ok();
    }
    edit(t, "skl.so --add tgllp.so --add skl.so -o both.so").ok();
    assert_same_images(&extracted(t, "both.so"), extracted(t, "skl.so tgllp.so"));
    for first in ["skl.so", "unnamed-skl.so"] {
        edit(t, first).args("--add unnamed-tgllp.so -o out").refused(&["do not name their GPUs"]);
    }
    t.clangxx("-fsycl --offload-new-driver -fPIC -shared sycl_bare.cpp -o new.so").ok();
    edit(t, "--compress new.so -o out").refused(&["--offload-new-driver"]);
}
