//! Today's tools take apart the bundles, packages, objects and archives that the release wrote.

use xtask::sdk::FIRST_RELEASE;

use super::{GFX90A, GFX906, HOST, then_and_now, write_hip_object};
use crate::cases::{AMD, BARE_TWO, OMP_CPU};
use crate::harness::{Scratch, assert_has, cases, images};

cases! {
    bundles_are_unbundled: [FIRST_RELEASE];
    packages_are_unpacked: [FIRST_RELEASE];
    objects_and_archives_are_unbundled: [LLVM_19, FIRST_RELEASE];
    objects_archives_and_bundles_are_dumped: [LLVM_19, FIRST_RELEASE];
}

fn bundles_are_unbundled(t: &Scratch) {
    let targets = format!("-targets={HOST},{GFX906}");
    for (file_type, flags) in [("ll", ""), ("bc", ""), ("bc", "-compress -bundle-align=64")] {
        let bundler = format!("offload-bundler -type={file_type} {targets}");
        let bundle = format!("{bundler} {flags} -input=idle.c -input=ask.c -output=bundle");
        t.tool(&FIRST_RELEASE, bundle).ok();
        t.ours(bundler).args("-unbundle -input=bundle -output=host -output=device").ok();
        for (output, input) in [("host", "idle.c"), ("device", "ask.c")] {
            assert_eq!(t.text(output), t.text(input));
            t.remove(output);
        }
    }
}

fn packages_are_unpacked(t: &Scratch) {
    let image = |file, processor| format!("--image=file={file},triple={AMD},arch={processor}");
    let images = [image("idle.c", "gfx906"), image("ask.c", "gfx90a")];
    t.tool(&FIRST_RELEASE, "offload-packager -o package").extend(images).ok();
    t.ours("offload-packager package").arg(image("unpacked", "gfx90a")).ok();
    assert_eq!(t.text("unpacked"), t.text("ask.c"));
}

fn objects_and_archives_are_unbundled(t: &Scratch) {
    t.released_cc(BARE_TWO).args("-fgpu-rdc --no-offload-new-driver -c kernel.hip").ok();
    t.run("ar rcs libkernel.a kernel.o").ok();
    let object = t.read("kernel.o");
    let bitcode = images::section(&object, &format!("__CLANG_OFFLOAD_BUNDLE__{GFX90A}"));
    for input in ["-type=o -input=kernel.o", "-type=a -input=libkernel.a"] {
        let line = format!("offload-bundler -unbundle {input} -targets={GFX90A} -output=out/code");
        let [then, now] = then_and_now(t, 0, &line);
        now.assert_same(&then);
        assert!(now.files["out/code"].windows(bitcode.len()).any(|part| part == bitcode));
    }
}

fn objects_archives_and_bundles_are_dumped(t: &Scratch) {
    write_hip_object(t);
    for flags in [
        "--offload-compress -o compressed.o",
        "-fgpu-rdc --no-offload-new-driver -o bundled.o",
        "-fgpu-rdc --offload-new-driver -o packaged.o",
        "--offload-device-only -o kernel.hipfb",
    ] {
        t.released_cc(BARE_TWO).args("-O1 -fPIC -c kernel.hip").args(flags).ok();
    }
    t.released_cc(OMP_CPU).args("-c answer.c").ok();
    t.run("ar rcs libboth.a kernel.o answer.o").ok();

    for (file, count) in [
        ("kernel.o", 2),
        ("compressed.o", 2),
        ("bundled.o", 2),
        ("packaged.o", 2),
        ("kernel.hipfb", 2),
        ("libboth.a", 3),
    ] {
        assert_has(&t.ours("offload-dump").arg(file).ok().stdout, &["gfx906", "gfx90a"]);
        let [then, now] = then_and_now(t, 0, &format!("offload-dump --extract out {file}"));
        assert_eq!(now.files.len(), count, "in {file}");
        assert!(now.files == then.files, "the images of {file} differ from the release's");
    }
}
