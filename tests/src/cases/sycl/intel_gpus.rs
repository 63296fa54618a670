//! `spir64_gen` and `intel_gpu_*`, compiled by ocloc and never run.

use super::{ANSWER, STORE, assert_answers, assert_packs_by_itself, build_ask, bundle_ids};
use super::{dpcpp, holds, image_targets, ours};
use crate::harness::{Scratch, assert_has, assert_lacks, cases, images};

cases! {
    a_device_beside_the_cpu: [DPCPP, OCLOC, TOOLS];
    aliases_name_devices: [DPCPP, OCLOC, TOOLS];
    a_device_reaches_only_ocloc: [DPCPP, OCLOC];
    without_ocloc_the_job_is_only_planned: [DPCPP];
}

/// The families of Skylake and of Tiger Lake, as a device binary numbers them.
const GEN_9: u32 = 12;
const GEN_12_LP: u32 = 18;

/// The family that each Intel GPU image of `file` states for itself, sorted.
fn families(t: &Scratch, file: &str, kernel: &str) -> Vec<u32> {
    let mut families = Vec::new();
    for (_, image) in images::sycl(&t.read(file)).iter().filter(|image| image.0 == "spir64_gen") {
        // It starts with a magic number, a version and the family.
        let binary = images::section(image, "Intel(R) OpenCL Device Binary");
        assert!(binary.starts_with(b"CTNI") && holds(binary, kernel), "no code for {kernel}");
        families.push(u32::from_le_bytes(*binary[8..].first_chunk().unwrap()));
    }
    families.sort_unstable();
    families
}

fn a_device_beside_the_cpu(t: &Scratch) {
    let targets = "-O2 -fsycl-targets=spir64,spir64_gen";
    build_ask(t);
    ours(t, format!("{targets} -c sycl_answer.cpp sycl_triple.cpp"));
    let link = t.cxx("-fsycl ask.o sycl_answer.o sycl_triple.o").args(targets);
    assert_packs_by_itself(link.extend(["-Xsycl-target-backend=spir64_gen", "-device tgllp"]));
    assert_eq!(image_targets(t, "a.out"), ["spir64", "spir64_gen"]);
    assert_eq!(families(t, "a.out", ANSWER), [GEN_12_LP]);
    assert_answers(t);

    for flag in ["-Xsycl-target-backend", "-Xs"] {
        let build = t.cxx("-fsycl -fsycl-targets=spir64_gen -fPIC -shared sycl_bare.cpp");
        assert_packs_by_itself(build.extend([flag, "-device skl"]));
        assert_eq!(families(t, "a.out", STORE), [GEN_9]);
        t.remove("a.out");
    }
}

fn aliases_name_devices(t: &Scratch) {
    let targets = "-fsycl-targets=intel_gpu_tgllp,intel_gpu_skl";
    let [theirs, ours] = [dpcpp, ours].map(|compile| {
        compile(t, format!("{targets} -fPIC -c sycl_bare.cpp"));
        ours(t, format!("{targets} -shared sycl_bare.o -o bare.so"));
        assert_eq!(families(t, "bare.so", STORE), [GEN_9, GEN_12_LP]);
        bundle_ids(t, "sycl_bare.o")
    });
    assert_eq!(ours, theirs);
}

fn a_device_reaches_only_ocloc(t: &Scratch) {
    let targets = "-fsycl -fsycl-targets=spir64_x86_64,spir64_gen,spir64";
    t.cxx(targets).args("-c sycl_bare.cpp").ok();
    for flag in ["-Xsycl-target-backend=spir64_gen", "-Xs"] {
        let plan = t.cxx(targets).args("-### sycl_bare.o").extend([flag, "-device tgllp"]);
        let jobs = plan.ok().stderr;
        let (ocloc, others): (Vec<_>, Vec<_>) = jobs.lines().partition(|job| job.contains("ocloc"));
        assert_has(&ocloc.concat(), &["\"-device\" \"tgllp\""]);
        assert_has(&others.concat(), &["opencl-aot"]);
        assert_lacks(&others.concat(), &["\"-device\"", "-device tgllp"]);
    }
}

fn without_ocloc_the_job_is_only_planned(t: &Scratch) {
    let nothing = t.path("nothing");
    let without_ocloc = |args| {
        let command = t.cxx("-fsycl -fsycl-targets=intel_gpu_tgllp").args(args);
        command.env("OFFLOAD_SDK_DIR", &nothing).env("PATH", &nothing)
    };
    without_ocloc("-fPIC -c sycl_bare.cpp").ok();
    assert_has(&without_ocloc("-### -shared sycl_bare.o").ok().stderr, &["ocloc", "tgllp"]);
    without_ocloc("-shared sycl_bare.o").refused(&["ocloc"]);
}
