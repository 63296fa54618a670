//! Files that are cut short, damaged, unknown or without device code.

use super::handmade::{self, FATBIN_HEADER, patched, position};
use super::inputs::{fatbin, hip_bundle, hip_object, object_with, offload_binary};
use super::output::VIEWS;
use super::{TWO, arches, dump, field, listed};
use crate::cases::BARE_TWO;
use crate::harness::{Scratch, assert_has, cases, images};

cases! {
    truncated_containers: [LLVM_22, CUDA_13];
    truncated_hosts: [LLVM_19; NVJPEG_DLL, JAX_WHEEL];
    a_damaged_member_hides_no_other: [LLVM_19];
    a_damaged_container_hides_no_other: [LLVM_19, CUDA_13];
    a_damaged_payload_is_found_only_when_it_is_expanded: [CUDA_13];
    huge_sizes_and_counts_allocate_nothing: [LLVM_22, CUDA_13];
    nesting_has_a_limit: [LLVM_19];
    unknown_processors_are_listed_as_they_are: [LLVM_19, CUDA_13];
    unknown_kinds_are_listed_as_they_are: [LLVM_19, CUDA_13];
    a_file_without_device_code_says_so: [LLVM_19];
    a_file_of_no_known_format: [];
    a_missing_file_hides_no_other: [LLVM_19];
}

/// Makes `bundle`, `compressed`, `binary` and `fatbin`.
fn containers(t: &Scratch) {
    hip_bundle(t, "bundle", "gfx906,gfx90a");
    t.clang(BARE_TWO)
        .args("--offload-device-only --offload-compress -c kernel.hip -o compressed")
        .ok();
    offload_binary(t, "binary", "kernel.hip", "gfx906");
    fatbin(t, "fatbin", "80.cubin 90.cubin", "size");
}

fn truncated_containers(t: &Scratch) {
    containers(t);
    for file in ["bundle", "compressed", "binary", "fatbin"] {
        let whole = t.read(file);
        for length in [24, 31, 40, 90, whole.len() / 2, whole.len() - 9] {
            let name = format!("{file}-{length}");
            t.write(&name, &whole[..length]);
            for view in ["--offloading", "--summary", "--kernels", "--extract out"] {
                assert_has(&dump(t, view).arg(&name).fails().stderr, &[&name, "offset"]);
            }
        }
    }
}

fn truncated_hosts(t: &Scratch) {
    hip_object(t);
    t.llvm("llvm-ar rcs kernel.a kernel.o").ok();
    t.clang(BARE_TWO).args("-flto -c kernel.hip -o kernel.bc").ok();
    let wheel = xtask::sdk::libraries::JAX_WHEEL.name;
    for file in ["kernel.o", "kernel.a", "kernel.bc", t.library().name, wheel] {
        let whole = t.read(file);
        let name = format!("cut-{file}");
        t.write(&name, &whole[..whole.len() / 2]);
        assert_has(&dump(t, &name).fails().stderr, &[&name]);
    }
}

fn a_damaged_member_hides_no_other(t: &Scratch) {
    hip_object(t);
    let whole = t.read("kernel.o");
    object_with(t, "bad.o", ".hip_fatbin", &images::section(&whole, ".hip_fatbin")[..60]);
    t.llvm("llvm-ar rc both.a bad.o kernel.o").ok();
    t.write("both.whl", &handmade::zip(&[("bad.o", &t.read("bad.o")), ("kernel.o", &whole)]));
    for file in ["both.a", "both.whl"] {
        let output = dump(t, file).fails();
        assert_has(&output.stderr, &[file, "bad.o", "offset"]);
        assert_eq!(field(&output.stdout, "arch"), TWO);
    }
}

fn a_damaged_container_hides_no_other(t: &Scratch) {
    const PAGE: usize = 4096;
    containers(t);
    // The bundle's count of entries, and the first entry's header size or string count.
    for (file, section, offset) in [
        ("bundle", ".hip_fatbin", 28),
        ("fatbin", ".nv_fatbin", FATBIN_HEADER + 4),
        ("binary", ".llvm.offloading", 48),
    ] {
        let mut whole = t.read(file);
        if file == "bundle" {
            whole.resize(whole.len().next_multiple_of(PAGE), 0);
        }
        let damaged = patched(&whole, offset, &[0x7f; 4]);
        object_with(t, "three.o", section, &[&whole[..], &damaged, &whole].concat());
        let output = dump(t, "three.o").fails();
        assert_has(&output.stderr, &["three.o", "offset"]);
        assert_eq!(field(&output.stdout, "arch").len(), 2 * arches(t, file).len(), "in {section}");
    }
}

fn a_damaged_payload_is_found_only_when_it_is_expanded(t: &Scratch) {
    fatbin(t, "whole", "80.cubin 90.cubin", "size");
    let whole = t.read("whole");
    t.write("damaged", &patched(&whole, position(&whole, b"\x28\xb5\x2f\xfd"), &[0; 16]));
    assert_eq!(arches(t, "damaged"), ["sm_80", "sm_90"]);

    let output = dump(t, "--kernels damaged").fails();
    assert_has(&output.stderr, &["damaged", "offset"]);
    assert_has(&output.stdout, &["sm_90", "idle"]);
    assert_has(&dump(t, "--extract out damaged").fails().stderr, &["damaged", "offset"]);
    assert_eq!(t.files_below("out").len(), 1);
}

