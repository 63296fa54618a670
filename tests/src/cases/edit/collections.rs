//! Directories and wheels.

use std::os::unix::fs::MetadataExt;

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use ring::digest::{SHA256, digest};

use super::{THREE, arches, assert_keeps, compile_units, edit, size};
use crate::cases::BARE;
use crate::cases::dump::dump;
use crate::harness::{Scratch, assert_has, cases};

cases! {
    a_directory_keeps_its_shape: [LLVM_19];
    a_wheel_gets_a_correct_record: [; JAX_WHEEL];
    merged_wheels_have_one_description: [LLVM_19];
    files_leave_a_wheel_and_its_record: [LLVM_19];
    files_for_one_gpu_are_compared_in_a_merge: [LLVM_19];
    links_hide_nothing_from_a_merge: [LLVM_19];
    an_emptied_file_still_counts_as_lacking: [LLVM_19, HIP];
}

/// A library with an object, and with a compressed bundle and a code object for each GPU.
fn write_tree(t: &Scratch) {
    compile_units(t, "tree", THREE, "");
    t.write("tree/kernels/notes, old.txt", "text");
    for processor in THREE.split(',') {
        for (extension, flag) in [("co", "--offload-compress"), ("hsaco", "--no-gpu-bundle-output")]
        {
            let flags = format!(
                "--offload-arch={processor} {flag} -o tree/kernels/{processor}.{extension}"
            );
            t.clang(BARE).args("--offload-device-only -c kernel.hip").args(flags).ok();
        }
    }
}

fn a_directory_keeps_its_shape(t: &Scratch) {
    write_tree(t);
    for line in [
        "ln first.o twin.o",
        "ln -s first.o link.o",
        "ln -s kernels/gfx906.co gone.co",
        "mkdir empty",
        "chmod 750 kernels",
    ] {
        t.run(line).inside("tree").ok();
    }
    edit(t, "--keep gfx1100 tree/kernels -o edited").refused(&["the files like", "gfx1100"]);
    t.run("cp gfx906.co only_gfx906.co").inside("tree/kernels").ok();
    edit(t, "--keep gfx90a tree -o edited")
        .refused(&["'kernels/only_gfx906.co'", "no code for gfx90a"]);
    assert_has(&edit(t, "--dry-run tree").ok().stdout, &["with --allow-missing"]);
    t.remove("tree/kernels/only_gfx906.co");
    edit(t, "--keep gfx90a tree -o edited").ok();
    edit(t, "--keep gfx90a tree -o edited").refused(&["cannot write"]);
    assert_keeps(t, "edited", "tree", "--arch gfx90a");
    edit(t, "--keep gfx90a --in-place tree").ok();
    for root in ["edited", "tree"] {
        let listed = t.run("find . -mindepth 1 -printf %P:%y;").inside(root).ok().stdout;
        let mut listed = Vec::from_iter(listed.split_terminator(';'));
        listed.sort_unstable();
        let expected = "empty:d;first.o:f;kernels/gfx90a.co:f;kernels/gfx90a.hsaco:f;kernels/notes, old.txt:f;kernels:d;link.o:l;second.o:f;twin.o:f";
        assert_eq!(listed.join(";"), expected);
        let [first, twin, kernels] =
            ["first.o", "twin.o", "kernels"].map(|it| t.path(root).join(it).metadata().unwrap());
        assert_eq!((first.ino(), kernels.mode() & 0o777), (twin.ino(), 0o750));
        assert_eq!(arches(t, format!("{root}/twin.o")), ["gfx90a"]);
    }
}

/// Each file must be in the `RECORD` with its hash and size, and nothing else may.
#[track_caller]
fn assert_record_is_correct(t: &Scratch, wheel: &str) {
    t.run("python3 -m zipfile -e").arg(wheel).arg("unpacked").ok();
    let files = t.files_below("unpacked");
    let record = files.iter().find(|it| it.ends_with("RECORD")).unwrap();
    let mut lines = Vec::from_iter(t.text(record).lines().map(String::from));
    let mut expected = Vec::from_iter(files.iter().map(|file| record_line(t, "unpacked/", file)));
    lines.sort();
    expected.sort();
    assert_eq!(lines, expected);
}

