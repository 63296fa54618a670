//! Clang's ordinary modes and flags, on offloading sources.

use super::{BARE, BARE_TWO, OMP_CPU, OMP_CPU_LINK, run_on_device};
use crate::harness::{Scratch, assert_has, assert_lacks, cases, images};

cases! {
    outputs_have_clangs_names: [LLVM_19] [LLVM_21];
    hip_text_equals_clangs: [LLVM_19] [LLVM_21];
    the_new_drivers_text_equals_clangs: [LLVM_23];
    hip_bitcode_is_a_bundle: [LLVM_19] [LLVM_21];
    openmp_assembly_and_bitcode_keep_device_code: [LLVM_19] [LLVM_21];
    openmp_preprocesses_as_clang_does: [LLVM_19] [LLVM_21] [LLVM_23];
    syntax_only_checks_every_side: [LLVM_19] [LLVM_21] [LLVM_23];
    device_only_equals_clangs: [LLVM_19] [LLVM_21] [LLVM_23];
    host_only_has_no_device_code: [LLVM_19] [LLVM_21] [LLVM_23];
    x_names_the_language: [LLVM_19] [LLVM_21] [LLVM_23];
    v_shows_the_commands_and_runs_them: [LLVM_19] [LLVM_21] [LLVM_23];
    dry_run_writes_nothing: [LLVM_19] [LLVM_21] [LLVM_23];
    save_temps_keeps_files_for_each_processor: [LLVM_19] [LLVM_21];
    unknown_flags_reach_clang_in_order: [LLVM_19] [LLVM_21] [LLVM_23];
    plain_commands_go_to_clang: [LLVM_19] [LLVM_21] [LLVM_23];
    the_depfile_has_the_headers_of_every_side: [LLVM_19] [LLVM_22] [LLVM_21] [LLVM_23];
    standard_input_reaches_every_job: [LLVM_19] [LLVM_21];
    a_report_file_is_the_hosts: [LLVM_19] [LLVM_21] [LLVM_23];
    a_header_is_precompiled_and_not_linked: [LLVM_19] [LLVM_21] [LLVM_23];
    device_linker_flags_reach_a_hip_compile: [LLVM_19] [LLVM_21] [LLVM_23];
    any_file_name_works: [LLVM_19] [LLVM_21];
    units_of_one_name_link_together: [LLVM_19, HIP] [LLVM_21, HIP];
}

const BUNDLE_IDS: [&str; 2] = ["amdgcn-amd-amdhsa--gfx906", "amdgcn-amd-amdhsa--gfx90a"];

fn outputs_have_clangs_names(t: &Scratch) {
    for inputs in [format!("{BARE_TWO} kernel.hip"), format!("{OMP_CPU} main.c squares.c")] {
        for mode in ["-c", "-S", "-c -emit-llvm", "-S -emit-llvm", "-E", "-fsyntax-only"] {
            let [ours, clangs] = [t.cc(&inputs), t.clang(&inputs)].map(|driver| {
                let files = t.files_made_by(|| driver.args(mode).ok());
                files.iter().for_each(|file| std::fs::remove_file(t.path(file)).unwrap());
                files
            });
            assert_eq!(ours, clangs);
        }
    }
}

fn hip_text_equals_clangs(t: &Scratch) {
    for mode in ["-E", "-S", "-S -emit-llvm"] {
        let args = format!("{BARE_TWO} -cuid=unit kernel.hip {mode} -o -");
        let ours = t.cc(&args).ok().stdout;
        assert_has(&ours, &BUNDLE_IDS);
        let clangs = t.clang(&args).ok().stdout;
        let difference = ours.lines().zip(clangs.lines()).find(|(ours, clangs)| ours != clangs);
        assert_eq!(difference, None);
        assert_eq!(ours.len(), clangs.len());
    }
}

fn the_new_drivers_text_equals_clangs(t: &Scratch) {
    let args = format!("{BARE_TWO} -cuid=unit kernel.hip -o -");
    for mode in ["-E", "-M", "-S", "-c -emit-llvm"] {
        let [ours, clangs] = [t.cc(&args), t.clang(&args)].map(|it| it.args(mode).ok().bytes);
        assert!(ours == clangs, "the output of {mode} differs from clang's");
    }
    // Clang fails at this unless it is told to use its old driver.
    let ours = t.cc(&args).args("-S -emit-llvm").ok().stdout;
    assert_eq!(ours, t.clang(&args).args("-S -emit-llvm --no-offload-new-driver").ok().stdout);
}

