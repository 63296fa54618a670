//! What the editor does not understand or cannot write leaves the input as it was.

use super::linked::prepare;
use super::{STAND_IN, edit};
use crate::cases::BARE_TWO;
use crate::harness::{Scratch, assert_has, cases};

cases! {
    what_is_not_understood_is_refused: [LLVM_19];
    a_damaged_output_does_not_take_its_name: [LLVM_19, TOOLS];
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
    t.remove("a.out");
    t.llvm("llvm-ar rc --format=bsd a.out of-three/first.o").ok();
    refuses("BSD's format");
    t.cc(BARE_TWO).args("-E kernel.hip -o a.out").ok();
    refuses("a bundle of text files");
    for (flags, cause) in [
        ("--target=x86_64-pc-windows-msvc", "COFF objects"),
        ("--target=powerpc64le-linux-gnu", "another host"),
        ("-Xarch_host -Wa,--crel,--allow-experimental-crel", "(CREL)"),
    ] {
        t.clang(BARE_TWO).args(flags).args("-O1 -c kernel.hip -o a.out").ok();
        refuses(cause);
    }
    link("");
    let mut library = t.read("a.out");
    let wrapper = library.windows(8).position(|it| it == b"FPIH\x01\0\0\0").unwrap();
    library[wrapper..][..4].copy_from_slice(b"HIPK");
    t.write("a.out", &library);
    refuses(".kpack");
    t.write("a-1.dist-info/RECORD", "");
    t.write("a-1.dist-info/RECORD.jws", "");
    t.run("python3 -m zipfile -c a.out of-three/first.o a-1.dist-info").ok();
    refuses("RECORD is signed");
}

/// The first write seems to succeed, but its first bytes never reach the file.
fn a_damaged_output_does_not_take_its_name(t: &Scratch) {
    prepare(t, "");
    let strace = t.run("strace -f -o /dev/null -e trace=write -e inject=write:retval=8:when=1");
    let before = t.read("of-three/first.o");
    let said = edit(t, "--keep gfx90a --in-place of-three/first.o").under(strace).fails().stderr;
    assert_has(&said, &["first.o", "so it was not written"]);
    assert!(t.read("of-three/first.o") == before);
    assert_eq!(t.files_below("of-three").len(), 2);
}
