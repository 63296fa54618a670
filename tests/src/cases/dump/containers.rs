//! Every container, and the images that stand alone.

use xtask::sdk::{CUDA, CUDA_13};

use super::inputs::{code_object, fatbin, hip_bundle, hip_object, offload_binary};
use super::{TWO, arches, assert_same_images, dump, extracted, field, handmade, listed, report};
use crate::cases::{AMD, BARE_TWO, NVIDIA};
use crate::harness::{Scratch, assert_has, cases, images};

cases! {
    bare_offload_binaries: [LLVM_19] [LLVM_22];
    offload_binary_v2: [LLVM_19];
    new_driver_hip_is_hip: [LLVM_19] [LLVM_22];
    binary_bundles: [LLVM_19] [LLVM_22];
    section_bundles: [LLVM_19] [LLVM_22];
    text_bundles: [LLVM_19] [LLVM_22];
    compressed_bundles_v1_to_v3: [LLVM_22];
    compressed_bundles_in_a_library: [LLVM_19] [LLVM_22];
    fatbins_with_each_compression: [CUDA_13];
    fatbin_groups: [CUDA_13];
    lto_ir: [CUDA];
    dpcpp_objects_and_libraries: [DPCPP];
    bare_code_objects: [LLVM_19];
    bare_cubins: [CUDA_13, CUDA];
    bare_spirv: [LLVM_22];
}

fn bare_offload_binaries(t: &Scratch) {
    let images = TWO.map(|processor| {
        let image = code_object(t, processor);
        offload_binary(t, processor, &format!("{processor}.co"), processor);
        image
    });
    t.write("both", &TWO.map(|name| t.read(name)).concat());
    assert_eq!(arches(t, "both"), TWO);
    assert_same_images(&extracted(t, "both"), images);
}

fn offload_binary_v2(t: &Scratch) {
    let images = TWO.map(|processor| code_object(t, processor));
    t.write("v2", &handmade::offload_binary_v2(&[(TWO[0], &images[0]), (TWO[1], &images[1])]));
    assert_eq!(arches(t, "v2"), TWO);
    assert_eq!(listed(t, "v2", "producer"), ["hip"; 2]);
    assert_same_images(&extracted(t, "v2"), images);
}

/// LLVM 21 gave HIP another number, so neither release's own tools name the other's images.
fn new_driver_hip_is_hip(t: &Scratch) {
    t.clang(BARE_TWO).args("--offload-new-driver -fgpu-rdc -c kernel.hip").ok();
    assert_eq!(listed(t, "kernel.o", "producer"), ["hip"; 2]);
}

fn binary_bundles(t: &Scratch) {
    hip_object(t);
    t.write("bare", images::section(&t.read("kernel.o"), ".hip_fatbin"));
    for file in ["kernel.o", "bare"] {
        let listing = dump(t, file).ok().stdout;
        for (number, arch) in TWO.iter().enumerate() {
            let block = format!(
                "\nOFFLOADING IMAGE [{number}]:\nkind            elf\narch            {arch}\n\
                triple          {AMD}\nproducer        hip\n"
            );
            assert_has(&listing, &[&block]);
        }
        assert_eq!(field(&listing, "arch"), TWO, "the empty host entry is no image");
    }
}

fn section_bundles(t: &Scratch) {
    t.clang(BARE_TWO).args("--no-offload-new-driver -fgpu-rdc -c kernel.hip").ok();
    assert_eq!(arches(t, "kernel.o"), TWO);
    assert_eq!(listed(t, "kernel.o", "kind"), ["llvm ir"; 2]);
}

fn text_bundles(t: &Scratch) {
    for mode in ["-E", "-S", "-S -emit-llvm"] {
        let flags = "--offload-device-only --gpu-bundle-output kernel.hip -o text";
        t.clang(BARE_TWO).args(mode).args(flags).ok();
        assert_has(&t.text("text"), &["__CLANG_OFFLOAD_BUNDLE____START__"]);
        assert_eq!(arches(t, "text"), TWO);
    }
}

fn compressed_bundles_v1_to_v3(t: &Scratch) {
    let images = TWO.map(|processor| code_object(t, processor));
    for version in [2, 3] {
        t.llvm("clang-offload-bundler --type=bc --compress --input=gfx906.co --input=gfx90a.co")
            .args(format!("--targets=hipv4-{AMD}--gfx906,hipv4-{AMD}--gfx90a --output=v{version}"))
            .env("COMPRESSED_BUNDLE_FORMAT_VERSION", version.to_string())
            .ok();
    }
    t.write("v1", &handmade::compressed_bundle_v1(&t.read("v2")));

    for (version, file) in (1..).zip(["v1", "v2", "v3"]) {
        assert_eq!(t.read(file)[..5], [b'C', b'C', b'O', b'B', version]);
        let list = t.llvm("clang-offload-bundler --list --type=bc --input").arg(file);
        assert_has(&list.ok().stdout, &TWO);
        assert_eq!(arches(t, file), TWO);
        assert_same_images(&extracted(t, file), images.clone());
    }
}

