//! It makes no difference how an input is named.

use super::{GNU_LD, LINKERS, LLD, MOLD, OMP_CPU, run_on_device};
use super::{assert_answers, assert_regions, build_answer, link_openmp, write_region};
use crate::harness::{Scratch, cases, images};

cases! {
    paths: [LLVM_19, TOOLS];
    library_flags: [LLVM_19, TOOLS];
    linker_scripts: [LLVM_19, TOOLS];
    response_files: [LLVM_19, TOOLS];
    a_response_file_too_long_for_a_command_line: [LLVM_19];
    a_line_too_long_for_nvlink: [LLVM_19, CUDA, TOOLS];
    groups: [LLVM_19, TOOLS];
    lazy_objects_and_early_libraries: [LLVM_19, TOOLS];
    thin_archives: [LLVM_19, TOOLS];
    whole_archives: [LLVM_19, TOOLS];
    undefined_flags: [LLVM_19, TOOLS];
    static_or_shared_library: [LLVM_19, TOOLS];
}

/// Links `ask.o` with each of `spellings`, by each linker.
#[track_caller]
fn assert_each_answers(t: &Scratch, spellings: &[&str]) {
    for linker in LINKERS {
        for spelling in spellings {
            assert_answers(t, link_openmp(t, format!("{linker} ask.o {spelling}")));
        }
    }
}

fn paths(t: &Scratch) {
    build_answer(t);
    t.run("ln -s libanswer.a alias.a").ok();
    assert_each_answers(
        t,
        &["-Wl,libanswer.a", "-Xlinker answer.o", "alias.a libanswer.a", "answer.o libanswer.a"],
    );

    // Linkers put parentheses around archives and members when they name them.
    t.write("the (odd) one.o", &t.read("answer.o"));
    t.run("ar rcs").extend(["odd (1).lib", "unlinkable.o", "the (odd) one.o"]).ok();
    for linker in LINKERS {
        assert_answers(t, link_openmp(t, linker).arg("ask.o").arg(t.path("odd (1).lib")));
    }
}

fn library_flags(t: &Scratch) {
    build_answer(t);
    t.write("first/libmoved.a", &t.read("libanswer.a"));
    write_region(t, "answer", 7);
    t.cc(OMP_CPU).args("-c answer.c").ok();
    t.run("mkdir second").ok();
    t.run("ar rcs second/libmoved.a answer.o").ok();

    assert_each_answers(
        t,
        &[
            "-Lfirst -Lsecond -lmoved",
            "-l moved -L first",
            "-Lfirst -l:libmoved.a",
            "-Wl,-L,first,-lmoved",
            "-Wl,--library-path=first -Xlinker -l -Xlinker moved",
        ],
    );
    assert_answers(t, link_openmp(t, "ask.o -Lfirst -Wl,--library=moved"));
    assert_answers(t, link_openmp(t, "ask.o -lmoved").env("LIBRARY_PATH", t.path("first")));
}

fn linker_scripts(t: &Scratch) {
    build_answer(t);
    t.write("libscript.a", "INPUT(libanswer.a)\n");
    t.write(
        "libouter.so",
        "/* Leads to another script. */\nGROUP ( -lscript AS_NEEDED ( -lm ) )\n",
    );
    t.write("objects.ld", "INPUT(\"answer.o\")\n");
    assert_each_answers(t, &["-L. -lscript", "-L. -louter", "objects.ld"]);

    t.write("hidden/libmoved.a", &t.read("libanswer.a"));
    t.write("search.ld", "SEARCH_DIR(hidden)\nINPUT(-lmoved)\n");
    assert_answers(t, link_openmp(t, "ask.o -Wl,-T,search.ld"));
}

fn response_files(t: &Scratch) {
    build_answer(t);
    t.write("inner.rsp", "-L.\n'-lanswer'\n");
    t.write("outer.rsp", "@inner.rsp\n");
    assert_each_answers(t, &["@outer.rsp", "-Wl,@inner.rsp"]);
    // Mold does not nest them.
    for linker in [GNU_LD, LLD] {
        assert_answers(t, link_openmp(t, linker).args("ask.o -Wl,@outer.rsp"));
    }
}

fn a_response_file_too_long_for_a_command_line(t: &Scratch) {
    build_answer(t);
    t.write("empty.c", "");
    t.cc(OMP_CPU).args("-c empty.c").ok();
    let directory = vec!["d".repeat(200); 15].join("/");
    let objects: Vec<_> = (0..800).map(|number| format!("{directory}/{number}.o")).collect();
    for object in &objects {
        t.write(object, &t.read("empty.o"));
    }
    t.write("objects.rsp", &objects.join("\n"));
    assert!(t.read("objects.rsp").len() > 2_400_000);
    assert_answers(t, link_openmp(t, "ask.o @objects.rsp libanswer.a"));
}

