//! `--add` joins builds of the same sources, and no others.

use super::{THREE, arches, assert_keeps, compile_units, edit};
use crate::cases::{BARE, BARE_CUDA};
use crate::harness::{Scratch, cases};

cases! {
    three_builds_give_the_whole: [LLVM_19];
    builds_that_differ_are_refused: [LLVM_19];
    cuda: [LLVM_19, CUDA];
}

fn three_builds_give_the_whole(t: &Scratch) {
    for processors in [THREE].into_iter().chain(THREE.split(',')) {
        compile_units(t, processors, processors, "");
        t.run("ar rcs both.a first.o second.o").inside(processors).ok();
        t.write(&format!("{processors}/{processors}.dat"), "its table");
    }
    edit(t, "gfx906 --add gfx90a --add gfx1030 -o merged").ok();
    for file in ["first.o", "both.a"] {
        assert_keeps(t, &format!("merged/{file}"), &format!("{THREE}/{file}"), "");
    }
    assert_eq!(t.text("merged/gfx1030.dat"), "its table");
    edit(t, "merged/both.a --add gfx90a/both.a -o again.a").ok();
    assert!(t.read("again.a") == t.read("merged/both.a"));
}

fn builds_that_differ_are_refused(t: &Scratch) {
    compile_units(t, "a", "gfx906", "");
    compile_units(t, "b", "gfx90a", "");
    compile_units(t, "c", "gfx90a:xnack+", "");
    for (name, objects) in
        [("a1", "a/first.o"), ("b2", "b/second.o"), ("b12", "b/first.o b/second.o")]
    {
        t.clang(format!("-shared {objects} -o {name}.so")).ok();
    }
    let refuses = |args: &str, cause: &[&str]| {
        assert!(t.files_made_by(|| edit(t, args).args("-o out").refused(cause)).is_empty())
    };
    refuses("a1.so --add b2.so", &["the kernels differ", "firstPc"]);
    refuses("a1.so --add b12.so", &["the units differ", "has 1", "has 2"]);
    refuses("a1.so --add b12.so --add a1.so", &["this build has 1, and the other has 2"]);
    refuses("b/first.o --add c/first.o", &["could not choose"]);
    t.remove("b/second.o");
    refuses("a --add b", &["'second.o'", "the units differ"]);
    compile_units(t, "d", "gfx1030", "");
    refuses("a --add d --add b", &["'second.o'", "the units differ"]);
    // The units' IDs are in the names of static kernels.
    t.write(
        "static.hip",
        &(t.text("kernel.hip")
            .replace("__attribute__((global))", "static __attribute__((global))")
            + "void *use = (void *)scale;"),
    );
    for processor in ["gfx906", "gfx90a"] {
        t.clang(BARE)
            .args(format!("-fgpu-rdc --offload-arch={processor} -c static.hip -o {processor}.o"))
            .ok();
    }
    refuses("gfx906.o --add gfx90a.o", &["the kernels differ", "-cuid="]);
}

fn cuda(t: &Scratch) {
    t.write("k.cu", "__global__ void kernel(int *p) { *p = 1; }");
    for processor in ["sm_70", "sm_80"] {
        t.cc(BARE_CUDA)
            .args(format!(
                "-nocudalib -fPIC -Wno-unknown-cuda-version --offload-arch={processor} -c k.cu"
            ))
            .ok();
        t.clang(format!("-shared k.o -o {processor}.so")).ok();
    }
    edit(t, "sm_70.so --add sm_80.so -o both.so").ok();
    assert_eq!(arches(t, "--kind cubin both.so"), ["sm_70", "sm_80"]);
    assert_eq!(t.tool(&xtask::sdk::CUDA, "cuobjdump -lelf both.so").ok().stdout.lines().count(), 2);
}
