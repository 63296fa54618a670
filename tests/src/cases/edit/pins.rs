//! Containers that something other than a registration may lead to. Most cases let the others move.

use xtask::sdk::{AARCH64, CUDA};

use super::linked::prepare;
use super::{STAND_IN, THREE, assert_keeps, assert_registers, build_stand_in, compile_units};
use super::{edit, extracted, host, size, start};
use crate::cases::{BARE, BARE_CUDA};
use crate::harness::{Cmd, Scratch, assert_has, cases};

cases! {
    a_container_that_the_code_uses_stays: [LLVM_19, TOOLS] [LLVM_22, AARCH64];
    a_container_that_an_offset_leads_to_stays: [LLVM_19] [LLVM_22, AARCH64];
    every_container_keeps_its_address_by_default: [LLVM_22];
    constants_that_look_like_offsets_do_no_harm: [LLVM_19];
    cuobjdump_sees_containers_that_are_pinned_far_apart: [LLVM_19, CUDA];
    bytes_that_were_left_behind_pin_nothing: [LLVM_19];
    a_pinned_container_cannot_grow: [LLVM_19];
    an_address_that_is_finished_after_a_branch_counts: [LLVM_22, AARCH64];
}

fn moving(t: &Scratch, args: impl AsRef<str>) -> Cmd<'_> {
    edit(t, args).arg("--move-containers")
}

/// Gives the second bundle the name `own`. The first is reached only through its wrapper.
fn prepare_own(t: &Scratch) {
    compile_units(t, "of-three", THREE, host(t));
    build_stand_in(t);
    t.llvm("llvm-objcopy --add-symbol=own=.hip_fatbin:0,global,hidden of-three/second.o").ok();
}

/// The program of `source` must fail unless it finds that bundle. Returns the editor's notes.
#[track_caller]
fn assert_own_stays(t: &Scratch, source: &str, flags: &str) -> String {
    t.write("use.c", source);
    let inputs = "use.c of-three/first.o of-three/second.o";
    t.clang("-O1 -s -fuse-ld=lld").args(flags).args(inputs).arg(STAND_IN).ok();
    let said = moving(t, "--keep gfx90a a.out -o edited").ok().stderr;
    assert_registers(t, start(t, "./edited"), &extracted(t, "--arch gfx90a a.out"));
    assert!(size(t, "a.out") - size(t, "edited") > 60_000, "{flags}: {source}");
    said
}

fn a_container_that_the_code_uses_stays(t: &Scratch) {
    prepare_own(t);
    let own = r#"extern __attribute__((visibility("hidden"))) const char own[300000];"#;
    let at_start = r#"const char *volatile place = own; return place[2] != 'C';"#;
    // The first image follows a page of header, and is the one that stays.
    let deep = "return own[4097] != 'E';";
    let in_data = "static const char *volatile place = own + 4097; return *place != 'E';";
    let mut models = vec!["-fPIE -pie", "-fno-pie -no-pie", "-fno-pie -no-pie -mcmodel=large"];
    if !t.lists(&AARCH64) {
        // Each linker has its own idea of where the global offset table starts.
        models.extend([
            "-fPIE -pie -mcmodel=large",
            "-fPIE -pie -mcmodel=large -fuse-ld=bfd -Wl,-z,now",
            "-fPIE -pie -mcmodel=large -fuse-ld=mold",
        ]);
    }
    for body in [at_start, deep, in_data] {
        for flags in &models {
            let said = assert_own_stays(t, &format!("{own} int main() {{ {body} }}"), flags);
            assert!(said.contains("keep their addresses"), "{flags}: {body}");
        }
    }
    let before = "const char *volatile place = own - 1; return place[3] != 'C';";
    assert_own_stays(t, &format!("{own} int main() {{ {before} }}"), "-fPIE -pie");
}

