//! The cases that need the large libraries. `cargo xtask ci` leaves this file out.

use xtask::sdk::CUDA_13;

use super::corpus::{a_hip_library_loads, load};
use super::{STAND_IN, assert_keeps, assert_registers, build_stand_in, edit, extracted, size};
use crate::harness::{Scratch, cases};

cases! {
    a_hip_library_loads: [LLVM_22, HIP; ROCSPARSE];
    sids_rocblas_loads: [LLVM_21, HIP];
    cublas_lt_loads: [CUDA_13; CUBLAS_LT];
}

fn sids_rocblas_loads(t: &Scratch) {
    const LIBRARY: &str = "/usr/lib/x86_64-linux-gnu/librocblas.so";
    build_stand_in(t);
    edit(t, format!("--keep gfx1100 {LIBRARY} -o edited.so")).ok();
    assert_keeps(t, "edited.so", LIBRARY, "--arch gfx1100");
    edit(t, "--strip-debug --compress edited.so -o small.so").ok();
    assert!(size(t, "small.so") * 3 < size(t, "edited.so"));
    t.write(
        "load.c",
        "#include <dlfcn.h>\nint main(int n, char **v) { return !dlopen(v[1], RTLD_NOW); }",
    );
    t.clang("load.c -o load").ok();
    t.clang(format!("load.c -Wl,--no-as-needed {STAND_IN} -o watch")).ok();
    for file in ["./edited.so", "./small.so"] {
        t.run("./load").arg(file).ok();
        assert_registers(t, t.run("./watch").arg(file), &extracted(t, file));
    }
}

fn cublas_lt_loads(t: &Scratch) {
    let library = t.library().name;
    edit(
        t,
        format!("--move-containers --drop sm_90a,sm_120f --allow-missing {library} -o edited.so"),
    )
    .ok();
    assert!(size(t, "edited.so") + 30_000_000 < size(t, library));
    let listed = t.tool(&CUDA_13, "cuobjdump -lelf edited.so").ok().stdout;
    let ours = t.ours("offload-dump --json --kind cubin edited.so").ok().stdout;
    assert_eq!(listed.lines().count(), ours.matches("\"cubin\"").count());
    assert_eq!(load(t, "edited.so").ok().stderr, "");
}
