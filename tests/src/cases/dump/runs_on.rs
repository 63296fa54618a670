//! `--runs-on`: each vendor's rules, and the answer in the exit status.

use xtask::sdk::libraries::{JAX_WHEEL, NVJPEG_11, NVJPEG_DLL, ROCRAND};

use super::inputs::{fatbin, hip_bundle, hip_object};
use super::{dump, handmade};
use crate::cases::BARE;
use crate::harness::{Scratch, assert_has, assert_lacks, cases};

cases! {
    amd_rules: [LLVM_22];
    the_newest_generics: [LLVM_23];
    amd_spirv_runs_on_any_amd_gpu: [LLVM_22];
    nvidia_rules: [CUDA_13];
    vendors_libraries: [; ROCRAND, NVJPEG_11, NVJPEG_DLL, JAX_WHEEL];
    a_list_needs_every_gpu: [LLVM_19];
    each_bundle_is_judged: [LLVM_19];
    wheels_and_directories_name_the_file_that_lacks_an_image: [LLVM_19];
    errors_are_neither_yes_nor_no: [LLVM_19];
    all_bundles_need_the_same_setting: [LLVM_19];
}

#[track_caller]
fn assert_runs_only_on(t: &Scratch, file: &str, runs: &str, does_not: &str) {
    for (gpus, status) in [(runs, 0), (does_not, 1)] {
        for gpu in gpus.split(' ') {
            dump(t, format!("--runs-on {gpu} {file}")).exits_with(status);
        }
    }
}

fn amd_rules(t: &Scratch) {
    for (targets, runs, does_not) in [
        ("gfx1100", "gfx1100", "gfx1101 gfx1030 sm_90"),
        ("gfx90a", "gfx90a gfx90a:xnack+ gfx90a:sramecc-:xnack-", "gfx908 gfx942"),
        ("gfx90a:xnack+", "gfx90a:xnack+ gfx90a:sramecc+:xnack+", "gfx90a:xnack-"),
        ("gfx90a:sramecc+:xnack-", "gfx90a:xnack-:sramecc+", "gfx90a:sramecc-:xnack-"),
        ("gfx90a:xnack+,gfx90a:xnack-", "gfx90a gfx90a:xnack+ gfx90a:xnack-", "gfx906"),
        ("gfx9-generic", "gfx900 gfx906 gfx90c", "gfx908 gfx90a gfx942"),
        ("gfx9-generic:xnack-", "gfx906:xnack-", "gfx906:xnack+"),
        ("gfx9-4-generic", "gfx942 gfx950", "gfx90a gfx900"),
        ("gfx10-3-generic", "gfx1030 gfx1036", "gfx1010 gfx1100"),
        ("gfx11-generic,gfx12-generic", "gfx1100 gfx1151 gfx1201", "gfx1030"),
    ] {
        hip_bundle(t, targets, targets);
        assert_runs_only_on(t, targets, runs, does_not);
    }
}

fn the_newest_generics(t: &Scratch) {
    for (target, runs, does_not) in [
        ("gfx11-7-generic", "gfx1170 gfx1172", "gfx1100"),
        ("gfx12-5-generic", "gfx1250 gfx1251", "gfx1201"),
        ("gfx13-generic", "gfx1310", "gfx1250"),
    ] {
        hip_bundle(t, target, target);
        assert_runs_only_on(t, target, runs, does_not);
    }
}

fn amd_spirv_runs_on_any_amd_gpu(t: &Scratch) {
    t.clang(BARE).args("--offload-arch=amdgcnspirv -use-spirv-backend -c kernel.hip").ok();
    assert_runs_only_on(t, "kernel.o", "gfx90a gfx1201", "sm_90");
}

