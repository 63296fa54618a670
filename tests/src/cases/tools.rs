//! `offload-bundler` and `offload-packager` against the tools that they stand in for, and the
//! driver's compressed bundles.

use std::os::unix::fs::symlink;

use super::{BARE_TWO, OMP_CPU, run_on_device};
use crate::harness::{Cmd, Scratch, assert_has, binaries_dir, cases, images};

cases! {
    bundles_of_every_type_are_identical: [LLVM_19] [LLVM_22];
    ids_are_spelled_as_by_each_release: [LLVM_19] [LLVM_22];
    compressed_bundles_pass_both_ways: [LLVM_19] [LLVM_22];
    bundled_objects_pass_both_ways: [LLVM_19] [LLVM_22];
    missing_entries_are_treated_alike: [LLVM_19] [LLVM_22];
    archives_are_unbundled_alike: [LLVM_19] [LLVM_22];
    conflicts_in_an_archive_are_found_on_request: [LLVM_19] [LLVM_22];
    packages_are_identical: [LLVM_19] [LLVM_22];
    images_are_extracted_alike: [LLVM_19] [LLVM_22];
    clang_builds_with_our_tools: [LLVM_19] [LLVM_22];
    the_driver_compresses_as_clang_does: [LLVM_19] [LLVM_22];
    compressed_lto_objects_link: [LLVM_19, HIP] [LLVM_22, HIP];
}

const TYPES: [&str; 11] = ["i", "ii", "cui", "hipi", "d", "ll", "s", "bc", "o", "gch", "ast"];
const HOST: &str = "host-x86_64-pc-linux-gnu";
const GFX906: &str = "hip-amdgcn-amd-amdhsa--gfx906";
const GFX90A: &str = "hipv4-amdgcn-amd-amdhsa--gfx90a:xnack-";

type Tool = fn(&Scratch) -> Cmd<'_>;
/// LLVM's, then ours.
const BUNDLERS: [Tool; 2] = [|t| t.llvm("clang-offload-bundler"), |t| t.ours("offload-bundler")];
const PACKAGERS: [Tool; 2] = [|t| t.llvm("clang-offload-packager"), |t| t.ours("offload-packager")];

fn release(t: &Scratch) -> String {
    t.clang("-dumpversion").ok().stdout.split('.').next().unwrap().to_owned()
}

/// Writes three inputs, and returns the flags that bundle them.
fn three_inputs(t: &Scratch) -> String {
    t.write("first", "host code\n");
    t.write("second", "no line end");
    t.write("third", "");
    format!("-targets={HOST},{GFX906},{GFX90A} -input=first -input=second -input=third")
}

/// Checks that both bundlers list and unbundle `bundle`, which was made of [`three_inputs`].
fn assert_both_read(t: &Scratch, file_type: &str) {
    for bundler in BUNDLERS {
        let bundler = || bundler(t).args(format!("-type={file_type} -input=bundle"));
        let list = bundler().arg("-list").ok().stdout;
        assert_eq!(sorted(&list), [GFX906, GFX90A, &format!("{HOST}-")]);
        bundler().args(format!("-unbundle -targets={GFX90A},{GFX906},{HOST} -outputs=3,2,1")).ok();
        for (output, input) in [("1", "first"), ("2", "second"), ("3", "third")] {
            assert_eq!(t.text(output), t.text(input));
            t.remove(output);
        }
    }
}

/// Runs both tools and checks that they write the same files with the same contents.
fn assert_write_the_same(t: &Scratch, tools: [Tool; 2], args: &str) {
    let release = release(t);
    let [theirs, ours] = tools.map(|tool| {
        let names =
            t.files_made_by(|| tool(t).args(args).env("OFFLOAD_LLVM_VERSION", &release).ok());
        let take = |name: String| (t.read(&name).escape_ascii().to_string(), t.remove(&name), name);
        names.into_iter().map(take).collect::<Vec<_>>()
    });
    assert!(!theirs.is_empty(), "nothing was written");
    assert_eq!(ours, theirs);
}

fn sorted(text: &str) -> Vec<&str> {
    let mut lines: Vec<_> = text.lines().collect();
    lines.sort_unstable();
    lines
}