fn record_line(t: &Scratch, root: &str, file: &str) -> String {
    let (name, hash) =
        (&file[root.len()..], URL_SAFE_NO_PAD.encode(digest(&SHA256, &t.read(file))));
    let quote = if name.contains(',') { "\"" } else { "" };
    if name.ends_with("RECORD") {
        format!("{name},,")
    } else {
        format!("{quote}{name}{quote},sha256={hash},{}", size(t, file))
    }
}

fn a_wheel_gets_a_correct_record(t: &Scratch) {
    let wheel = t.library().name;
    edit(t, format!("--keep gfx942 {wheel} -o edited.whl")).ok();
    assert_keeps(t, "edited.whl", wheel, "--arch gfx942");
    assert!(size(t, "edited.whl") < size(t, wheel));
    assert_record_is_correct(t, "edited.whl");
}

fn files_leave_a_wheel_and_its_record(t: &Scratch) {
    write_tree(t);
    t.run("mv tree/first.o tree/first,1.o").ok();
    t.write("tree/a-1.dist-info/RECORD", "");
    let lines =
        t.files_below("tree").into_iter().map(|file| record_line(t, "tree/", &file) + "\r\n");
    t.write("tree/a-1.dist-info/RECORD", &String::from_iter(lines));
    t.run("python3 -m zipfile -c ../a.whl first,1.o second.o kernels a-1.dist-info")
        .inside("tree")
        .ok();
    // The last field of a zip file is the size of its comment.
    let zip = t.read("a.whl");
    t.write("a.whl", &[&zip[..zip.len() - 2], b"\x04\0mine"].concat());
    edit(t, "--keep gfx906 --in-place a.whl").ok();
    assert!(t.read("a.whl").ends_with(b"\x04\0mine"));
    assert_keeps(t, "a.whl", "tree", "--arch gfx906");
    assert_record_is_correct(t, "a.whl");

    // Writing it again would lose one of the two.
    t.run("python3 -m zipfile -c ../twice.zip second.o second.o").inside("tree").ok();
    edit(t, "--keep gfx906 --in-place twice.zip").refused(&["two members of one name"]);
}

fn merged_wheels_have_one_description(t: &Scratch) {
    for gpu in ["gfx906", "gfx90a"] {
        compile_units(t, gpu, gpu, "");
        t.write(&format!("{gpu}/{gpu}.dat"), "its table");
        let record = format!("{gpu}/a-1+{gpu}.dist-info/RECORD");
        t.write(&record, "");
        let lines =
            t.files_below(gpu).into_iter().map(|it| record_line(t, &format!("{gpu}/"), &it) + "\n");
        t.write(&record, &String::from_iter(lines));
        let files = format!("first.o second.o {gpu}.dat a-1+{gpu}.dist-info");
        t.run(format!("python3 -m zipfile -c ../{gpu}.whl {files}")).inside(gpu).ok();
    }
    edit(t, "gfx906.whl --add gfx90a.whl -o both.whl").ok();
    assert_keeps(t, "both.whl", "gfx906 gfx90a", "");
    assert_record_is_correct(t, "both.whl");
    assert_eq!(t.files_below("unpacked").len(), 5);
}

fn files_for_one_gpu_are_compared_in_a_merge(t: &Scratch) {
    t.write("other.hip", "__attribute__((global)) void other() {}");
    let compile = |build: &str, source: &str, name: &str, gpu: &str| {
        t.run("mkdir -p").arg(build).ok();
        let flags = format!("--offload-arch={gpu} {source} -o {build}/{name}_{gpu}.co");
        t.clang(BARE).args("--offload-device-only -O1 -c").args(flags).ok();
    };
    compile("a", "kernel.hip", "k", "gfx906");
    compile("b", "kernel.hip", "k", "gfx906");
    assert_has(&edit(t, "a --add b -o same").ok().stderr, &["no image to add"]);
    compile("b", "kernel.hip", "k", "gfx90a");
    t.run("ln -s k_gfx906.co b/link.co").ok();
    assert_has(&edit(t, "a --add b -o both").ok().stdout, &["images: 1 -> 2"]);
    edit(t, "a --add b --keep gfx90a -o one").ok();
    assert_eq!(t.run("ls one").ok().stdout, "k_gfx90a.co\n");

    // A link counts like a copy.
    t.run("cp -r a linked-a").ok();
    t.run("cp -r b linked-b").ok();
    t.run("ln k_gfx906.co l_gfx906.co").inside("linked-a").ok();
    edit(t, "linked-a --add linked-b -o out").refused(&["'l_gfx906.co'"]);
    t.run("ln -s k_gfx90a.co l_gfx90a.co").inside("linked-b").ok();
    edit(t, "linked-a --add linked-b --keep gfx90a -o linked").ok();
    assert_eq!(t.run("ls linked").ok().stdout, "k_gfx90a.co\nl_gfx90a.co\n");

    compile("c", "other.hip", "k", "gfx1030");
    edit(t, "a --add b --add c -o out").refused(&["the kernels differ", "'k_gfx1030.co'"]);
    compile("a", "other.hip", "m", "gfx906");
    edit(t, "a --add b -o out").refused(&["the units differ", "'m_gfx906.co'"]);
    assert_has(
        &edit(t, "a --add b --add c --allow-missing -o out").ok().stderr,
        &["builds differ"],
    );
    assert_eq!(arches(t, "out").len(), 4);
}

