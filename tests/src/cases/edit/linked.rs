//! Programs and libraries from each linker stay whole for the loader and for the usual tools.

use xtask::sdk::{AARCH64, DEBUGGER, PATCHELF};

use super::{STAND_IN, THREE, assert_keeps, assert_registers, build_stand_in, compile_units};
use super::{edit, extracted, gnu_ld, host, size, start, ways_to_link, write_units};
use crate::cases::BARE_CUDA;
use crate::harness::{Scratch, assert_has, assert_lacks, cases, images};

cases! {
    every_linker_and_kind_of_output: [LLVM_19, TOOLS, PATCHELF, DEBUGGER];
    for_aarch64: [LLVM_22, AARCH64, TOOLS];
    cuda: [LLVM_19, CUDA] [LLVM_22, CUDA, AARCH64];
    a_container_that_the_code_uses_stays: [LLVM_19, TOOLS] [LLVM_22, AARCH64];
    a_container_that_an_offset_leads_to_stays: [LLVM_19] [LLVM_22, AARCH64];
    an_address_that_is_finished_after_a_branch_counts: [LLVM_22, AARCH64];
    what_is_not_understood_is_refused: [LLVM_19];
}

/// The options of an edit, its input, and the file whose images it must give.
const EDITS: [(&str, &str, &str); 4] = [
    ("--keep gfx90a", "three", "one"),
    ("--compress", "three", "three"),
    ("--add three", "one", "three"),
    ("--keep gfx90a --add three --compress=v3", "one", "one"),
];

fn prepare(t: &Scratch, flags: &str) {
    compile_units(t, "of-three", THREE, flags);
    compile_units(t, "of-one", "gfx90a", flags);
    build_stand_in(t);
}

/// Links `one` and `three`, and has `check` look at each edit of them, which is called `edited`.
fn for_each_edit(t: &Scratch, flags: &str, check: impl Fn(&[Vec<u8>])) {
    for name in ["one", "three"] {
        t.clang(format!("of-{name}/first.o of-{name}/second.o idle.o {STAND_IN} -o {name}"))
            .args(flags)
            .ok();
    }
    for (options, input, model) in EDITS {
        edit(t, format!("{options} {input} -o edited")).ok();
        let [before, after] = [input, "edited"].map(|it| t.read(it));
        assert_eq!(images::section(&before, ".text"), images::section(&after, ".text"));
        if input == "three" {
            assert!(before.len() - after.len() > 200_000, "{flags} {options}: it has not shrunk");
        }
        let complaints = t.run("readelf --all --wide edited").ok().stderr;
        assert_eq!(
            complaints,
            t.run("readelf --all --wide").arg(input).ok().stderr,
            "{flags} {options}"
        );
        check(&extracted(t, model));
    }
}

fn every_linker_and_kind_of_output(t: &Scratch) {
    prepare(t, "");
    t.clang("idle.o -o main").ok();
    let packed = "-pie -Wl,-z,pack-relative-relocs";
    for linker in ["bfd", "lld", "mold"] {
        for kind in [
            "-pie",
            "-no-pie",
            packed,
            "-shared",
            "-shared -Wl,-z,noseparate-code,-z,max-page-size=0x200000,--build-id=none",
        ] {
            // Debian's mold leaves out a symbol version that the C library asks of such a file, if it links to it.
            let kind = match (linker, kind) == ("mold", packed) {
                true => "-shared -nodefaultlibs -l:libc_nonshared.a -Wl,-z,pack-relative-relocs",
                false => kind,
            };
            let start = |file: &str| match kind.starts_with("-shared") {
                true => t.run("./main").env("LD_PRELOAD", format!("./{file}")),
                false => t.run(format!("./{file}")),
            };
            for_each_edit(t, &format!("-fuse-ld={linker} {kind}"), |expected| {
                assert_eq!(t.run("strip edited -o stripped").ok().stderr, "", "{linker} {kind}");
                t.llvm("llvm-strip edited -o llvm-stripped").ok();
                t.tool(
                    &PATCHELF,
                    "patchelf --set-rpath /a/long/way/to/nowhere edited --output patched",
                )
                .ok();
                for file in ["edited", "stripped", "llvm-stripped", "patched"] {
                    assert_registers(t, start(file), expected);
                }
                // An edited file can be edited again, also after those tools.
                // But patchelf gives a program with fixed addresses a layout that is refused.
                for file in ["edited", "stripped"]
                    .into_iter()
                    .chain((kind != "-no-pie").then_some("patched"))
                {
                    edit(t, format!("--keep gfx90a --decompress {file} -o again")).ok();
                    assert_registers(t, start("again"), &extracted(t, "one"));
                }
            });
            if kind == "-pie" {
                t.run("mkdir registered").ok();
                let said = t.tool(&DEBUGGER, "gdb -nx -batch -ex start -ex backtrace edited").ok();
                assert_has(&said.stdout, &["#0  main () at idle.c"]);
                assert_lacks(&said.stderr, &["section", "segment", "BFD"]);
                t.run("rm -r registered").ok();
            }
        }
    }
}

fn for_aarch64(t: &Scratch) {
    prepare(t, host(t));
    for flags in ways_to_link(t) {
        for_each_edit(t, &flags, |expected| {
            t.llvm("llvm-strip edited -o stripped").ok();
            ["./edited", "./stripped"]
                .iter()
                .for_each(|it| assert_registers(t, start(t, it), expected));
            let segments = goblin::elf::Elf::parse(&t.read("edited")).unwrap().program_headers;
            let mut loads =
                segments.iter().filter(|it| it.p_type == goblin::elf::program_header::PT_LOAD);
            assert!(
                loads.all(|it| it.p_align == 1 << 16 && it.p_offset as u16 == it.p_vaddr as u16)
            );
        });
    }
}