/// Compiles `NAME.o`, which defines the function `NAME`.
fn compile(t: &Scratch, name: &str) {
    t.write("unit.c", &format!("int {name}(void) {{ return 0; }}"));
    t.clang(format!("-c unit.c -o {name}.o")).ok();
}

fn bundles_of_every_type_are_identical(t: &Scratch) {
    let inputs = three_inputs(t);
    for (file_type, align) in TYPES.into_iter().zip([1, 24, 4096].into_iter().cycle()) {
        let [theirs, ours] = BUNDLERS.map(|bundler| {
            let flags = format!("-type={file_type} -bundle-align={align} -output=bundle");
            bundler(t).args(flags).args(&inputs).ok();
            t.read("bundle")
        });
        assert_eq!(ours, theirs);
        assert_both_read(t, file_type);
    }
}

fn ids_are_spelled_as_by_each_release(t: &Scratch) {
    t.write("code", "code");
    let mut ids = vec![
        "hip-amdgcn-amd-amdhsa-unknown-gfx906",
        "hip-amdgcn-amd-amdhsa--gfx9-4-generic",
        "hip-amdgcn-amd-amdhsa--gfx90a:xnack+:sramecc-",
        "hip-amdgcn--amdhsa--gfx906",
        "hip-nvptx64-nvidia-cuda--sm_70",
        "hip-spirv64----generic",
        "hip-spirv64-amd-amdhsa--amdgcnspirv",
        "host-powerpc64le-ibm-linux-gnu",
    ];
    if release(t) == "19" {
        ids.extend(["hip-amdgcn-amd-amdhsa-gfx906", "host-x86_64-unknown-linux", "host-x86_64"]);
    } else {
        // LLVM 19 writes an ID twice if it ends in a dash.
        ids.extend(["host-x86_64-unknown-linux--", "host-x86_64-linux-gnu-"]);
    }
    for id in ids {
        let bundle = format!("-type=ll -targets={id} -input=code");
        assert_write_the_same(t, BUNDLERS, &format!("{bundle} -output=bundle"));
        for [writer, reader] in [BUNDLERS, [BUNDLERS[1], BUNDLERS[0]]] {
            writer(t).args(&bundle).arg("-output=any").ok();
            let unbundle = format!("-unbundle -type=ll -targets={id} -input=any -output=-");
            assert_eq!(reader(t).args(unbundle).ok().stdout, "code");
        }
    }
}

fn compressed_bundles_pass_both_ways(t: &Scratch) {
    let (inputs, release) = (three_inputs(t), release(t));
    for file_type in ["bc", "o", "ll"] {
        let compress = |bundler: Cmd<'_>| {
            let flags = format!("-type={file_type} -compress -compression-level=9 -output=bundle");
            bundler.args(flags).args(&inputs).ok();
            assert_both_read(t, file_type);
            t.read("bundle")[..8].to_vec()
        };
        let [theirs, ours] = BUNDLERS;
        assert_eq!(compress(ours(t)), b"CCOB\x02\0\x01\0");
        assert_eq!(compress(ours(t).args(format!("-llvm-version={release}"))), compress(theirs(t)));
    }
}

fn bundled_objects_pass_both_ways(t: &Scratch) {
    compile(t, "main");
    t.write("device", "device code");
    let flags = format!("-type=o -targets={GFX906},{HOST}");
    for writer in BUNDLERS {
        writer(t).args(&flags).args("-compress -input=device -input=main.o -output=fat.o").ok();
        t.clang("fat.o").ok();
        for reader in BUNDLERS {
            let list = reader(t).args("-type=o -list -input=fat.o").ok().stdout;
            assert_eq!(list, format!("{GFX906}\n{HOST}-\n"));
            let unbundle = reader(t).args(&flags).args("-unbundle -input=fat.o");
            assert_eq!(unbundle.args("-output=- -output=host.o").ok().stdout, "device code");
            assert_eq!(BUNDLERS[0](t).args("-type=o -list -input=host.o").ok().stdout, "");
            t.clang("host.o").ok();
            t.run("./a.out").ok();
        }
    }
}