fn huge_sizes_and_counts_allocate_nothing(t: &Scratch) {
    containers(t);
    for (file, field, offset) in [
        ("bundle", "count", 24),
        ("bundle", "id-length", 48),
        ("compressed", "total-size", 8),
        ("compressed", "expanded-size", 16),
        ("binary", "size", 8),
        ("binary", "string-count", 48),
        ("binary", "image-size", 64),
        ("fatbin", "size", 8),
        ("fatbin", "payload-size", FATBIN_HEADER + 8),
        ("fatbin", "expanded-size", FATBIN_HEADER + 56),
    ] {
        for value in [1 << 30, 1 << 50, u64::MAX] {
            let name = format!("{file}-{field}-{value}");
            t.write(&name, &patched(&t.read(file), offset, &value.to_le_bytes()));
            let errors = dump(t, "--extract out").arg(&name).with_little_memory().fails().stderr;
            assert_has(&errors, &[&name, "offset"]);
        }
    }
}

fn nesting_has_a_limit(t: &Scratch) {
    hip_object(t);
    t.llvm("llvm-ar rc kernel.a kernel.o").ok();
    let mut nest = handmade::zip(&[("kernel.a", &t.read("kernel.a"))]);
    t.write("shallow.whl", &nest);
    assert_eq!(arches(t, "shallow.whl"), TWO);

    for _ in 0..100 {
        nest = handmade::zip(&[("inner.whl", &nest)]);
    }
    t.write("deep.whl", &nest);
    assert_has(&dump(t, "deep.whl").fails().stderr, &["deep.whl", "nest"]);

    t.llvm("llvm-ar rcT self.a kernel.o").ok();
    t.write("kernel.o", &t.read("self.a"));
    assert_has(&dump(t, "self.a").fails().stderr, &["self.a", "kernel.o"]);
}

fn unknown_processors_are_listed_as_they_are(t: &Scratch) {
    hip_bundle(t, "bundle", "gfx1030");
    let bundle = t.read("bundle");
    t.write("bundle", &patched(&bundle, position(&bundle, b"gfx1030"), b"gfx9999"));
    offload_binary(t, "binary", "kernel.hip", "abacus");
    fatbin(t, "fatbin", "80.cubin", "none");
    t.write("fatbin", &patched(&t.read("fatbin"), FATBIN_HEADER + 28, &[250]));

    assert_eq!(arches(t, "bundle binary fatbin"), ["abacus", "gfx9999", "sm_250"]);
    assert_has(
        &dump(t, "--summary bundle binary fatbin").ok().stdout,
        &["abacus", "gfx9999", "sm_250"],
    );
    assert_has(&dump(t, "--runs-on gfx1030 bundle").fails().stdout, &["gfx9999"]);
}

fn unknown_kinds_are_listed_as_they_are(t: &Scratch) {
    fatbin(t, "fatbin", "80.cubin 90.cubin", "none");
    t.write("fatbin", &patched(&t.read("fatbin"), FATBIN_HEADER, &[0x40]));
    assert_eq!(arches(t, "fatbin"), ["sm_80", "sm_90"]);
    let kinds = listed(t, "fatbin", "kind").concat();
    assert!(kinds.contains("64") || kinds.contains("0x40"), "the kind's number is not in {kinds}");

    hip_bundle(t, "bundle", "gfx1030");
    let bundle = t.read("bundle");
    t.write("bundle", &patched(&bundle, position(&bundle, b"hipv4"), b"novel"));
    assert_eq!(listed(t, "bundle", "producer"), ["novel"]);
}

fn a_file_without_device_code_says_so(t: &Scratch) {
    t.clang("-c idle.c").ok();
    t.llvm("llvm-ar rcs idle.a idle.o").ok();
    t.write("idle.whl", &handmade::zip(&[("idle.o", &t.read("idle.o"))]));
    t.write("tree/idle.o", &t.read("idle.o"));
    for file in ["idle.o", "idle.a", "idle.whl", "tree"] {
        for view in &VIEWS[..3] {
            assert_has(&dump(t, view).arg(file).ok().stderr, &[file, "no device code"]);
        }
        // A packager's check must not pass because the device code was lost.
        let answer = dump(t, "--runs-on gfx906").arg(file).fails();
        assert_has(&(answer.stdout + &answer.stderr), &["no device code"]);
    }
}

fn a_file_of_no_known_format(t: &Scratch) {
    t.write("empty", "");
    for file in ["idle.c", "empty"] {
        assert_has(&dump(t, file).fails().stderr, &[file]);
    }
}

fn a_missing_file_hides_no_other(t: &Scratch) {
    hip_object(t);
    let output = dump(t, "missing.o kernel.o").fails();
    assert_has(&output.stderr, &["missing.o", "No such file"]);
    assert_eq!(field(&output.stdout, "arch"), TWO);
}
