//! Each kind of output, and the host linkers' options that could drop device code.

use goblin::elf::Elf;
use goblin::elf::header::{ET_DYN, ET_EXEC};

use super::{GNU_LD, LINKERS, LLD, MOLD, OMP_CPU, run_on_device};
use super::{assert_answers, build_answer, link_openmp, write_region};
use crate::harness::{Scratch, assert_has, cases};

cases! {
    position_independent_or_not: [LLVM_19, TOOLS];
    shared_libraries: [LLVM_19, TOOLS] [LLVM_22, TOOLS];
    libraries_loaded_at_run_time: [LLVM_19] [LLVM_22];
    a_partial_link_needs_no_offload_driver: [LLVM_19, TOOLS] [LLVM_22, TOOLS];
    a_partial_link_serves_a_program_without_kernels: [LLVM_19] [LLVM_22];
    an_unused_member_brings_no_runtime: [LLVM_19];
    the_linkers_depfile_names_lasting_files: [LLVM_19];
    partial_links_join_other_device_code: [LLVM_19] [LLVM_22];
    objects_merged_by_the_linker_itself: [LLVM_19];
    a_static_library_of_openmp_only_archives: [LLVM_19];
    unused_sections_and_libraries_are_dropped: [LLVM_19, TOOLS] [LLVM_22, TOOLS];
    stripped_programs_run: [LLVM_19, TOOLS];
    host_lto: [LLVM_19, TOOLS] [LLVM_22, TOOLS];
    probes_reach_the_linker: [LLVM_19, TOOLS];
}

fn position_independent_or_not(t: &Scratch) {
    build_answer(t);
    for linker in LINKERS {
        for (flag, kind) in [("-pie", ET_DYN), ("-no-pie", ET_EXEC)] {
            link_openmp(t, format!("{linker} {flag} ask.o libanswer.a")).ok();
            assert_eq!(Elf::parse(&t.read("a.out")).unwrap().header.e_type, kind);
            assert_eq!(run_on_device(t), "42\n");
        }
    }
}

/// Builds `sum.o`, whose `main` prints what `answer` and `second` give, plus 100 from a kernel.
fn build_sum(t: &Scratch) {
    build_answer(t);
    write_region(t, "second", 7);
    write_region(t, "own", 100);
    let main = t.text("ask.c").replace("answer()", "answer() + second() + own()");
    t.write("sum.c", &format!("#include \"own.c\"\nint second(void);\n{main}"));
    t.cc(OMP_CPU).args("-fPIC -c second.c sum.c").ok();
}

fn shared_libraries(t: &Scratch) {
    build_sum(t);
    for linker in LINKERS {
        link_openmp(t, linker).args("-shared -u answer libanswer.a -o libone.so").ok();
        link_openmp(t, linker).args("-shared -Wl,-z,defs second.o -o libtwo.so").ok();
        link_openmp(t, linker).args("sum.o ./libone.so ./libtwo.so").ok();
        assert_eq!(run_on_device(t), "149\n");
    }
    t.clang(LLD).args("ask.o ./libone.so").ok();
    assert_eq!(run_on_device(t), "42\n");
}

fn libraries_loaded_at_run_time(t: &Scratch) {
    link_openmp(t, "-shared -fPIC answer.c -o first.so").ok();
    t.write("other.c", &t.text("answer.c").replace("42", "7"));
    link_openmp(t, "-shared -fPIC other.c -o second.so").ok();
    t.clang("load.c").ok();
    let load = t.run("./a.out ./first.so ./second.so").env("OMP_TARGET_OFFLOAD", "MANDATORY");
    assert_eq!(load.ok().stdout, "42\n7\n");
}

fn a_partial_link_needs_no_offload_driver(t: &Scratch) {
    build_answer(t);
    for linker in ["-fuse-ld=bfd", LLD, MOLD] {
        link_openmp(t, linker).args("-r ask.o libanswer.a -o part.o").ok();
        t.run("g++ part.o -lomptarget -lomp").args(GNU_LD).extend(t.runtime_flags()).ok();
        assert_eq!(run_on_device(t), "42\n");
        t.remove("part.o");
    }
}

fn partial_links_join_other_device_code(t: &Scratch) {
    build_sum(t);
    link_openmp(t, "-r answer.o -o one.o").ok();
    link_openmp(t, "-r second.o -o two.o").ok();
    link_openmp(t, "-r one.o sum.o -o nested.o").ok();
    for inputs in ["sum.o one.o two.o", "-Wl,--gc-sections nested.o two.o"] {
        link_openmp(t, inputs).ok();
        assert_eq!(run_on_device(t), "149\n");
    }
}