fn nvidia_rules(t: &Scratch) {
    for (image, runs, does_not) in [
        ("80.cubin", "sm_80 sm_86 sm_89", "sm_75 sm_90 gfx90a"),
        ("86.cubin", "sm_86 sm_89", "sm_80 sm_90"),
        ("100.cubin", "sm_100 sm_103", "sm_90 sm_110 sm_120"),
        ("86.ptx", "sm_86 sm_90 sm_120", "sm_80 gfx90a"),
        ("90a.cubin", "sm_90", "sm_89 sm_100"),
        ("90a.ptx", "sm_90", "sm_100"),
        ("100a.cubin", "sm_100", "sm_103"),
        ("120f.cubin", "sm_120 sm_121", "sm_100"),
        ("100f.ptx", "sm_100 sm_103", "sm_90 sm_120"),
    ] {
        let file = format!("{image}.fatbin");
        fatbin(t, &file, image, "size");
        assert_runs_only_on(t, &file, runs, does_not);
    }
}

fn vendors_libraries(t: &Scratch) {
    assert_runs_only_on(t, ROCRAND.name, "gfx1030 gfx90a gfx906:xnack-", "gfx1100 gfx906:xnack+");
    assert_runs_only_on(t, NVJPEG_11.name, "sm_35 sm_90", "gfx90a");
    assert_runs_only_on(t, NVJPEG_DLL.name, "sm_75 sm_121", "sm_70");
    assert_runs_only_on(t, JAX_WHEEL.name, "gfx942 gfx1100", "gfx803");
}

fn a_list_needs_every_gpu(t: &Scratch) {
    hip_object(t);
    assert_runs_only_on(t, "kernel.o", "gfx906,gfx90a", "gfx906,gfx1100 gfx1100,gfx906");
    let answer = dump(t, "--runs-on gfx1100 kernel.o").fails().stdout;
    assert_has(&answer, &["kernel.o", "gfx1100", "gfx906", "gfx90a"]);
}

fn each_bundle_is_judged(t: &Scratch) {
    hip_object(t);
    let other = "--offload-arch=gfx90a,gfx1030 -Dscale=other -Dfactor=another -o other.o";
    t.clang(BARE).args("-fPIC -c kernel.hip").args(other).ok();
    t.llvm("ld.lld -shared kernel.o other.o -o both.so").ok();
    assert_runs_only_on(t, "both.so", "gfx90a", "gfx906 gfx1030");
    assert_has(&dump(t, "--runs-on gfx906 both.so").fails().stdout, &["gfx90a", "gfx1030"]);
}

fn wheels_and_directories_name_the_file_that_lacks_an_image(t: &Scratch) {
    t.write("tree/README", "no device code");
    hip_bundle(t, "tree/wide", "gfx906,gfx1100");
    hip_bundle(t, "tree/narrow", "gfx906,gfx908");
    let files = ["README", "wide", "narrow"].map(|name| (name, t.read(&format!("tree/{name}"))));
    t.write("tree.whl", &handmade::zip(&files.each_ref().map(|(name, file)| (*name, &file[..]))));
    for input in ["tree", "tree.whl"] {
        dump(t, "--runs-on gfx906").arg(input).ok();
        let answer = dump(t, "--runs-on gfx1100").arg(input).fails().stdout;
        assert_has(&answer, &["narrow", "gfx908"]);
        assert_lacks(&answer, &["README"]);
    }
}

fn errors_are_neither_yes_nor_no(t: &Scratch) {
    hip_bundle(t, "whole", "gfx906");
    t.write("cut", &t.read("whole")[..200]);
    for (args, named) in [
        ("gfx906 whole cut", "cut"),
        ("gfx906 whole missing", "missing"),
        ("radeon whole", "radeon"),
        ("gfx906:xnack whole", "xnack"),
    ] {
        assert_has(&dump(t, "--runs-on").args(args).exits_with(2).stderr, &[named]);
    }
}

fn all_bundles_need_the_same_setting(t: &Scratch) {
    for (name, targets) in [("any", "gfx90a"), ("on", "gfx90a:xnack+"), ("off", "gfx90a:xnack-")] {
        hip_bundle(t, name, targets);
    }
    dump(t, "--runs-on gfx90a any on").ok();
    hip_bundle(t, "both", "gfx90a:xnack+,gfx90a:xnack-");
    assert_has(&dump(t, "--runs-on gfx90a both on").ok().stdout, &["xnack+ in 2 of 2"]);
    assert_has(&dump(t, "--runs-on gfx90a on any off").exits_with(1).stdout, &["off: bundle 0"]);
}