fn links_hide_nothing_from_a_merge(t: &Scratch) {
    for gpu in ["gfx906", "gfx90a", "gfx1030"] {
        compile_units(t, gpu, gpu, "");
    }
    t.run("ln gfx906/first.o gfx906/twin.o").ok();
    t.run("cp gfx1030/first.o gfx90a/twin.o").ok();
    t.run("ln -s").arg(t.path("gfx906/first.o")).arg("gfx906/absolute.o").ok();
    t.run("ln -s ../gfx906/first.o gfx906/returning.o").ok();
    t.run("ln gfx906/second.o gfx906/same.o").ok();
    t.run("cp gfx90a/second.o gfx90a/same.o").ok();
    t.run("ln -s ../gfx1030/first.o gfx906/outward.o").ok();
    let said = edit(t, "gfx906 --add gfx90a -o out").ok().stderr;
    assert_has(&said, &["'outward.o' is a link out of the directory"]);
    t.run("mv out moved").ok();
    assert_eq!(arches(t, "moved/twin.o"), ["gfx1030", "gfx906"]);
    for link in ["moved/absolute.o", "moved/returning.o"] {
        assert_eq!(arches(t, link), ["gfx906", "gfx90a"]);
    }
    assert_eq!(t.path("moved/same.o").metadata().unwrap().nlink(), 2);

    t.run("cp gfx90a/first.o gfx90a/outward.o").ok();
    edit(t, "gfx906 --add gfx90a -o refused").refused(&["'outward.o' is not of one kind"]);
}

/// Each of these stores its images in another way.
fn an_emptied_file_still_counts_as_lacking(t: &Scratch) {
    compile_units(t, "tree", "gfx90a", "");
    let openmp = "-fopenmp -nogpuinc -fPIC answer.c";
    for (number, flags) in [
        format!("{BARE} -fPIC -no-hip-rt -shared kernel.hip"),
        format!("{BARE} -fgpu-rdc -c kernel.hip"),
        format!("{openmp} -c"),
        format!("{openmp} -shared"),
    ]
    .iter()
    .enumerate()
    {
        t.cc(flags).extend(t.sdk_flags()).args("-O1 --offload-arch=gfx906 -o tree/odd").ok();
        let said = edit(t, format!("--keep gfx90a --allow-missing tree -o {number}")).ok().stderr;
        assert_has(&said, &["'odd' has no device code left"]);
        let said = dump(t, format!("--runs-on gfx90a {number}")).exits_with(1).stdout;
        assert_has(&said, &["1 of 3 bundles", "odd: some bundles are empty"]);
        edit(t, format!("--keep gfx90a {number} --dry-run")).refused(&["'odd'", "no image left"]);
    }

    // Nor does other device code in the same file hide it.
    t.cc(openmp).extend(t.sdk_flags()).args("--offload-arch=gfx906 -c").ok();
    t.run("ld -r answer.o tree/first.o -o mixed.o").ok();
    edit(t, "--keep gfx90a --allow-missing --in-place mixed.o").ok();
    dump(t, "--runs-on gfx90a mixed.o").exits_with(1);
    edit(t, "--keep gfx90a --in-place mixed.o").refused(&["no image left"]);
}
