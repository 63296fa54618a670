//! SYCL through DPC++'s front end. Each compile takes seconds, so a case uses its objects well.

use super::packing::assert_packs_by_itself;
use super::{AMD, NVIDIA};
use crate::harness::{Scratch, assert_has, cases, images};

cases! {
    runs_on_the_cpu: [DPCPP, TOOLS];
    our_object_links_with_either_driver: [DPCPP];
    dpcpp_object_links_with_ours: [DPCPP];
    gpu_object_has_a_bundle_for_each_target: [DPCPP];
    phases_pair_processors_with_their_triples: [];
    device_phases_equal_dpcpps: [DPCPP];
}

fn runs_on_the_cpu(t: &Scratch) {
    assert_packs_by_itself(t.cxx("-fsycl -O2 vector_add.cpp"));
    assert_sums_are_right(t);
    assert_has(&t.ours("offload-dump a.out").ok().stdout, &["spir64"]);
}

fn our_object_links_with_either_driver(t: &Scratch) {
    // Without --offload-clang, the driver has to find DPC++.
    t.ours("offload-c++ -fsycl -c vector_add.cpp").ok();
    t.ours("offload-c++ -fsycl vector_add.o").ok();
    assert_sums_are_right(t);
    t.clangxx("-fsycl vector_add.o").extend(t.runtime_flags()).ok();
    assert_sums_are_right(t);
}

fn dpcpp_object_links_with_ours(t: &Scratch) {
    t.clangxx("-fsycl -c vector_add.cpp").ok();
    t.cxx("-fsycl vector_add.o").ok();
    assert_sums_are_right(t);
}

fn assert_sums_are_right(t: &Scratch) {
    assert_has(&t.run("./a.out").ok().stdout, &["1024 of 1024", "PASS"]);
}

/// The processors are named in the opposite order to their triples.
fn two_gpus() -> String {
    format!(
        "-fsycl -fsycl-targets={NVIDIA},{AMD} -Xsycl-target-backend={AMD} --offload-arch=gfx908 \
         -Xsycl-target-backend={NVIDIA} --offload-arch=sm_86 -c cube.cpp -o out.o"
    )
}

fn gpu_object_has_a_bundle_for_each_target(t: &Scratch) {
    let bundles = || {
        let object = t.read("out.o");
        let names = images::section_names(&object).into_iter();
        let ids = names.filter_map(|name| name.strip_prefix("__CLANG_OFFLOAD_BUNDLE__"));
        ids.map(str::to_owned).collect::<std::collections::BTreeSet<_>>()
    };
    t.cxx(two_gpus()).args("-nogpulib").ok();
    let ours = bundles();
    assert!(ours.contains(&format!("sycl-{NVIDIA}-sm_86")), "{ours:?}");
    t.clangxx(two_gpus()).args("-nogpulib").ok();
    assert_eq!(ours, bundles());
}

fn phases_pair_processors_with_their_triples(t: &Scratch) {
    let phases = t.ours("offload-cc -ccc-print-phases").args(two_gpus()).ok().stderr;
    let actions: Vec<_> =
        phases.lines().map(|line| line.trim_start_matches([' ', '|', '+', '-'])).collect();
    let kinds: Vec<_> = actions.iter().map(|line| line.split([' ', ',']).nth(1).unwrap()).collect();
    assert_eq!(
        kinds.join(" "),
        "input preprocessor compiler offload input preprocessor compiler offload \
         input append-footer preprocessor offload compiler backend assembler clang-offload-bundler"
    );
    assert_has(actions[3], &["\"device-sycl (nvptx64-nvidia-cuda:sm_86)\" {2}"]);
    assert_has(actions[7], &["\"device-sycl (amdgcn-amd-amdhsa:gfx908)\" {6}"]);
    assert_has(actions[11], &["{10}", "\"device-sycl (amdgcn-amd-amdhsa:gfx908)\" {6}"]);
    assert_eq!(actions[15], "15: clang-offload-bundler, {3, 7, 14}, object, (host-sycl)");
}

/// This DPC++ has no `append-footer` action, so only the device branches can be compared.
fn device_phases_equal_dpcpps(t: &Scratch) {
    let [ours, theirs] = [t.cxx(two_gpus()), t.clangxx(two_gpus())].map(|command| {
        let phases = command.args("-ccc-print-phases").ok().stderr;
        let actions = phases.lines().map(|line| line.trim_start_matches([' ', '|', '+', '-']));
        actions.take(8).map(str::to_owned).collect::<Vec<_>>()
    });
    assert_eq!(ours, theirs);
}
