//! Objects, archives and bare containers, and what each option does to their images.

use std::os::unix::fs::MetadataExt;

use super::{
    STAND_IN, THREE, arches, assert_keeps, assert_registers, build_stand_in, compile_units,
};
use super::{edit, extracted, size};
use crate::cases::BARE;
use crate::cases::dump::dump;
use crate::harness::{Scratch, assert_has, assert_lacks, cases, images};

cases! {
    an_archive_links_after_an_edit: [LLVM_19, TOOLS];
    relocatable_code_links_with_clang: [LLVM_19] [LLVM_22];
    compressed_bundles_are_like_clangs: [LLVM_22];
    stripping_leaves_the_code: [LLVM_22];
    a_stripped_cubin_still_links: [CUDA_13];
    a_unit_without_code_is_an_error: [LLVM_19];
    modes_and_links_are_kept: [LLVM_19];
    a_dry_run_tells_the_sizes: [LLVM_19];
    a_higher_level_compresses_more: [; ROCRAND];
    only_the_owner_keeps_the_set_id_bits: [LLVM_19];
}

fn an_archive_links_after_an_edit(t: &Scratch) {
    compile_units(t, ".", THREE, "");
    build_stand_in(t);
    t.clang("-r first.o second.o -o both.o").ok();
    t.run("cp first.o a-member-with-a-long-name.o").ok();
    for members in ["a-member-with-a-long-name.o idle.c idle.o second.o", "both.o idle.o"] {
        t.run(format!("ar rcs whole.a {members}")).ok();
        edit(t, "--keep gfx1030 whole.a -o edited.a").ok();
        assert!(size(t, "edited.a") * 2 < size(t, "whole.a"));
        for linker in ["bfd", "lld", "mold"] {
            t.clang(format!("-fuse-ld={linker} -u _Z5firstPc -u _Z6secondPc edited.a {STAND_IN}"))
                .ok();
            assert_registers(t, t.run("./a.out"), &extracted(t, "--arch gfx1030 whole.a"));
        }
        t.remove("whole.a");
    }
}

fn relocatable_code_links_with_clang(t: &Scratch) {
    build_stand_in(t);
    for driver in ["--no-offload-new-driver", "--offload-new-driver"] {
        let flags = format!("-fgpu-rdc {driver}");
        compile_units(t, "some", "gfx906,gfx1030", &flags);
        compile_units(t, "other", "gfx90a", &flags);
        edit(t, "--drop gfx906 --add other some -o edited").ok();
        assert_eq!(arches(t, "edited/first.o"), ["gfx1030", "gfx90a"]);
        let link = format!(
            "-nogpulib -no-hip-rt --hip-link -fuse-ld=lld {flags} edited/first.o edited/second.o idle.o {STAND_IN}"
        );
        t.clang(&link).args("--offload-arch=gfx90a,gfx1030").ok();
        assert_eq!(images::names(&images::hip(&t.read("a.out"))), ["gfx1030", "gfx90a"]);
        t.cc(&link).arg("--offload-arch=gfx906").refused(&["gfx906"]);
        t.run("rm -r edited").ok();
    }
}

fn compressed_bundles_are_like_clangs(t: &Scratch) {
    let compile = |name: &str| {
        t.clang(BARE).args(format!(
            "--offload-arch={THREE} --offload-device-only -cuid=a -c kernel.hip -o {name}"
        ))
    };
    compile("plain").ok();
    for (version, runtime) in [("2", "ROCm 6.2"), ("3", "ROCm 7.2")] {
        compile("clangs")
            .arg("--offload-compress")
            .env("COMPRESSED_BUNDLE_FORMAT_VERSION", version)
            .ok();
        assert_has(
            &edit(t, format!("--compress=v{version} plain -o ours")).ok().stderr,
            &[runtime],
        );
        for compressed in ["ours", "clangs"] {
            edit(t, format!("--decompress {compressed} -o back")).ok();
            assert!(t.read("back") == t.read("plain"));
        }
        edit(t, "--keep gfx90a ours -o less").ok();
        assert_eq!(t.read("less")[..6], t.read("clangs")[..6]);
        let listed = t.llvm("clang-offload-bundler --list --type=o --input=less").ok().stdout;
        assert_eq!(listed.matches("gfx").count(), 1);
    }
}

fn stripping_leaves_the_code(t: &Scratch) {
    compile_units(t, ".", "gfx90a", "-g");
    edit(t, "--strip-debug first.o -o edited.o").ok();
    let [before, after] = ["first.o", "edited.o"].map(|it| extracted(t, it).remove(0));
    t.write("before", &before);
    t.write("after", &after);
    t.llvm("llvm-objcopy --strip-debug before clangs").ok();
    assert_has(&images::section_names(&before).concat(), &[".debug_info"]);
    assert_eq!(images::section_names(&after), images::section_names(&t.read("clangs")));
    assert!(after.len() < before.len());
    let [before, after] = ["before", "after"].map(|it| {
        let shown = t
            .llvm("llvm-readelf --notes --dyn-syms --segments -x .text -x .rodata -x .data")
            .arg(it)
            .ok();
        assert_eq!(shown.stderr, "");
        shown.stdout.split("Section to Segment").next().unwrap().to_owned()
            + shown.stdout.split_once("Hex dump").unwrap().1
    });
    assert_eq!(before, after);
    assert_has(&images::section_names(&t.read("edited.o")).concat(), &[".debug_info"]);
}