fn compressed_bundles_in_a_library(t: &Scratch) {
    t.clang(BARE_TWO).args("--offload-compress -fPIC -c kernel.hip -o packed.o").ok();
    assert!(images::section(&t.read("packed.o"), ".hip_fatbin").starts_with(b"CCOB"));
    t.clang(BARE_TWO).args("-Dscale=other -Dfactor=another -fPIC -c kernel.hip -o plain.o").ok();
    t.llvm("ld.lld -shared packed.o plain.o -o mixed.so").ok();
    assert_eq!(arches(t, "mixed.so"), ["gfx906", "gfx906", "gfx90a", "gfx90a"]);
    assert_eq!(report::summary(t, "mixed.so").bundles, 2);
}

fn fatbins_with_each_compression(t: &Scratch) {
    const FLAGS: usize = handmade::FATBIN_HEADER + 41;
    let images = "80.cubin 90a.cubin 100f.cubin 120a.ptx";
    for (compression, flag) in [("none", 0), ("speed", 0x20), ("size", 0x80)] {
        fatbin(t, "fatbin", images, compression);
        assert_eq!(t.read("fatbin")[FLAGS], flag, "raw, LZ4 and zstd");

        let listing = dump(t, "fatbin").ok().stdout;
        assert_eq!(field(&listing, "arch"), ["sm_80", "sm_90a", "sm_100f", "sm_120a"]);
        assert_eq!(field(&listing, "kind"), ["cubin", "cubin", "cubin", "ptx"]);
        assert_eq!(field(&listing, "triple"), [NVIDIA; 4]);
        assert_eq!(field(&listing, "producer"), ["cuda"; 4]);
        assert_same_images(&extracted(t, "fatbin"), images.split(' ').map(|file| t.read(file)));
    }
}

fn fatbin_groups(t: &Scratch) {
    fatbin(t, "plain", "80.cubin 90a.cubin", "none");
    t.write("group.fatbin", &handmade::fatbin_group(&t.read("plain")));
    assert_has(&t.tool(&CUDA_13, "cuobjdump -lelf group.fatbin").ok().stdout, &["sm_80", "sm_90a"]);
    assert_eq!(arches(t, "group.fatbin"), ["sm_80", "sm_90a"]);
    assert_same_images(&extracted(t, "group.fatbin"), [t.read("80.cubin"), t.read("90a.cubin")]);
}

fn lto_ir(t: &Scratch) {
    t.write("idle.cu", "__global__ void idle() {}");
    t.tool(&CUDA, "nvcc -fatbin -rdc=true -gencode=arch=compute_80,code=lto_80 idle.cu").ok();
    assert_eq!(arches(t, "idle.fatbin"), ["sm_80"]);
    assert_has(&listed(t, "idle.fatbin", "kind")[0], &["lto"]);
    // It is opaque, which is not damage.
    dump(t, "--kernels idle.fatbin").ok();
    assert_eq!(extracted(t, "idle.fatbin").len(), 1);
    dump(t, "--runs-on sm_80 idle.fatbin").fails();
}

fn dpcpp_objects_and_libraries(t: &Scratch) {
    t.clangxx("-fsycl -fPIC -c sycl_bare.cpp").ok();
    assert_eq!(listed(t, "sycl_bare.o", "kind"), ["llvm ir"]);
    assert_eq!(listed(t, "sycl_bare.o", "producer"), ["sycl"]);

    t.clangxx("-fsycl -shared sycl_bare.o -o bare.so").extend(t.runtime_flags()).ok();
    t.run("strip bare.so -o stripped.so").ok();
    let library = t.read("bare.so");
    for file in ["bare.so", "stripped.so"] {
        assert_eq!(listed(t, file, "kind"), ["spir-v"]);
        let modules = images::sycl(&library).into_iter().map(|(_, module)| module.to_vec());
        assert_same_images(&extracted(t, file), modules);
    }
}

fn bare_code_objects(t: &Scratch) {
    hip_bundle(t, "bundle", "gfx803,gfx90a:sramecc+:xnack-,gfx11-generic");
    for (target, image) in images::hip_bundle(&t.read("bundle")) {
        t.write("image", &image);
        assert_eq!(arches(t, "image"), [target]);
        assert_eq!(listed(t, "image", "triple"), [AMD]);
    }
}

/// The two releases write different ABIs.
fn bare_cubins(t: &Scratch) {
    for sm in ["80", "90a"] {
        t.write("in.ptx", &format!(".version 8.0\n.target sm_{sm}\n.entry idle() {{ ret; }}\n"));
        for sdk in [&CUDA, &CUDA_13] {
            t.tool(sdk, format!("ptxas -arch=sm_{sm} in.ptx -o image")).ok();
            assert_eq!(arches(t, "image"), [format!("sm_{sm}")]);
            assert_eq!(listed(t, "image", "kind"), ["cubin"]);
        }
    }
}

fn bare_spirv(t: &Scratch) {
    t.write(
        "two.ll",
        "define spir_kernel void @_Z4idlev() { ret void }\n\
        define spir_func void @no_kernel() { ret void }\n",
    );
    t.llvm("llc -mtriple=spirv64 -filetype=obj two.ll -o image").ok();
    assert_eq!(listed(t, "image", "kind"), ["spir-v"]);
    let names: Vec<_> = report::kernels(t, "image").into_iter().map(|kernel| kernel.name).collect();
    assert_eq!(names, ["idle()"]);
}