fn a_container_that_an_offset_leads_to_stays(t: &Scratch) {
    prepare_own(t);
    let program = |section: &str, words: &str, bundle: &str| {
        format!(
            r#"asm(".section {section}; .p2align 3; table: {words}; .text");
            extern __attribute__((visibility("hidden"))) const char table[], _GLOBAL_OFFSET_TABLE_[];
            int main() {{ const char *volatile at = table; return ({bundle})[2] != 'C'; }}"#
        )
    };
    let (second, unaligned) = ("at + ((int *)at)[1]", "at + 301 + *(int *)(at + 301)");
    for (section, words, bundle) in [
        (".rodata", ".long own - .", "at + *(int *)at"),
        (".data", ".quad own - .", "at + *(long *)at"),
        (".rodata", ".fill 301; .long own - .", unaligned),
        (".rodata", ".byte 1; .long own - .; .fill 17 << 20", "at + 1 + *(int *)(at + 1)"),
        (".text", ".fill 301; .long own - .", unaligned),
        (".rodata", ".fill 4000; .long own - table", "at + ((int *)at)[1000]"),
        (".text", ".long main - table, own - table", second),
        (".rodata", ".long main - table; .global middle; middle: .long own - table", second),
    ] {
        assert_own_stays(t, &program(section, words, bundle), "-fPIE -pie -rdynamic");
    }
    let absolute = program(".rodata", ".long 1, own, 1", "(char *)(long)((int *)at)[1]");
    assert_own_stays(t, &absolute, "-fno-pie -no-pie");
    // This offset is an address in the program too.
    let far = program(".rodata", ".quad own - .; .fill 3000000", "at + *(long *)at");
    assert_own_stays(t, &far, "-fno-pie -no-pie");
    if !t.lists(&AARCH64) {
        let source = program(".rodata", ".quad own@GOTOFF", "_GLOBAL_OFFSET_TABLE_ + *(long *)at");
        assert_own_stays(t, &source, "-fPIE -pie");
    }

    // In an object the relocation is still there, but this one leads past the bundle.
    t.write(
        "use.c",
        &program(".rodata", ".fill 600000; .long own - table", "at + ((int *)at)[150000]"),
    );
    t.clang("-c -fPIE use.c").ok();
    t.clang("-r -fuse-ld=lld use.o of-three/first.o of-three/second.o -o all.o").ok();
    t.llvm("llvm-objcopy --localize-hidden all.o").ok();
    let said = edit(t, "--keep gfx90a --in-place all.o").ok().stderr;
    assert_has(&said, &["keep their addresses"]);
    t.clang("-fuse-ld=lld all.o").arg(STAND_IN).ok();
    assert_registers(t, start(t, "./a.out"), &extracted(t, "all.o"));
}

/// No search finds this way to the bundle.
fn every_container_keeps_its_address_by_default(t: &Scratch) {
    prepare_own(t);
    let source = r#"asm(".section .rodata; word: .long own - . + 1234567; .text");
        extern const int word;
        int main() { return memcmp((char *)&word + word - 1234567, "__CLANG", 7) != 0; }"#;
    t.write("use.c", &format!("#include <string.h>\n{source}"));
    compile_units(t, "of-one", "gfx90a", host(t));
    t.llvm("llvm-objcopy --add-symbol=own=.hip_fatbin:0,global,hidden of-one/second.o").ok();
    for name in ["one", "three"] {
        t.clang(format!("-s use.c of-{name}/first.o of-{name}/second.o {STAND_IN} -o {name}")).ok();
    }
    for (args, like) in [
        ("--keep gfx90a three", "one"),
        ("one --add three --add one", "three"),
        ("one --add one --add three", "three"),
    ] {
        edit(t, format!("{args} -o to-{like}")).ok();
        // It does not list the bytes that were left behind.
        let listed = |file: &str| {
            t.llvm("llvm-objdump --offloading").arg(file).ok().stdout.matches("-gfx").count()
        };
        assert_eq!([listed(&format!("to-{like}")), listed(like)], [extracted(t, like).len(); 2]);
        assert_registers(t, start(t, &format!("./to-{like}")), &extracted(t, like));
    }
    assert!(size(t, "three") - size(t, "to-one") > 60_000);
}

/// One of these numbers is the distance from their table to the first bundle.
fn constants_that_look_like_offsets_do_no_harm(t: &Scratch) {
    prepare(t, "");
    let numbers = String::from_iter((0..4000).map(|it| format!("{}, ", it * 4)));
    t.write("use.c", &format!("const int numbers[] = {{ {numbers} 1 << 14 }}; int main() {{}}"));
    for linker in ["bfd", "lld"] {
        for name in ["one", "three"] {
            let inputs = format!("use.c of-{name}/first.o of-{name}/second.o {STAND_IN}");
            t.clang(format!("-fuse-ld={linker} {inputs} -o {name}")).ok();
        }
        assert_eq!(moving(t, "--keep gfx90a three -o edited").ok().stderr, "");
        assert!(size(t, "three") - size(t, "edited") > 200_000);
        assert_has(&moving(t, "one --add three -o edited").ok().stderr, &["old bytes behind"]);
        assert_keeps(t, "edited", "three", "");
        assert_eq!(t.run("strip edited -o stripped").ok().stderr, "");
        assert_registers(t, start(t, "./stripped"), &extracted(t, "three"));
        moving(t, "--keep gfx90a edited -o again").ok();
        assert_registers(t, start(t, "./again"), &extracted(t, "one"));
    }
}

