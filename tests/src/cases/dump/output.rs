//! The default view and the summary, and what all views have in common.

use xtask::sdk::libraries::{NVJPEG_12, ROCRAND};

use super::handmade::{self, patched, position};
use super::inputs::{code_object, hip_object, offload_binary};
use super::{arches, dump, extracted, listed, report, sorted};
use crate::cases::OMP_CPU;
use crate::harness::{Scratch, assert_has, assert_lacks, cases, images};

cases! {
    default_view_equals_objdumps: [LLVM_19] [LLVM_22];
    nvidia_objects_equal_objdumps: [LLVM_19, CUDA];
    no_view_writes_a_file: [LLVM_19];
    summary_of_plain_images: [; ROCRAND];
    summary_of_compressed_images: [; NVJPEG_12] [; JAX_SOLVER] [; ONEMKL];
    filters_apply_to_every_view: [; NVJPEG_12];
    every_view_has_versioned_json: [LLVM_19];
    colour_only_on_a_terminal: [LLVM_19];
    a_closed_pipe_ends_it_quietly: [; ROCRAND];
    control_characters_are_escaped: [LLVM_19];
}

/// Each view, in a form that succeeds on a file with code for gfx906.
pub(super) const VIEWS: [&str; 4] =
    ["--offloading", "--summary", "--kernels", "--runs-on gfx906:xnack-"];

fn assert_equals_objdump(t: &Scratch, files: &str) {
    let listing = t.llvm("llvm-objdump --offloading").args(files).ok().stdout;
    assert_has(&listing, &["OFFLOADING IMAGE [0]"]);
    assert_eq!(dump(t, files).ok().stdout, listing);
    assert_eq!(dump(t, "--offloading").args(files).ok().stdout, listing);
}

fn default_view_equals_objdumps(t: &Scratch) {
    t.clang("-fopenmp -nogpulib --offload-arch=gfx90a:xnack+,gfx1030 -c squares.c").ok();
    t.clang(OMP_CPU).args("-fPIC -c answer.c").ok();
    t.clang(OMP_CPU).args("-fuse-ld=lld -shared answer.o -o answer.so").ok();
    t.clang("-c idle.c").ok();
    t.llvm("llvm-ar rcs all.a squares.o idle.o answer.o").ok();
    offload_binary(t, "bare", "idle.o", "gfx906");
    for files in ["squares.o", "answer.o", "answer.so", "all.a", "bare", "squares.o answer.o"] {
        assert_equals_objdump(t, files);
    }
}

fn nvidia_objects_equal_objdumps(t: &Scratch) {
    t.clang("-fopenmp -nogpulib --offload-arch=sm_70,sm_89 -c answer.c").ok();
    assert_equals_objdump(t, "answer.o");
}

fn no_view_writes_a_file(t: &Scratch) {
    hip_object(t);
    let before = t.files_below(".");
    for view in VIEWS {
        dump(t, view).arg("kernel.o").ok();
    }
    assert_eq!(t.files_below("."), before);
}

fn summary_of_plain_images(t: &Scratch) {
    let file = t.read(ROCRAND.name);
    let images = images::hip(&file);
    let rows = report::summary(t, ROCRAND.name).rows.into_iter();
    assert_eq!(
        sorted(rows.map(|row| (row.arch, row.images, row.stored, row.expanded))),
        sorted(images.iter().map(|(arch, image)| (arch.clone(), 1, image.len(), image.len())))
    );

    let table = dump(t, "--summary").arg(ROCRAND.name).ok().stdout;
    for (arch, image) in images {
        let row = table.lines().find(|line| line.contains(&arch)).unwrap();
        let share = 100.0 * image.len() as f64 / file.len() as f64;
        let (figures, bar) = row.split_once('%').unwrap();
        let shown: f64 = figures.rsplit(' ').next().unwrap().parse().unwrap();
        assert!((shown - share).abs() <= 0.5, "{arch} takes {share}% of the file");
        assert!(!bar.trim().is_empty(), "{arch} has no bar");
    }
}