fn a_partial_link_serves_a_program_without_kernels(t: &Scratch) {
    build_answer(t);
    link_openmp(t, "-r answer.o -o one.o").ok();
    for link in [link_openmp(t, "ask.c one.o"), t.cc(LLD).args("ask.o one.o")] {
        link.ok();
        assert_eq!(run_on_device(t), "42\n");
    }
}

fn an_unused_member_brings_no_runtime(t: &Scratch) {
    build_answer(t);
    t.cc(LLD).args("-static idle.o libanswer.a").ok();
    t.run("./a.out").ok();
    t.cc(LLD).args("idle.o libanswer.a").ok();
    assert!(!t.llvm("llvm-readelf -d a.out").ok().stdout.contains("libomp"));
}

fn the_linkers_depfile_names_lasting_files(t: &Scratch) {
    build_answer(t);
    for flag in ["-Wl,--dependency-file=link.d", "-Wl,--dependency-file,link.d"] {
        link_openmp(t, "ask.o libanswer.a").arg(flag).ok();
        let rule = t.text("link.d");
        let (target, rest) = rule.split_once(": ").unwrap();
        assert_eq!(target, "a.out");
        assert!(rest.contains("libanswer.a"), "{rule}");
        let mut names = rest.split_whitespace().filter(|&word| word != "\\");
        assert!(names.all(|name| t.path(name.trim_end_matches(':')).exists()), "{rule}");
        t.remove("link.d");
    }
}

fn objects_merged_by_the_linker_itself(t: &Scratch) {
    build_sum(t);
    t.run("ld -r answer.o second.o -o merged.o").ok();
    link_openmp(t, "sum.o merged.o").ok();
    assert_eq!(run_on_device(t), "149\n");
}

fn a_static_library_of_openmp_only_archives(t: &Scratch) {
    build_answer(t);
    t.cc(OMP_CPU).args("--emit-static-lib answer.o unlinkable.o -o libmade.a").ok();
    assert_eq!(t.run("ar t libmade.a").ok().stdout, "answer.o\nunlinkable.o\n");
    assert_answers(t, link_openmp(t, "ask.o libmade.a"));
}

fn unused_sections_and_libraries_are_dropped(t: &Scratch) {
    t.clang("-c ask.c").ok();
    t.cc(OMP_CPU).args("-ffunction-sections -fdata-sections -c count.c counter.c").ok();
    t.run("ar rcs libcount.a count.o counter.o").ok();
    for linker in LINKERS {
        for flag in ["-Wl,--gc-sections", "-Wl,--as-needed"] {
            assert_answers(t, link_openmp(t, format!("{linker} {flag} ask.o libcount.a")));
        }
    }
}

fn stripped_programs_run(t: &Scratch) {
    build_answer(t);
    for linker in LINKERS {
        assert_answers(t, link_openmp(t, linker).args("-s ask.o libanswer.a"));
    }
    for strip in [t.run("strip a.out"), t.llvm("llvm-strip a.out")] {
        link_openmp(t, "ask.o libanswer.a").ok();
        assert_answers(t, strip);
    }
}

fn host_lto(t: &Scratch) {
    for (lto, linkers) in [("-flto", &LINKERS[..]), ("-flto=thin", &[LLD])] {
        t.clang(lto).args("-O2 -c ask.c").ok();
        t.cc(OMP_CPU).args(lto).args("-O2 -c answer.c unlinkable.c").ok();
        assert!(t.read("answer.o").starts_with(b"BC"));
        t.llvm("llvm-ar rcs libanswer.a unlinkable.o answer.o").ok();
        for linker in linkers {
            assert_answers(t, link_openmp(t, format!("{linker} {lto} -O2 ask.o libanswer.a")));
        }
        assert_answers(t, link_openmp(t, format!("{lto} -O2 ask.o answer.o")));
    }
}

fn probes_reach_the_linker(t: &Scratch) {
    build_answer(t);
    for (linker, banner) in [(GNU_LD, "GNU ld ("), (LLD, "LLD "), (MOLD, "mold 1")] {
        let probe = |args| link_openmp(t, linker).args(args);
        for args in ["-Wl,--version", "-Wl,--version ask.o libanswer.a"] {
            let files = t.files_made_by(|| assert_has(&probe(args).ok().stdout, &[banner]));
            assert!(files.is_empty(), "a probe wrote {files:?}");
        }
        // The link goes on after the banner, and has no `main`.
        assert_has(&probe("-Wl,-v").fails().stdout, &[banner]);

        let printed = probe("-Wl,-v,-Map=map.txt ask.o libanswer.a").ok().stdout;
        assert_eq!(printed.matches(banner).count(), 1);
        assert_has(&t.text("map.txt"), &["answer.o", ".llvm.offloading"]);
        assert_eq!(run_on_device(t), "42\n");
        t.remove("a.out");
    }
}