/// The images are full of numbers that look like the program's addresses.
fn bytes_that_were_left_behind_pin_nothing(t: &Scratch) {
    build_stand_in(t);
    let numbers = String::from_iter((0..9000).map(|it| format!("{}, ", 0x20_0000 + it * 64)));
    t.write(
        "k.hip",
        &format!(
            "{} __attribute__((device)) long numbers[] = {{ {numbers} }};",
            t.text("kernel.hip")
        ),
    );
    t.write("use.c", r#"asm(".section .rodata; .long own - .; .text"); int main() {}"#);
    for (name, processors) in [("one", "gfx90a"), ("three", THREE)] {
        t.cc(BARE).args(format!("-O1 --offload-arch={processors} -c k.hip")).ok();
        t.llvm("llvm-objcopy --add-symbol=own=.hip_fatbin:0,global,hidden k.o").ok();
        t.clang(format!("-fuse-ld=lld -no-pie use.c k.o {STAND_IN} -o {name}")).ok();
    }
    assert_has(&moving(t, "one --add three -o edited").ok().stderr, &["old bytes behind"]);
    let said = moving(t, "--keep gfx906 --in-place edited").ok().stderr;
    assert_has(&said, &["an earlier edit left behind"]);
    assert_eq!(said.lines().count(), 1, "{said}");
}

/// Offsets lead to the second and the last of five containers, each of 1.2 MB for each GPU.
fn cuobjdump_sees_containers_that_are_pinned_far_apart(t: &Scratch) {
    build_stand_in(t);
    let flags = "-O1 -fPIC --offload-arch=sm_70,sm_80,sm_90 -nocudalib -Wno-unknown-cuda-version";
    for unit in 0..5 {
        let table = format!("__attribute__((device)) char table{unit}[1200000] = {{1}};");
        t.write(
            &format!("{unit}.cu"),
            &format!("{table} __attribute__((global)) void k{unit}() {{}}"),
        );
    }
    t.cc(BARE_CUDA).extend(t.sdk_flags()).args(flags).args("-c 0.cu 1.cu 2.cu 3.cu 4.cu").ok();
    for unit in [1, 4] {
        t.llvm(format!("llvm-objcopy --add-symbol=own{unit}=.nv_fatbin:0,global,hidden {unit}.o"))
            .ok();
    }
    let source = r#"asm(".section .rodata; table: .long own1 - table, own4 - table; .text");
        extern const int table[];
        int magic(int i) { return *(int *)((char *)table + table[i]) == 0xba55ed50; }
        int main() { return !(magic(0) && magic(1)); }"#;
    t.write("use.c", source);
    t.clang("-fuse-ld=lld use.c 0.o 1.o 2.o 3.o 4.o -o all").arg(STAND_IN).ok();
    moving(t, "--keep sm_70 all -o other").ok();
    for (args, gpus, count) in
        [("--keep sm_80 all -o one", "sm_80", 5), ("one --add other -o two", "sm_70,sm_80", 10)]
    {
        let file = args.rsplit(' ').next().unwrap();
        moving(t, args).ok();
        assert_registers(
            t,
            start(t, &format!("./{file}")),
            &extracted(t, format!("--kind cubin --arch {gpus} all")),
        );
        let listed = t.tool(&CUDA, "cuobjdump -lelf").arg(file).ok().stdout;
        assert_eq!(listed.lines().count(), count);
    }
    assert!(size(t, "one") * 2 < size(t, "all"));

    // By default each container is there twice: at its old address, and where cuobjdump looks.
    assert_has(&edit(t, "--keep sm_80 all -o kept").ok().stderr, &["--move-containers would"]);
    assert_registers(t, start(t, "./kept"), &extracted(t, "one"));
    assert_eq!(t.tool(&CUDA, "cuobjdump -lelf kept").ok().stdout.lines().count(), 5);
    assert!(size(t, "kept") * 4 < size(t, "all") * 3);
    let choices = edit(t, "--keep sm_80 all --dry-run").ok().stdout;
    let row = choices.lines().find(|it| it.starts_with("and --move-containers")).unwrap();
    assert_has(row, &[&format!("{:.1}%", size(t, "one") as f64 * 100.0 / size(t, "all") as f64)]);
}

fn a_pinned_container_cannot_grow(t: &Scratch) {
    prepare(t, "");
    t.llvm("llvm-objcopy --add-symbol=own=.hip_fatbin:0,global,hidden of-one/second.o").ok();
    t.clang("of-three/first.o of-three/second.o idle.o -o three").arg(STAND_IN).ok();
    let link = |source: &str| {
        t.write("use.c", &format!("{source} int main() {{ return bundle[2] != 'C'; }}"));
        t.clang("use.c of-one/first.o of-one/second.o -o one").arg(STAND_IN).ok();
    };
    link("extern const char own[]; const char *bundle = own;");
    moving(t, "one --add three -o edited").refused(&["bundle 1 would grow"]);

    // An offset still leads to what it did.
    link(
        r#"asm(".section .rodata; offset: .long own - .; .text"); extern const int offset;
        #define bundle ((char *)&offset + offset)
        "#,
    );
    moving(t, "one --add three -o edited").ok();
    assert_registers(t, start(t, "./edited"), &extracted(t, "three"));
}

/// On the path that is not taken, the register gets another value, with an offset of its own.
fn an_address_that_is_finished_after_a_branch_counts(t: &Scratch) {
    prepare_own(t);
    let source = r#"asm("find: adrp x1, own; cbz x0, 1f; mov x1, x0; add x0, x1, #4095; ret;"
        "1: add x0, x1, :lo12:own; ret");
        __attribute__((visibility("hidden"))) const char *find(char *);
        int main() { return find(0)[2] != 'C'; }"#;
    assert_own_stays(t, source, "-fPIE -pie");
}