fn summary_of_compressed_images(t: &Scratch) {
    let file = t.library().name;
    let rows = report::summary(t, file).rows;
    let stored: usize = rows.iter().map(|row| row.stored).sum();
    let expanded: usize = rows.iter().map(|row| row.expanded).sum();
    assert!(0 < stored && stored < t.read(file).len().min(expanded), "{stored} bytes are stored");

    // PTX is stored with NULs at its end, which are no part of the text.
    let images = extracted(t, file);
    let written: usize = images.iter().map(Vec::len).sum();
    assert!((written..=written + 8 * images.len()).contains(&expanded), "{written} were written");
}

fn filters_apply_to_every_view(t: &Scratch) {
    let file = NVJPEG_12.name;
    assert_eq!(listed(t, format!("--kind ptx {file}"), "kind"), ["ptx"; 10]);
    assert_eq!(arches(t, format!("--arch sm_121 {file}")).len(), 21);

    let args = format!("--arch sm_80,sm_121 --kind cubin {file}");
    assert_eq!(arches(t, &args), [["sm_121"; 11], ["sm_80"; 11]].concat());
    let rows = report::summary(t, &args).rows.into_iter().map(|row| (row.arch, row.images));
    assert_eq!(sorted(rows), [("sm_121".into(), 11), ("sm_80".into(), 11)]);
    assert_eq!(report::kernels(t, &args).len(), 2 * 248);
    assert_eq!(extracted(t, &args).len(), 22);
    dump(t, "--runs-on sm_90").arg(file).ok();
    dump(t, "--runs-on sm_90").args(args).fails();
}

fn every_view_has_versioned_json(t: &Scratch) {
    hip_object(t);
    for view in VIEWS.into_iter().chain(["--extract out"]) {
        let output = dump(t, view).args("--json kernel.o").ok();
        assert_has(&report::parse(&output.stdout).to_string(), &["gfx906"]);
        // A failure is in the document too, which is still whole.
        let status = if view.starts_with("--runs-on") { 2 } else { 1 };
        let output = dump(t, view).args("--json kernel.o missing.o").exits_with(status);
        assert_has(&report::parse(&output.stdout).to_string(), &["gfx906", "missing.o"]);
    }
}

fn colour_only_on_a_terminal(t: &Scratch) {
    hip_object(t);
    for view in VIEWS {
        let piped = dump(t, view).arg("kernel.o").env("TERM", "xterm").ok();
        assert_lacks(&piped.stdout, &["\x1b", "\r"]);
        assert_eq!(piped.stderr, "");
    }
    let on_terminal = |args| {
        let line = dump(t, args).quoted() + " 2>progress";
        t.run("script --quiet --return /dev/null --command").arg(line).env("TERM", "xterm")
    };
    assert_has(&on_terminal("--summary kernel.o").ok().stdout, &["\x1b["]);
    report::parse(&on_terminal("--summary --json kernel.o").ok().stdout);
    assert_eq!(t.text("progress"), "");
}

fn a_closed_pipe_ends_it_quietly(t: &Scratch) {
    for view in VIEWS {
        for format in ["", "--json"] {
            let command = dump(t, view).args(format).arg(ROCRAND.name);
            assert_eq!(command.into_closed_pipe().ok().stderr, "");
        }
    }
    // The answer is in the exit status, whether or not anybody reads the reasons.
    dump(t, "--runs-on gfx1100").arg(ROCRAND.name).into_closed_pipe().fails();
}

fn control_characters_are_escaped(t: &Scratch) {
    let mut image = code_object(t, "gfx906");
    while image.windows(5).any(|window| window == b"scale") {
        image = patched(&image, position(&image, b"scale"), b"s\x1b\x07\rx");
    }
    t.write("image", &image);
    offload_binary(t, "odd", "image", "gfx\x1b[31m\u{9b}");
    let odd = t.read("odd");
    t.write("tree/file\x1b[2J", &odd);
    t.write("tree/in.whl", &handmade::zip(&[("member\x1b[2J", &odd), ("cut\x07", &odd[..40])]));

    for view in VIEWS.into_iter().chain(["--extract out"]) {
        let status = if view.starts_with("--runs-on") { 2 } else { 1 };
        let output = dump(t, view).arg("tree").exits_with(status);
        assert_has(&output.stderr, &["cut"]);
        for text in
            [output.stdout, output.stderr, t.files_below(".").concat().replace("tree/file\x1b", "")]
        {
            assert_lacks(&text, &["\x1b", "\x07", "\r", "\u{9b}"]);
        }
        report::parse(&dump(t, view).args("--json tree").exits_with(status).stdout);
    }
}
