//! Files that are too large for the usual width of a format's fields.

use std::fs::File;
use std::os::unix::fs::FileExt;

use super::{BARE_TWO, OMP_CPU, run_on_device};
use crate::harness::{Scratch, assert_has, cases, images};

cases! {
    openmp_with_more_sections_than_a_header_counts: [LLVM_19];
    hip_with_more_sections_than_a_header_counts: [LLVM_19];
    an_entry_beyond_4_gib: [LLVM_22];
    an_entry_larger_than_memory: [];
}

/// ELF's header counts to 65,279.
const SECTIONS: usize = 66_000;

/// Writes `many.h`, which gives the object that includes it all those sections.
fn write_sections(t: &Scratch) {
    let section =
        |number| format!(".pushsection .data.s{number},\\\"aw\\\"; .byte 1; .popsection;");
    let sections = String::from_iter((0..SECTIONS).map(section));
    t.write("many.h", &format!("#ifndef __AMDGCN__\n__asm__(\"{sections}\");\n#endif\n"));
}

fn openmp_with_more_sections_than_a_header_counts(t: &Scratch) {
    write_sections(t);
    t.cc(OMP_CPU).args("-include many.h -c answer.c").ok();
    assert_has(
        &t.llvm("llvm-readelf -h answer.o").ok().stdout,
        &["section headers:         0 (66"],
    );
    assert_has(&t.ours("offload-dump answer.o").ok().stdout, &["x86_64-pc-linux-gnu"]);

    t.cc(OMP_CPU).args("-fuse-ld=lld -r answer.o -o partial.o").ok();
    let clang = t.clang(OMP_CPU).extend(t.runtime_flags());
    for link in [t.cc("answer.o"), t.cc("partial.o"), clang.arg("answer.o")] {
        link.args("-fuse-ld=lld ask.c").ok();
        assert_eq!(run_on_device(t), "42\n");
        t.remove("a.out");
    }
}

fn hip_with_more_sections_than_a_header_counts(t: &Scratch) {
    write_sections(t);
    let flags = format!("{BARE_TWO} -O1 -fPIC -cuid=1 -include many.h kernel.hip");
    let link = |object| {
        t.cc("-shared -no-hip-rt -nogpulib -fuse-ld=lld").arg(object).ok();
        images::hip(&t.read("a.out"))
    };
    t.cc(&flags).args("-c -o ours.o").ok();
    t.clang(&flags).args("-c -o clangs.o").ok();
    images::assert_same(&link("ours.o"), &link("clangs.o"));

    t.cc(&flags).args("-c -fgpu-rdc -o relocatable.o").ok();
    assert_eq!(images::names(&link("relocatable.o")), ["gfx906", "gfx90a"]);
}

const ID: &str = "hip-amdgcn-amd-amdhsa--gfx90a";

/// Writes `bundle`, a sparse file with one entry of zeroes, and opens it.
fn write_bundle(t: &Scratch, offset: u64, size: u64) -> File {
    let fields = [1, offset, size, ID.len() as u64].map(u64::to_le_bytes).concat();
    t.write("bundle", &[b"__CLANG_OFFLOAD_BUNDLE__", &fields[..], ID.as_bytes()].concat());
    let bundle = File::options().write(true).open(t.path("bundle")).unwrap();
    bundle.set_len(offset + size).unwrap();
    bundle
}

/// The bundle is sparse, so this takes no room. `cargo xtask bench growth` writes whole ones.
fn an_entry_beyond_4_gib(t: &Scratch) {
    let (entry, offset) = ("far away", (4 << 30) + 8);
    write_bundle(t, offset, entry.len() as u64).write_all_at(entry.as_bytes(), offset).unwrap();

    for bundler in [t.llvm("clang-offload-bundler"), t.ours("offload-bundler")] {
        let unbundle = bundler.args(format!("-type=bc -unbundle -targets={ID} -input=bundle"));
        assert_eq!(unbundle.arg("-output=-").ok().stdout, entry);
    }
    let extracted = t.ours("offload-dump --extract . bundle").ok().stdout;
    assert_eq!(t.text(extracted.trim()), entry);
}

fn an_entry_larger_than_memory(t: &Scratch) {
    let size = 450_000_000;
    write_bundle(t, 4096, size);
    let unbundle = t.ours("offload-bundler -type=bc -unbundle -input=bundle -output=entry");
    unbundle.arg(format!("-targets={ID}")).with_little_memory().ok();
    assert_eq!(t.path("entry").metadata().unwrap().len(), size);
    let bundle = t.ours("offload-bundler -type=bc -bundle-align=4096 -input=entry -output=again");
    bundle.arg(format!("-targets={ID}")).with_little_memory().ok();
    assert_eq!(t.path("again").metadata().unwrap().len(), 4096 + size);
}