fn missing_entries_are_treated_alike(t: &Scratch) {
    compile(t, "plain");
    BUNDLERS[0](t).args("-type=o -output=bundle").args(three_inputs(t)).ok();
    let openmp = "openmp-amdgcn-amd-amdhsa--gfx906";
    for (input, device, other_flag) in [
        ("plain.o", GFX906, ""),
        ("bundle", "hip-amdgcn-amd-amdhsa--gfx90a", ""),
        ("bundle", openmp, "-hip-openmp-compatible"),
    ] {
        let line =
            format!("-unbundle -type=o -input={input} -targets={HOST},{device} -outputs=h,d");
        assert_write_the_same(t, BUNDLERS, &format!("{line} -allow-missing-bundles"));
        if !other_flag.is_empty() {
            assert_write_the_same(t, BUNDLERS, &format!("{line} {other_flag}"));
        }
        for bundler in BUNDLERS {
            assert_has(&bundler(t).args(&line).fails().stderr, &[device]);
        }
        // LLVM's bundler writes what it has found before it fails.
        if input == "bundle" {
            t.remove("h");
        }
    }
}

fn archives_are_unbundled_alike(t: &Scratch) {
    for name in ["plain", "any", "pinned"] {
        compile(t, name);
    }
    for (output, flags) in [
        ("a.o", format!("-targets={HOST},{GFX906} -inputs=plain.o,any.o")),
        ("b.o", format!("-targets={HOST},{GFX906}:xnack+ -inputs=/dev/null,pinned.o -compress")),
    ] {
        BUNDLERS[0](t).args(format!("-type=o -output={output} {flags}")).ok();
    }
    t.llvm("llvm-ar rc full.a a.o plain.o b.o").ok();
    t.llvm("llvm-ar rc --thin thin.a a.o plain.o b.o").ok();

    for (input, target, members) in [
        ("full.a", GFX906, 1),
        ("full.a", &format!("{GFX906}:xnack+"), 2),
        ("full.a", &format!("{GFX906}:xnack-"), 1),
        ("full.a", GFX90A, 0),
        ("thin.a", &format!("{GFX906}:sramecc+:xnack+"), 2),
    ] {
        let line = format!("-unbundle -type=a -input={input} -targets={target} -output=out.a");
        let [theirs, ours] = BUNDLERS.map(|bundler| {
            assert_eq!(bundler(t).args(&line).outcome().is_ok(), members > 0);
            bundler(t).args(&line).arg("-allow-missing-bundles").ok();
            ["llvm-ar t", "llvm-ar p", "llvm-nm --print-armap"]
                .map(|it| t.llvm(it).arg("out.a").ok().stdout)
        });
        assert_eq!(ours[0].lines().count(), members);
        assert_eq!(ours, theirs);
    }
}

fn conflicts_in_an_archive_are_found_on_request(t: &Scratch) {
    // No bundler writes such an object.
    compile(t, "both");
    t.write("code", "code");
    for id in [GFX906, &format!("{GFX906}:xnack+")] {
        t.llvm(format!("llvm-objcopy --add-section=__CLANG_OFFLOAD_BUNDLE__{id}=code both.o")).ok();
    }
    t.llvm("llvm-ar rc lib.a both.o").ok();
    for bundler in BUNDLERS {
        let line = format!("-unbundle -type=a -input=lib.a -targets={GFX906} -output=out.a");
        bundler(t).args(&line).ok();
        let stderr = bundler(t).args(&line).arg("-check-input-archive").fails().stderr;
        assert_has(&stderr, &["conflict", "both.o", "gfx906:xnack+"]);
    }
}

fn packages_are_identical(t: &Scratch) {
    t.write("unit.c", "int unit;");
    t.clang("-flto -c unit.c -o lto.o").ok();
    let files = ["a.o", "a.bc", "a.cubin", "a.fatbin", "a.s", "a.spv", "a"];
    files.iter().for_each(|name| t.write(name, name));
    let details = [
        "kind=openmp,arch=gfx906",
        "kind=hip,arch=gfx90a:xnack+",
        "arch=sm_70,feature=+ptx84,kind=cuda,feature=+x",
        "kind=sycl,arch=",
        "arch=generic",
    ];
    let images = files.into_iter().chain(["lto.o"]).zip(details.into_iter().cycle());
    let images = images.map(|(file, rest)| format!(" --image=file={file},triple=a-b-c,{rest}"));
    assert_write_the_same(t, PACKAGERS, &format!("-o package{}", images.collect::<String>()));
}

