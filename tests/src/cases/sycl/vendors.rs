//! NVIDIA, AMD and SPIR-V in one command. Each image is judged by its own header.

use goblin::elf::Elf;
use goblin::elf::header::{EM_AMDGPU, EM_CUDA};
use xtask::sdk::CUDA;

use super::{AMD, ANSWER, NVIDIA, STORE, assert_answers, assert_valid_spirv, build_ask};
use super::{bundle_ids, dpcpp, holds, ours};
use crate::harness::{Scratch, assert_has, cases, images, symbols};

cases! {
    three_vendors_through_an_archive: [DPCPP, CUDA, ROCM_DEVICE_LIBS, TOOLS];
    several_processors_for_a_triple: [DPCPP, CUDA, ROCM_DEVICE_LIBS, TOOLS];
    aliases_name_processors: [DPCPP, CUDA, ROCM_DEVICE_LIBS, TOOLS];
    gpu_objects_need_no_sdk_with_nogpulib: [DPCPP, TOOLS];
}

/// The processors are named in the opposite order to their triples.
fn three_vendors() -> String {
    format!(
        "-fsycl-targets={NVIDIA},{AMD},spir64 -Xsycl-target-backend={AMD} --offload-arch=gfx908 \
         -Xsycl-target-backend={NVIDIA} --offload-arch=sm_86"
    )
}

/// The processor that a cubin or a code object is for, by its ELF header.
fn processor(code: &[u8]) -> String {
    let header = Elf::parse(code).unwrap().header;
    match (header.e_machine, header.e_flags & 0xff) {
        (EM_CUDA, number) => format!("sm_{number}"),
        (EM_AMDGPU, 0x30) => "gfx908".to_owned(),
        (EM_AMDGPU, 0x3f) => "gfx90a".to_owned(),
        other => panic!("an image is for the machine and processor {other:?}"),
    }
}

/// What `kernel` is compiled for in `file`, sorted.
fn processors(t: &Scratch, file: &str, kernel: &str) -> Vec<String> {
    let mut found = Vec::new();
    let mut gpu_code = Vec::new();
    for (target, image) in images::sycl(&t.read(file)) {
        match target {
            "nvptx64" => gpu_code.push(cubin(t, image)),
            "amdgcn" => {
                for (label, code) in images::hip_bundle(image) {
                    assert_eq!(processor(&code), label);
                    assert!(symbols::undefined(&code).is_empty(), "{label} is incomplete");
                    gpu_code.push(code);
                }
            }
            _ => {
                assert_valid_spirv(t, image, kernel);
                found.push(target.to_owned());
            }
        }
    }
    // For a GPU, a `SYCL_EXTERNAL` function can get an image that has no kernel.
    gpu_code.retain(|code| symbols::exported(code).contains(&kernel));
    found.extend(gpu_code.iter().map(|code| processor(code)));
    found.sort();
    found
}

/// The one cubin of a fat binary, as cuobjdump reads it. PTX for its processor must be there too.
fn cubin(t: &Scratch, fatbin: &[u8]) -> Vec<u8> {
    t.write("image.fatbin", fatbin);
    let files = t.files_made_by(|| t.tool(&CUDA, "cuobjdump -xelf all image.fatbin").ok());
    let [file] = &files[..] else { panic!("expected one cubin, but got {files:?}") };
    let cubin = t.read(file);
    t.remove(file);
    let ptx = t.tool(&CUDA, "cuobjdump -ptx image.fatbin").ok().stdout;
    assert_has(&ptx, &[&format!(".target {}", processor(&cubin))]);
    cubin
}

fn three_vendors_through_an_archive(t: &Scratch) {
    let flags = format!("-O2 {}", three_vendors());
    build_ask(t);
    ours(t, format!("{flags} -c sycl_answer.cpp"));
    dpcpp(t, format!("{flags} -c sycl_triple.cpp"));
    ours(t, format!("{flags} -c sycl_bare.cpp"));
    assert_eq!(bundle_ids(t, "sycl_answer.o"), bundle_ids(t, "sycl_triple.o"));
    t.run("ar rcs libanswer.a sycl_bare.o sycl_triple.o sycl_answer.o").ok();

    let assert_complete = || {
        assert_eq!(processors(t, "a.out", ANSWER), ["gfx908", "sm_86", "spir64"]);
        assert!(!holds(&t.read("a.out"), STORE), "the link took a member that nothing needs");
        assert_answers(t);
    };
    for link in [dpcpp, ours] {
        link(t, format!("{flags} ask.o libanswer.a"));
        assert_complete();
    }
    ours(t, "-O2 ask.o libanswer.a");
    assert_complete();
}

fn several_processors_for_a_triple(t: &Scratch) {
    let more = format!(
        "-Xsycl-target-backend={NVIDIA} --offload-arch=sm_70 \
         -Xsycl-target-backend={AMD} --offload-arch=gfx90a"
    );
    ours(t, format!("{} {more} -fPIC -shared sycl_bare.cpp -o bare.so", three_vendors()));
    assert_eq!(processors(t, "bare.so", STORE), ["gfx908", "gfx90a", "sm_70", "sm_86", "spir64"]);
}

fn aliases_name_processors(t: &Scratch) {
    let targets = "-fsycl-targets=amd_gpu_gfx90a,nvidia_gpu_sm_86,amd_gpu_gfx908,nvidia_gpu_sm_70";
    ours(t, format!("{targets} -fPIC -c sycl_bare.cpp -o ours.o"));
    dpcpp(t, format!("{targets} -fPIC -c sycl_bare.cpp -o dpcpps.o"));
    for (link, object) in [(dpcpp as fn(_, _), "ours.o"), (ours, "dpcpps.o"), (ours, "ours.o")] {
        link(t, format!("{targets} -shared {object} -o bare.so"));
        assert_eq!(processors(t, "bare.so", STORE), ["gfx908", "gfx90a", "sm_70", "sm_86"]);
    }
}

fn gpu_objects_need_no_sdk_with_nogpulib(t: &Scratch) {
    let compile = format!("{} -nogpulib -c sycl_bare.cpp", three_vendors());
    t.cxx("-fsycl -o ours.o").args(&compile).env("OFFLOAD_SDK_DIR", t.path("nothing")).ok();
    dpcpp(t, &compile);
    assert_eq!(bundle_ids(t, "ours.o"), bundle_ids(t, "sycl_bare.o"));
}
