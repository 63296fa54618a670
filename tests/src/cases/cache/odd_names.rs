//! Names that depfiles, graphs, overlays and IR must quote.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use super::compare::compared;
use super::{DEVICE, hip_command, write_large_header};
use crate::harness::{Scratch, assert_has, cases};

cases! {
    any_directory_hits_and_sees_an_edit: [LLVM_19];
}

fn any_directory_hits_and_sees_an_edit(t: &Scratch) {
    const DIRECTORIES: [&[u8]; 4] = [b"a b,c=$#", "-é;{x}".as_bytes(), b"\xff'", b"q\"|<>"];
    write_large_header(t);
    for (directory, depfile) in DIRECTORIES.into_iter().zip(["-MD", "-MMD"].into_iter().cycle()) {
        let directory = Path::new(".").join(OsStr::from_bytes(directory));
        let write = |name, text: String| fs::write(t.path("").join(&directory).join(name), text);
        fs::create_dir(t.path("").join(&directory)).unwrap();
        let build = || {
            compared(t, || hip_command(t, "-I. -MP").arg(depfile).arg(directory.join("unit.hip")))
        };

        write("value.h", "#define VALUE 1\n".into()).unwrap();
        for number in 0..3 {
            let kernel = format!("__global__ void k(int *p) {{ *p = VALUE + {number}; }}");
            write("unit.hip", format!("#include <large.h>\n#include \"value.h\"\n{kernel}\n"))
                .unwrap();
            build();
        }
        build().assert_all_hit();
        write("value.h", "#define VALUE 9\n".into()).unwrap();
        assert_has(build().compile(DEVICE), &["value.h' changed"]);
    }
}