fn a_line_too_long_for_nvlink(t: &Scratch) {
    t.cc("-O2 -fopenmp --offload-arch=sm_80 -c ask.c answer.c").ok();
    let directory = vec!["d".repeat(200); 15].join("/");
    // With `-L`, the driver would search the directories itself.
    let arguments =
        (0..90).map(|number| format!("-Xoffload-linker --library-path={directory}/{number}\n"));
    t.write("directories.rsp", &String::from_iter(arguments));
    // Clang is slow to print a long line. Arguments may fill a quarter of the stack's limit.
    let link = t.cc(LLD).args("-fopenmp ask.o answer.o @directories.rsp");
    let programs = link.under(t.run("prlimit --stack=1048576")).traced().programs;
    assert_eq!(programs.iter().filter(|it| *it == "nvlink").count(), 2, "the line has fitted");
    assert_regions(t, &["answer"]);
}

fn groups(t: &Scratch) {
    build_answer(t);
    t.write("outer.c", "int middle(void); int main(void) { return middle(); }");
    t.write("middle.c", "int ask(void); int middle(void) { return ask(); }");
    t.write("inner.c", &t.text("ask.c").replace("main(void) {", "ask(void) { return 0 *"));
    t.clang("-c outer.c middle.c inner.c").ok();
    // GNU ld reaches `answer.o` only on its second pass.
    t.run("ar rcs libone.a unlinkable.o answer.o middle.o").ok();
    t.run("ar rcs libtwo.a inner.o").ok();
    for linker in LINKERS {
        for group in [
            "-Wl,--start-group libone.a libtwo.a -Wl,--end-group",
            "-L. -Wl,-(,-lone,-ltwo,-)",
            "libone.a libtwo.a libone.a",
        ] {
            assert_answers(t, link_openmp(t, format!("{linker} outer.o {group}")));
        }
    }
}

fn lazy_objects_and_early_libraries(t: &Scratch) {
    build_answer(t);
    for linker in [LLD, MOLD] {
        for inputs in
            ["ask.o -Wl,--start-lib unlinkable.o answer.o -Wl,--end-lib", "-L. -lanswer ask.o"]
        {
            assert_answers(t, link_openmp(t, linker).args(inputs));
        }
    }
}

fn thin_archives(t: &Scratch) {
    build_answer(t);
    t.run("mkdir lib").ok();
    t.run("ar rcsT lib/librelative.a unlinkable.o answer.o").ok();
    t.run("ar rcsT libabsolute.a").extend(["unlinkable.o", "answer.o"].map(|it| t.path(it))).ok();
    assert_each_answers(t, &["-Llib -lrelative", "libabsolute.a", "answer.o lib/librelative.a"]);
}

fn whole_archives(t: &Scratch) {
    build_answer(t);
    write_region(t, "spare", 7);
    t.cc(OMP_CPU).args("-c spare.c").ok();
    t.run("ar rcs libspare.a spare.o").ok();
    for linker in LINKERS {
        for inputs in [
            "-Wl,--whole-archive libspare.a -Wl,--no-whole-archive libanswer.a",
            "-L. -Wl,--push-state,--whole-archive,-lspare,--pop-state -lanswer",
        ] {
            link_openmp(t, format!("{linker} ask.o {inputs}")).ok();
            assert_regions(t, &["answer", "spare"]);
            assert_eq!(run_on_device(t), "42\n");
        }
    }
}

fn undefined_flags(t: &Scratch) {
    build_answer(t);
    for linker in LINKERS {
        for flag in ["-u answer", "-Wl,--undefined=answer"] {
            link_openmp(t, format!("{linker} {flag} idle.o libanswer.a")).ok();
            assert_regions(t, &["answer"]);
            t.remove("a.out");
        }
    }
}

fn static_or_shared_library(t: &Scratch) {
    build_answer(t);
    write_region(t, "answer", 7);
    link_openmp(t, "-shared -fPIC answer.c -o libanswer.so").ok();
    assert_each_answers(t, &["-L. -Wl,-Bstatic -lanswer -Wl,-Bdynamic"]);

    for linker in LINKERS {
        link_openmp(t, linker).args("ask.o -L. -lanswer -Wl,-rpath,$ORIGIN").ok();
        assert!(!images::section_names(&t.read("a.out")).contains(&".llvm.offloading"));
        assert_eq!(run_on_device(t), "7\n");
    }
}
