//! SYCL and SPIR-V, by topic. SYCL's headers take seconds, so a case uses its objects well.

mod bad_input;
mod cpu;
mod intel_gpus;
mod libraries;
mod options;
mod phases;
mod released;
mod runtimes;
mod upstream;
mod vendors;

use super::packing::assert_packs_by_itself;
use super::{AMD, NVIDIA};
use crate::harness::{Case, Scratch, images};

pub(super) const TOPICS: [&[Case]; 10] = [
    runtimes::CASES,
    cpu::CASES,
    vendors::CASES,
    libraries::CASES,
    options::CASES,
    intel_gpus::CASES,
    released::CASES,
    upstream::CASES,
    phases::CASES,
    bad_input::CASES,
];

/// The CPU, just in time and ahead of time.
const JIT_AND_AOT: &str = "-fsycl-targets=spir64,spir64_x86_64";

const SPIRV_MAGIC: &[u8] = b"\x03\x02\x23\x07";

/// The kernels of `sycl_answer.cpp` and `sycl_bare.cpp`.
const ANSWER: &str = "_ZTS6Answer";
const STORE: &str = "_ZTS5Store";

/// Runs our driver with `-fsycl`. It must succeed, and do the work with no packing tool.
#[track_caller]
fn ours(t: &Scratch, args: impl AsRef<str>) {
    assert_packs_by_itself(t.cxx("-fsycl --no-offload-cache").args(args));
}

/// Runs DPC++'s own driver with `-fsycl`. It must succeed.
#[track_caller]
fn dpcpp(t: &Scratch, args: impl AsRef<str>) {
    t.clangxx("-fsycl").args(args).extend(t.runtime_flags()).ok();
}

/// Builds `ask.o`, a `main` that prints what the kernel of `sycl_answer.cpp` computes.
fn build_ask(t: &Scratch) {
    t.run("gcc -fPIC -c ask.c").ok();
}

/// Runs `a.out`, which must print 42, and removes it.
#[track_caller]
fn assert_answers(t: &Scratch) {
    assert_eq!(t.run("./a.out").ok().stdout, "42\n");
    t.remove("a.out");
}

/// The target of each image in a program or a shared library, sorted.
fn image_targets(t: &Scratch, file: &str) -> Vec<String> {
    images::sycl(&t.read(file)).into_iter().map(|(target, _)| target.to_owned()).collect()
}

/// The IDs of an object's bundle sections, sorted.
fn bundle_ids(t: &Scratch, object: &str) -> Vec<String> {
    let object = t.read(object);
    let names = images::section_names(&object).into_iter();
    let ids = names.filter_map(|name| name.strip_prefix("__CLANG_OFFLOAD_BUNDLE__"));
    let mut ids: Vec<_> = ids.map(str::to_owned).collect();
    ids.sort();
    ids
}

fn holds(bytes: &[u8], text: &str) -> bool {
    bytes.windows(text.len()).any(|window| window == text.as_bytes())
}

/// `spirv-val` must accept the module, and `kernel` must be part of an entry point's name.
#[track_caller]
fn assert_valid_spirv(t: &Scratch, module: &[u8], kernel: &str) {
    t.write("module.spv", module);
    t.run("spirv-val module.spv").ok();
    let listing = t.run("spirv-dis module.spv").ok().stdout;
    let mut entry_points = listing.lines().filter(|line| line.contains("OpEntryPoint"));
    assert!(entry_points.any(|line| line.contains(kernel)), "there is no kernel {kernel}");
}
