//! Bad input gets one clear message, and a failure leaves nothing behind.

use std::fs::File;
use std::io::{Read, Write};
use std::os::unix::fs::FileTypeExt;

use super::{AMD, BARE, BARE_TWO, NVIDIA, OMP_CPU};
use crate::harness::{Scratch, assert_has, assert_lacks, cases, images};

cases! {
    misspelt_processor: [LLVM_19];
    processor_of_the_wrong_vendor: [LLVM_19];
    conflicting_target_ids: [LLVM_19];
    missing_file: [LLVM_19];
    missing_compiler: [];
    missing_cuda: [LLVM_19];
    missing_rocm: [LLVM_19];
    a_failed_compile_leaves_no_output: [LLVM_19];
    a_failed_job_stops_the_build: [LLVM_19];
    a_failed_link_leaves_no_output: [LLVM_19];
    standard_output_gets_the_whole_object: [LLVM_19];
    special_files_are_written_in_place: [LLVM_19];
    werror_spares_our_own_warnings: [LLVM_19];
    werror_adds_no_unused_argument_errors: [LLVM_19, HIP];
}

fn misspelt_processor(t: &Scratch) {
    t.cc(BARE).args("-c kernel.hip --offload-arch=gxf1030").refused(&["gxf1030", "gfx1030"]);
    t.cc("-c dot.c -fopenmp --offload-arch=sm89").refused(&["sm89", "sm_89"]);
    // These are well formed, so it takes clang to tell that they are not just new.
    t.cc(BARE).args("-c kernel.hip --offload-arch=gfx906,gfx90b").refused(&["gfx90b", "'gfx90a'?"]);
    t.cc("-c dot.c -fopenmp -nogpulib --offload-arch=sm_91").refused(&["sm_91", "did you mean"]);
}

fn processor_of_the_wrong_vendor(t: &Scratch) {
    t.cc(BARE).args("-c kernel.hip --offload-arch=sm_89").refused(&["sm_89"]);
    for (triple, processor) in [(AMD, "sm_89"), (NVIDIA, "gfx90a")] {
        t.cc(format!("-c dot.c -fopenmp -fopenmp-targets={triple}"))
            .args(format!("-Xopenmp-target={triple} --offload-arch={processor}"))
            .refused(&[triple, processor]);
    }
}

fn conflicting_target_ids(t: &Scratch) {
    let compile = || t.cc(BARE).args("-c kernel.hip");
    compile().args("--offload-arch=gfx90a,gfx90a:xnack+").refused(&["gfx90a:xnack+"]);
    compile().args("--offload-arch=gfx90a:xnack+:xnack-").refused(&["xnack"]);
}

fn missing_file(t: &Scratch) {
    t.cc(BARE_TWO).args("-c absent.hip").refused(&["absent.hip"]);
    t.cc(OMP_CPU).args("main.c absent.o").refused(&["absent.o"]);
}

fn missing_compiler(t: &Scratch) {
    let compile = t.ours("offload-cc -c kernel.hip --offload-clang=./absent-clang");
    compile.args(BARE).refused(&["absent-clang"]);
}

fn missing_cuda(t: &Scratch) {
    t.cc("-c dot.c -fopenmp --offload-arch=sm_89 --cuda-path=absent").refused(&["--cuda-path"]);
}

fn missing_rocm(t: &Scratch) {
    t.cc("-c saxpy.hip --offload-arch=gfx906,gfx90a --rocm-path=absent --rocm-device-lib-path=absent")
        .refused(&["--rocm-"]);
}

fn a_failed_compile_leaves_no_output(t: &Scratch) {
    for condition in ["defined(__gfx90a__)", "!defined(__HIP_DEVICE_COMPILE__)"] {
        t.write("bad.hip", &format!("#if {condition}\n#error one side\n#endif\n"));
        let files = t.files_made_by(|| {
            assert_has(&t.cc(BARE_TWO).args("-c bad.hip").fails().stderr, &["one side"]);
        });
        assert!(files.is_empty(), "a failed compile left {files:?}");
    }
}

fn a_failed_job_stops_the_build(t: &Scratch) {
    t.write("bad.hip", "#error every side\n");
    let messages = t.cc(BARE_TWO).args("-c bad.hip --offload-jobs=1").fails().stderr;
    assert_eq!(messages.matches("error: every side").count(), 1);
}

fn a_failed_link_leaves_no_output(t: &Scratch) {
    // The first fails in the host link, and the second in the device link.
    for (args, symbol) in [
        (&*format!("{OMP_CPU} main.c"), "sum_of_squares"),
        ("-O2 -fopenmp --offload-arch=gfx90a -nogpulib main.c squares.c", "__kmpc_target_init"),
    ] {
        let files = t.files_made_by(|| assert_has(&t.cc(args).fails().stderr, &[symbol]));
        assert!(files.is_empty(), "a failed link left {files:?}");
    }
}

fn standard_output_gets_the_whole_object(t: &Scratch) {
    let files = t.files_made_by(|| {
        assert_eq!(images::hip(&t.cc(BARE_TWO).args("-c kernel.hip -o -").ok().bytes).len(), 2);
        assert_eq!(images::openmp(&t.cc(OMP_CPU).args("-c squares.c -o -").ok().bytes).len(), 1);
    });
    assert!(files.is_empty(), "`-o -` wrote {files:?}");
}

fn special_files_are_written_in_place(t: &Scratch) {
    // A fifo of our own goes first: as root, a driver that renames would destroy /dev/null.
    t.run("mkfifo pipe").ok();
    let mut pipe = File::options().read(true).write(true).open(t.path("pipe")).unwrap();
    t.cc(BARE).args("-O2 -c kernel.hip -o pipe").ok();
    assert!(t.path("pipe").metadata().unwrap().file_type().is_fifo());

    // The object fits the pipe's buffer. The extra byte keeps the read from blocking.
    pipe.write_all(b"\0").unwrap();
    let mut object = vec![0; 1 << 16];
    let size = pipe.read(&mut object).unwrap();
    assert_eq!(images::names(&images::hip(&object[..size])), ["gfx906"]);

    t.cc(BARE).args("-c kernel.hip -o /dev/null").ok();
    assert!(std::fs::metadata("/dev/null").unwrap().file_type().is_char_device());
}

fn werror_spares_our_own_warnings(t: &Scratch) {
    let args = format!(
        "-Werror -c squares.c -fopenmp -nogpulib -fopenmp-targets={AMD} \
         -Xopenmp-target={AMD} -march=gfx90a -Xopenmp-target={AMD} -march=gfx942"
    );
    t.clang(&args).ok();
    let messages = t.cc(&args).ok().stderr;
    assert_has(&messages, &["warning:"]);
    assert_lacks(&messages, &["error:"]);

    t.write("noisy.hip", "#warning clang's own\n");
    t.cc(BARE).args("-Werror -c noisy.hip").fails();
}

fn werror_adds_no_unused_argument_errors(t: &Scratch) {
    for args in [
        format!("{BARE_TWO} -c kernel.hip -march=haswell -fgpu-flush-denormals-to-zero -I."),
        format!("{BARE_TWO} -fPIC -shared kernel.hip -DX -L. -lm -Wl,--as-needed"),
        format!("{OMP_CPU} -std=c11 -I. dot.c -L. -lm -Wl,--as-needed"),
    ] {
        assert_eq!(t.cc(&args).args("-Werror --offload-jobs=2").ok().stderr, "");
    }
}
