//! Programs and libraries from each linker stay whole for the loader and for the usual tools.

use goblin::elf::program_header::{PT_INTERP, PT_LOAD};
use xtask::sdk::{AARCH64, DEBUGGER, PATCHELF};

use super::{
    STAND_IN, THREE, assert_keeps, assert_registers, build_stand_in, compile_units, cost_of_zeros,
};
use super::{edit, extracted, gnu_ld, host, size, start, ways_to_link, write_units};
use crate::cases::BARE_CUDA;
use crate::harness::{Scratch, assert_has, assert_lacks, cases, images};

cases! {
    every_linker_and_kind_of_output: [LLVM_19, TOOLS, PATCHELF, DEBUGGER];
    for_aarch64: [LLVM_22, AARCH64, TOOLS];
    cuda: [LLVM_19, CUDA] [LLVM_22, CUDA, AARCH64];
}

/// The options of an edit, its input, and the file whose images it must give.
const EDITS: [(&str, &str, &str); 6] = [
    ("--keep gfx90a", "three", "one"),
    ("--compress", "three", "three"),
    ("--add three", "one", "three"),
    ("--keep gfx90a --add three --compress=v3", "one", "one"),
    ("--move-containers --keep gfx90a", "three", "one"),
    ("--move-containers --add three", "one", "three"),
];

pub(super) fn prepare(t: &Scratch, flags: &str) {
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
            let freed = (before.len() - after.len()) as u64 + cost_of_zeros(t, options);
            assert!(freed > 200_000, "{flags} {options}: it has not shrunk");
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
            let mut loads = segments.iter().filter(|it| it.p_type == PT_LOAD);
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
            ("--keep sm_86 --move-containers", "--kind cubin --arch sm_80"),
            ("--keep 12.0 --compress=zstd", "--kind ptx --arch sm_90"),
            ("--drop sm_70 --compress", "--arch sm_80,sm_90"),
        ] {
            edit(t, format!("{options} a.out -o edited")).ok();
            assert_keeps(t, "edited", "a.out", selection);
            assert_registers(t, start(t, "./edited"), &extracted(t, "edited"));
            // AArch64's pages are large, and only whole ones go.
            let least = if t.lists(&AARCH64) { 130_000 } else { 200_000 };
            assert!(size(t, "a.out") - size(t, "edited") + cost_of_zeros(t, options) > least);
        }
        // The second edit frees what lies before the notes that the first has moved.
        edit(t, "--move-containers --keep sm_70,sm_80 a.out -o edited").ok();
        edit(t, "--move-containers --keep sm_80 --in-place edited").ok();
        assert_registers(t, start(t, "./edited"), &extracted(t, "edited"));
        let segments = goblin::elf::Elf::parse(&t.read("edited")).unwrap().program_headers;
        let interpreter = segments.iter().find(|it| it.p_type == PT_INTERP).unwrap().p_offset;
        assert!(!segments.iter().any(|it| it.p_type == PT_LOAD && it.p_offset == interpreter));
    }
}