fn hip_bitcode_is_a_bundle(t: &Scratch) {
    let [ours, clangs] = [t.cc(BARE_TWO), t.clang(BARE_TWO)].map(|driver| {
        images::hip_bundle(&driver.args("-cuid=unit -c -emit-llvm kernel.hip -o -").ok().bytes)
    });
    images::assert_same(&ours, &clangs);
}

fn openmp_assembly_and_bitcode_keep_device_code(t: &Scratch) {
    t.cc(OMP_CPU).args("-S main.c").ok();
    t.cc(OMP_CPU).args("-c -emit-llvm squares.c").ok();
    t.clang("-c main.s squares.bc").ok();
    t.cc(OMP_CPU_LINK).args("main.o squares.o").ok();
    assert_eq!(run_on_device(t), "device 385\n");
}

fn openmp_preprocesses_as_clang_does(t: &Scratch) {
    let args = format!("{OMP_CPU} -E squares.c");
    assert_eq!(t.cc(&args).ok().stdout, t.clang(&args).ok().stdout);
}

fn syntax_only_checks_every_side(t: &Scratch) {
    for condition in ["defined(__gfx90a__)", "!defined(__HIP_DEVICE_COMPILE__)"] {
        t.write("one.hip", &format!("#if {condition}\n#error one side\n#endif\n"));
        assert_has(&t.cc(BARE_TWO).args("-fsyntax-only one.hip").fails().stderr, &["one side"]);
    }
}

fn device_only_equals_clangs(t: &Scratch) {
    let args = format!("{BARE_TWO} -O2 -cuid=unit --offload-device-only -c kernel.hip");
    t.cc(&args).args("-o ours").ok();
    t.clang(&args).args("-o clangs").ok();
    assert!(t.read("ours") == t.read("clangs"), "the bundles differ");

    let args = "-fopenmp -nogpulib --offload-arch=gfx90a --offload-device-only -S -emit-llvm squares.c -o -";
    assert_eq!(t.cc(args).ok().stdout, t.clang(args).ok().stdout);
}

fn host_only_has_no_device_code(t: &Scratch) {
    for input in [format!("{BARE_TWO} kernel.hip"), format!("{OMP_CPU} squares.c")] {
        let args = format!("{input} -cuid=unit --offload-host-only -c -o -");
        let object = t.cc(&args).ok().bytes;
        assert_lacks(
            &images::section_names(&object).join(" "),
            &[".hip_fatbin", ".llvm.offloading"],
        );
        assert!(object == t.clang(&args).ok().bytes, "the object differs from clang's");
    }
}

fn x_names_the_language(t: &Scratch) {
    t.write("kernel.txt", &t.text("kernel.hip"));
    t.cc(BARE).args("-c -x hip kernel.txt -x none squares.c").ok();
    assert_eq!(images::names(&images::hip(&t.read("kernel.o"))), ["gfx906"]);
    assert!(!images::section_names(&t.read("squares.o")).contains(&".hip_fatbin"));
}

fn v_shows_the_commands_and_runs_them(t: &Scratch) {
    let log = t.cc(BARE_TWO).args("-v -c kernel.hip").ok().stderr;
    assert_has(&log.replace('"', ""), &["-target-cpu gfx906", "-target-cpu gfx90a", "lld"]);
    assert_eq!(images::hip(&t.read("kernel.o")).len(), 2);
}

fn dry_run_writes_nothing(t: &Scratch) {
    let files = t.files_made_by(|| {
        let plan = t.cc(BARE_TWO).args("-### -c kernel.hip").ok().stderr;
        assert!(plan.lines().any(|line| line.trim_start().starts_with("\"offload-cc\" ")));
    });
    assert!(files.is_empty(), "-### wrote {files:?}");
}