fn a_stripped_cubin_still_links(t: &Scratch) {
    for sm in [80, 100] {
        let lines =
            String::from_iter((1..300).map(|it| format!(".loc 1 {it} 0\nbar.sync {};\n", it % 8)));
        let kernel = format!(".file 1 \"k.cu\"\n.visible .entry idle() {{\n{lines}ret; }}\n");
        t.write("k.ptx", &format!(".version 8.8\n.target sm_{sm}\n.address_size 64\n{kernel}"));
        t.llvm(format!("ptxas -arch=sm_{sm} -lineinfo -c k.ptx -o whole.cubin")).ok();
        edit(t, "--strip-debug whole.cubin -o stripped.cubin").ok();
        let [whole, stripped] = ["whole.cubin", "stripped.cubin"].map(|it| t.read(it));
        let has_debug = |cubin: &[u8]| {
            let mut names = images::section_names(cubin).into_iter();
            names.any(|it| {
                it.contains("debug_")
                    && !it.ends_with("frame")
                    && !images::section(cubin, it).is_empty()
            })
        };
        assert!(has_debug(&whole) && !has_debug(&stripped) && stripped.len() < whole.len());
        assert_eq!(images::section(&whole, ".text.idle"), images::section(&stripped, ".text.idle"));
        t.llvm(format!("nvlink -arch=sm_{sm} stripped.cubin -o linked.cubin")).ok();
    }
}

fn a_unit_without_code_is_an_error(t: &Scratch) {
    compile_units(t, "some", THREE, "");
    compile_units(t, "other", "gfx906", "");
    t.run("ar rcs both.a some/first.o other/second.o").ok();
    let made = t.files_made_by(|| {
        edit(t, "--keep gfx90a both.a -o out").refused(&[
            "'second.o'",
            "bundle 0",
            "secondPc",
            "no code for gfx90a",
            "gfx906",
        ]);
        edit(t, "--drop gfx906 both.a -o out").refused(&["'second.o'", "no device code"]);
    });
    assert!(made.is_empty());
    let said = edit(t, "--keep gfx90a --allow-missing both.a -o out").ok().stderr;
    assert_has(&said, &["code is missing in 1 of its bundles"]);
    assert_has(
        &dump(t, "--runs-on gfx90a out").exits_with(1).stdout,
        &["(second.o): some bundles are empty"],
    );
    edit(t, "--keep gfx90a out --dry-run").refused(&["'second.o'", "no image left"]);
    edit(t, "--compress out --dry-run").ok();
    assert_keeps(t, "out", "both.a", "--arch gfx90a");
    assert_has(&edit(t, "--drop gfx9o6 both.a -o out").ok().stderr, &["no image for 'gfx9o6'"]);
    assert!(t.read("out") == t.read("both.a"));
}

fn modes_and_links_are_kept(t: &Scratch) {
    compile_units(t, ".", THREE, "");
    t.run("chmod 741 first.o").ok();
    t.run("ln -s first.o link.o").ok();
    t.run("ln first.o twin.o").ok();
    edit(t, "--keep gfx906 link.o -o copy.o").ok();
    assert_has(&edit(t, "--keep gfx906 --in-place link.o").ok().stderr, &["hard links elsewhere"]);
    assert!(t.path("link.o").is_symlink() && t.read("first.o") == t.read("copy.o"));
    assert_eq!(
        ["first.o", "copy.o"].map(|it| t.path(it).metadata().unwrap().mode() & 0o7777),
        [0o741; 2]
    );
    t.run("ln -s made.o dangling.o").ok();
    edit(t, "first.o -o dangling.o").ok();
    assert!(t.path("dangling.o").is_symlink() && t.read("made.o") == t.read("first.o"));
    edit(t, "first.o -o absent/").refused(&["the name of a directory"]);
    assert_eq!(["first.o", "twin.o"].map(|it| arches(t, it).len()), [1, 3]);
}

fn a_dry_run_tells_the_sizes(t: &Scratch) {
    compile_units(t, ".", THREE, "-g");
    assert!(
        t.files_made_by(|| edit(t, "--dry-run --in-place --keep gfx906 first.o").ok()).is_empty()
    );
    let table = edit(t, "--dry-run first.o").ok().stdout;
    for choice in ["--keep gfx1030", "--keep gfx906", "--strip-debug", "--compress", "--decompress"]
    {
        edit(t, choice).args("first.o -o out").ok();
        let row = table.lines().find(|it| it.starts_with(choice)).unwrap();
        assert_has(row, &[&format!("{:.2} KiB", size(t, "out") as f64 / 1024.0)]);
    }
    assert_lacks(&edit(t, "--dry-run --compress first.o").ok().stdout, &["--decompress"]);
    assert_eq!(arches(t, "first.o").len(), 3);
}

fn a_higher_level_compresses_more(t: &Scratch) {
    let [low, high] = [1, 9].map(|level| {
        let library = t.library().name;
        edit(t, format!("--keep gfx1030 --compress --level {level} {library} -o {level}")).ok();
        size(t, &level.to_string())
    });
    assert!(high < low);
    assert_keeps(t, "9", "1", "");
}

fn only_the_owner_keeps_the_set_id_bits(t: &Scratch) {
    compile_units(t, ".", THREE, "");
    let described = |file: &str| {
        let metadata = t.path(file).metadata().unwrap();
        (metadata.uid(), metadata.mode() & 0o7777)
    };
    // Only root can give a file away.
    let user = described("first.o").0;
    let owner = if user == 0 { 4321 } else { user };
    std::os::unix::fs::chown(t.path("first.o"), Some(owner), None).unwrap();
    t.run("chmod 4755 first.o").ok();
    edit(t, "--keep gfx906 first.o -o copy.o").ok();
    assert_eq!(described("copy.o"), (user, if user == owner { 0o4755 } else { 0o755 }));
    edit(t, "--keep gfx906 --in-place first.o").ok();
    assert_eq!(described("first.o"), (owner, 0o4755));
}
