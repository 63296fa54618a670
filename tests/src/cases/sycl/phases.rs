//! `-ccc-print-phases` for SYCL.

use super::{AMD, NVIDIA};
use crate::harness::{Scratch, assert_has, cases};

cases! {
    phases_pair_processors_with_their_triples: [];
    device_phases_equal_dpcpps: [DPCPP];
}

/// The processors are named in the opposite order to their triples.
fn two_gpus() -> String {
    format!(
        "-fsycl -fsycl-targets={NVIDIA},{AMD} -Xsycl-target-backend={AMD} --offload-arch=gfx908 \
         -Xsycl-target-backend={NVIDIA} --offload-arch=sm_86 -c cube.cpp -o out.o"
    )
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