fn cuda(t: &Scratch) {
    write_units(t);
    build_stand_in(t);
    let flags = "-DLAUNCH=unused -O1 -fPIC --offload-arch=sm_70,sm_80,sm_90 --cuda-include-ptx=all -nocudalib -Wno-unknown-cuda-version";
    t.run("sed -i 1,2d first.hip second.hip").ok();
    t.cc(BARE_CUDA).extend(t.sdk_flags()).args(flags).args("-c -x cuda first.hip second.hip").ok();
    for flags in [&format!("{} -pie", gnu_ld(t)), "-fuse-ld=lld -no-pie"] {
        t.clang(flags).args("first.o second.o idle.o").arg(STAND_IN).ok();
        for (options, selection) in [
            ("--keep sm_86", "--kind cubin --arch sm_80"),
            ("--keep 12.0 --compress=zstd", "--kind ptx --arch sm_90"),
            ("--drop sm_70 --compress", "--arch sm_80,sm_90"),
        ] {
            edit(t, format!("{options} a.out -o edited")).ok();
            assert_keeps(t, "edited", "a.out", selection);
            assert_registers(t, start(t, "./edited"), &extracted(t, "edited"));
            // AArch64's pages are large, and only whole ones go.
            let least = if t.lists(&AARCH64) { 130_000 } else { 200_000 };
            assert!(size(t, "a.out") - size(t, "edited") > least);
        }
    }
}

/// Gives the second bundle the name `own`. The first is reached only through its wrapper.
fn prepare_own(t: &Scratch) {
    compile_units(t, "of-three", THREE, host(t));
    build_stand_in(t);
    t.llvm("llvm-objcopy --add-symbol=own=.hip_fatbin:0,global,hidden of-three/second.o").ok();
}

/// The program of `source` must fail unless it finds that bundle.
#[track_caller]
fn assert_own_stays(t: &Scratch, source: &str, flags: &str) {
    t.write("use.c", source);
    let inputs = "use.c of-three/first.o of-three/second.o";
    t.clang("-O1 -s -fuse-ld=lld").args(flags).args(inputs).arg(STAND_IN).ok();
    let said = edit(t, "--keep gfx90a a.out -o edited").ok().stderr;
    assert!(said.contains("keep their addresses"), "{flags}: {source}");
    assert_registers(t, start(t, "./edited"), &extracted(t, "--arch gfx90a a.out"));
    assert!(size(t, "a.out") - size(t, "edited") > 60_000, "{flags}: {source}");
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
            assert_own_stays(t, &format!("{own} int main() {{ {body} }}"), flags);
        }
    }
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
    let second = "at + ((int *)at)[1]";
    for (section, words, bundle) in [
        (".rodata", ".long own - .", "at + *(int *)at"),
        (".data", ".quad own - .", "at + *(long *)at"),
        (".rodata", ".byte 1; .long own - .", "at + 1 + *(int *)(at + 1)"),
        (".rodata", ".fill 4000; .long own - table", "at + ((int *)at)[1000]"),
        (".text", ".long main - table, own - table", second),
        (".rodata", ".long main - table; .global middle; middle: .long own - table", second),
    ] {
        assert_own_stays(t, &program(section, words, bundle), "-fPIE -pie -rdynamic");
    }
    let absolute = program(".rodata", ".long 1, own, 1", "(char *)(long)((int *)at)[1]");
    assert_own_stays(t, &absolute, "-fno-pie -no-pie");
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

/// On the path that is not taken, the register gets another value, with an offset of its own.
fn an_address_that_is_finished_after_a_branch_counts(t: &Scratch) {
    prepare_own(t);
    let source = r#"asm("find: adrp x1, own; cbz x0, 1f; mov x1, x0; add x0, x1, #4095; ret;"
        "1: add x0, x1, :lo12:own; ret");
        __attribute__((visibility("hidden"))) const char *find(char *);
        int main() { return find(0)[2] != 'C'; }"#;
    assert_own_stays(t, source, "-fPIE -pie");
}

fn what_is_not_understood_is_refused(t: &Scratch) {
    prepare(t, "");
    let link = |flags: &str| {
        t.clang("-fuse-ld=lld of-three/first.o idle.o").arg(STAND_IN).args(flags).ok()
    };
    let refuses = |cause: &str| {
        let before = t.read("a.out");
        let made = t.files_made_by(|| {
            edit(t, "--keep gfx90a --in-place a.out").refused(&["'a.out'", cause])
        });
        assert!(made.is_empty() && t.read("a.out") == before);
    };
    link("-Wl,--pack-dyn-relocs=android");
    refuses("Android's packed relocations");
    link("");
    t.write("a.out", &[t.read("a.out"), b"payload".to_vec()].concat());
    refuses("data appended");
    link("");
    t.llvm("llvm-objcopy --strip-sections a.out").ok();
    refuses("without section headers");
    t.run("cp idle.c a.out").ok();
    refuses("not an ELF file");
    t.cc(crate::cases::BARE).args("-flto -c kernel.hip -o a.out").ok();
    refuses("host bitcode");
    t.remove("a.out");
    t.run("ar rcT a.out of-three/first.o").ok();
    refuses("thin archive");
}