fn save_temps_keeps_files_for_each_processor(t: &Scratch) {
    let files = t.files_made_by(|| t.cc(BARE_TWO).args("-save-temps -c kernel.hip").ok());
    assert_has(&files.join(" "), &["gfx906", "gfx90a"]);
    assert_eq!(images::hip(&t.read("kernel.o")).len(), 2);

    t.cc(OMP_CPU_LINK).args("-save-temps main.c squares.c").ok();
    assert_eq!(run_on_device(t), "device 385\n");
}

fn unknown_flags_reach_clang_in_order(t: &Scratch) {
    t.write("order.hip", "static_assert(LAST == 2 && char(-1) > 0);\n");
    let compile = || t.cc(BARE_TWO).args("-c order.hip -DLAST=1 -ULAST -D LAST=2");
    compile().args("-fsigned-char -funsigned-char").ok();
    assert_has(&compile().args("-funsigned-char -fsigned-char").fails().stderr, &["assertion"]);
    assert_has(&compile().args("-fno-such-flag").fails().stderr, &["-fno-such-flag"]);
}

fn plain_commands_go_to_clang(t: &Scratch) {
    let args = "-O2 -c squares.c -o -";
    assert!(t.cc(args).ok().bytes == t.clang(args).ok().bytes, "the object differs from clang's");
}

fn the_depfile_has_the_headers_of_every_side(t: &Scratch) {
    t.write("host.h", "");
    t.write("device.h", "");
    let source = "#ifdef __gfx90a__\n#include \"device.h\"\n#elif !defined(__gfx906__)\n#include \"host.h\"\n#endif\n";
    t.write("sides.c", source);
    for model in [format!("{BARE_TWO} -x hip"), "-fopenmp -nogpulib --offload-arch=gfx90a".into()] {
        t.cc(&model).args("-MD -c sides.c").ok();
        for rule in [t.text("sides.d"), t.cc(&model).args("-M sides.c").ok().stdout] {
            assert!(rule.starts_with("sides.o: "), "{rule}");
            assert_eq!(
                ["sides.c", "host.h", "device.h"].map(|it| rule.matches(it).count()),
                [1; 3]
            );
        }
    }
}

fn standard_input_reaches_every_job(t: &Scratch) {
    t.cc(OMP_CPU).args("-x c -c - -o squares.o").input("squares.c").ok();
    t.cc(OMP_CPU_LINK).args("main.c squares.o").ok();
    assert_eq!(run_on_device(t), "device 385\n");
}

fn a_report_file_is_the_hosts(t: &Scratch) {
    let args = format!("{BARE_TWO} -O2 -c kernel.hip -fstack-usage");
    assert_eq!(t.cc(&args).args("-###").ok().stderr.matches("\"kernel.su\"").count(), 1);
    let [ours, clangs] = [t.cc(&args), t.clang(&args)].map(|driver| {
        driver.ok();
        t.text("kernel.su")
    });
    assert_eq!(ours, clangs);
}

fn a_header_is_precompiled_and_not_linked(t: &Scratch) {
    t.write("p.h", "int f(void);\n");
    t.cc(OMP_CPU).args("-x c-header p.h -o p.pch").ok();
    assert!(t.read("p.pch").starts_with(b"CPCH"));
}

fn device_linker_flags_reach_a_hip_compile(t: &Scratch) {
    let compile = t.cc(BARE).args("-c kernel.hip -Xoffload-linker --no-such-flag");
    assert_has(&compile.fails().stderr, &["lld", "--no-such-flag"]);
}

fn any_file_name_works(t: &Scratch) {
    let name = "u,v $é=#'.c";
    t.write(name, &t.text("squares.c"));
    t.cc(OMP_CPU_LINK).arg(name).arg("main.c").ok();
    assert_eq!(run_on_device(t), "device 385\n");
}

fn units_of_one_name_link_together(t: &Scratch) {
    for directory in ["a", "b"] {
        std::fs::create_dir(t.path(directory)).unwrap();
        t.write(&format!("{directory}/k.hip"), "static __attribute__((device)) int x = 1;\n");
        t.cc(BARE).args(format!("-fPIC -c {directory}/k.hip -o {directory}/k.o")).ok();
    }
    t.cc("-shared a/k.o b/k.o").ok();
}