fn images_are_extracted_alike(t: &Scratch) {
    compile(t, "one");
    compile(t, "two");
    let images = "--image=file=one.o,triple=t,arch=a,kind=openmp -image=file=two.o,triple=t,key=v";
    PACKAGERS[1](t).args("-o package").args(images).ok();
    let embed = "-c unit.c -Xclang -fembed-offload-object=package";
    t.clang(format!("{embed} -o host.o")).ok();
    t.clang(format!("{embed} -emit-llvm -o host.bc")).ok();
    t.llvm("llvm-ar rc lib.a one.o host.o").ok();

    for input in ["package", "host.o", "host.bc", "lib.a"] {
        for wanted in [
            "--image=triple=t",
            "--image=file=x,kind=openmp --image=file=y,key=v --image=file=z,arch=none",
            "--image=file=last,triple=t",
        ] {
            assert_write_the_same(t, PACKAGERS, &format!("{input} {wanted}"));
        }
        PACKAGERS[1](t).arg(input).args("--archive --image=file=out.a,triple=t").ok();
        assert_eq!(
            t.llvm("llvm-ar p out.a").ok().bytes,
            [t.read("one.o"), t.read("two.o")].concat()
        );
        assert_has(&t.llvm("llvm-nm --print-armap out.a").ok().stdout, &["one in ", "two in "]);
    }
}

fn clang_builds_with_our_tools(t: &Scratch) {
    std::fs::create_dir(t.path("bin")).unwrap();
    for (name, ours) in [
        ("clang-offload-bundler", "offload-bundler"),
        ("clang-offload-packager", "offload-packager"),
        ("llvm-offload-binary", "offload-packager"),
    ] {
        symlink(binaries_dir().join(ours), t.path("bin").join(name)).unwrap();
    }
    let with_our_tools = |args: &str| {
        assert_has(&t.clang(args).args("-B./bin -v").ok().stderr, &["./bin/"]);
    };

    let compile = format!("{BARE_TWO} -cuid=unit -c kernel.hip");
    t.clang(&compile).ok();
    let expected = t.read("kernel.o");
    with_our_tools(&compile);
    assert!(t.read("kernel.o") == expected, "the objects differ");

    t.write("region.c", "int main(void) {\n#pragma omp target\n{}\n}\n");
    with_our_tools(&format!("{OMP_CPU} -c region.c"));
    t.cc(format!("{OMP_CPU} -fuse-ld=lld region.o")).ok();
    run_on_device(t);
}

fn the_driver_compresses_as_clang_does(t: &Scratch) {
    let flags = format!("{BARE_TWO} -cuid=unit --offload-compress -c kernel.hip");
    let [clangs, ours] = [t.clang(&flags), t.cc(&flags)].map(|compile| {
        compile.ok();
        let fatbin = images::section(&t.read("kernel.o"), ".hip_fatbin").to_vec();
        t.write("fatbin", &fatbin);
        let line = format!("-unbundle -type=o -input=fatbin -targets={GFX906} -output=-");
        (fatbin[..8].to_vec(), BUNDLERS[0](t).args(line).ok().bytes)
    });
    assert!(ours.0.starts_with(b"CCOB"));
    assert_eq!(ours.0, clangs.0);
    assert!(ours.1 == clangs.1, "the code objects differ");
}

fn compressed_lto_objects_link(t: &Scratch) {
    let flags = format!("{BARE_TWO} -fgpu-rdc -flto");
    t.write("main.c", "int main(void) { return 0; }");
    t.clang("-c main.c").ok();
    let compile = format!("{flags} --offload-compress -c kernel.hip");
    let [clangs, ours] = [t.clang(&compile), t.cc(&compile)].map(|compile| {
        compile.ok();
        let line = format!("-unbundle -type=o -input=kernel.o -targets={GFX906} -output=-");
        assert!(BUNDLERS[0](t).args(line).ok().bytes.starts_with(b"BC"));
        t.cc(format!("{flags} --hip-link -fuse-ld=lld main.o kernel.o")).ok();
        assert_eq!(images::names(&images::hip(&t.read("a.out"))), ["gfx906", "gfx90a"]);
        t.read("kernel.o")[..8].to_vec()
    });
    assert!(ours.starts_with(b"CCOB"));
    assert_eq!(ours, clangs);
}
