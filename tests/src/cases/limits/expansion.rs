//! Files that expand beyond a limit, alone or together.

use super::{GIB, assert_refused, bombs};
use crate::cases::dump::handmade::{patched, zip};
use crate::harness::{Scratch, cases};

cases! {
    a_compressed_bundle: [LLVM_19];
    many_compressed_bundles_in_one_file: [LLVM_19];
    a_compressed_bundles_table: [];
    an_image: [];
    an_image_that_lies_about_its_size: [];
    the_images_of_a_sycl_program: [LLVM_19];
    a_wheel: [];
    entries_that_share_their_bytes: [LLVM_19];
}

const UNBUNDLE: &str =
    "offload-bundler -unbundle -targets=hip-amdgcn-amd-amdhsa--gfx90a -output=unbundled";

fn a_compressed_bundle(t: &Scratch) {
    t.write("within.o", &bombs::bundle(8 * GIB));
    t.ours("offload-dump within.o").with_little_memory().ok();

    t.write("bomb.o", &bombs::bundle(8 * GIB + 1));
    let names = &["bomb.o", "limit of 8 GiB"];
    assert_refused(t.ours("offload-dump --extract out bomb.o"), names);
    assert_refused(t.ours(UNBUNDLE).args("-type=o -input=bomb.o"), names);
    t.cc("bomb.o").with_little_memory().refused(names);
}

fn many_compressed_bundles_in_one_file(t: &Scratch) {
    t.write("one.o", &bombs::bundle(GIB / 8));
    t.write("many.o", &t.read("one.o").repeat(65));
    t.llvm("llvm-ar qcS many.a").extend(["one.o"; 65]).ok();
    for (file, kind) in [("many.o", "o"), ("many.a", "a")] {
        let names = &[file, "limit of 8 GiB in all"];
        assert_refused(t.ours(UNBUNDLE).args(format!("-type={kind} -input={file}")), names);
        t.cc(file).with_little_memory().refused(names);
        // The inspector holds one at a time.
        t.ours("offload-dump --summary").arg(file).with_little_memory().ok();
    }
}

fn a_compressed_bundles_table(t: &Scratch) {
    t.write("bomb", &bombs::compressed(&bombs::words(&[100_000_000]), 4 * GIB));
    assert_refused(t.ours("offload-dump bomb"), &["bomb", "table", "limit of 1 MiB"]);
}

fn an_image(t: &Scratch) {
    t.write("within", &bombs::fatbin(2 * GIB));
    t.ours("offload-dump within").with_little_memory().ok();
    t.write("bomb", &bombs::fatbin(2 * GIB + 1));
    assert_refused(t.ours("offload-dump --kernels bomb"), &["bomb", "limit of 2 GiB"]);
}

fn an_image_that_lies_about_its_size(t: &Scratch) {
    const FRAME: usize = 80;
    t.write("lie", &patched(&bombs::fatbin(GIB), FRAME, b"none"));
    assert_refused(t.ours("offload-dump --kernels lie"), &["lie", "cannot expand the image"]);
}

fn the_images_of_a_sycl_program(t: &Scratch) {
    t.write("index", &bombs::words(&[0, GIB]).repeat(9));
    t.clang("-c idle.c").ok();
    t.llvm("llvm-objcopy --add-section=.tgtimg=index idle.o").ok();
    assert_refused(t.ours("offload-dump idle.o"), &["idle.o", ".tgtimg", "limit of 8 GiB"]);
}

fn a_wheel(t: &Scratch) {
    t.write("wide.whl", &bombs::wheel(33, 1 << 31));
    assert_refused(t.ours("offload-dump wide.whl"), &["wide.whl", "limit of 64 GiB"]);

    let half = bombs::wheel(17, 1 << 31);
    t.write("nested.whl", &zip(&[("a.whl", &half), ("b.whl", &half)]));
    assert_refused(t.ours("offload-dump nested.whl"), &["(b.whl)': it holds more than the limit"]);
}

fn entries_that_share_their_bytes(t: &Scratch) {
    t.write("binary", &bombs::offload_binary(100_000));
    t.clang("-c idle.c").ok();
    t.llvm("llvm-objcopy --add-section=.llvm.offloading=binary idle.o").ok();
    let names = &["idle.o", "limit of 16 times its size"];
    assert_refused(t.ours("offload-dump idle.o"), names);
    t.cc("idle.o").with_little_memory().refused(names);

    let size = 16 << 20;
    let record = [bombs::words(&[0, size, 8]), "hip-spir".into()].concat();
    t.write(
        "bundle.o",
        &bombs::compressed(&[bombs::words(&[999]), record.repeat(999)].concat(), size),
    );
    t.cc("bundle.o").with_little_memory().refused(&["bundle.o", "do not overlap"]);
}
