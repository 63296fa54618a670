//! Cargo allows no `+` in a program's name, so `offload-c++` is a link, as `clang++` is.

use std::io;
use std::path::Path;

fn main() -> io::Result<()> {
    println!("cargo::rerun-if-changed=build.rs");
    let out_dir = std::env::var_os("OUT_DIR").unwrap_or_default();
    // `OUT_DIR` is `PROFILE/build/PACKAGE/out`, and the programs go into `PROFILE`.
    let programs = Path::new(&out_dir).ancestors().nth(3).ok_or(io::ErrorKind::NotFound)?;
    match std::os::unix::fs::symlink("offload-cc", programs.join("offload-c++")) {
        Err(error) if error.kind() == io::ErrorKind::AlreadyExists => Ok(()),
        result => result,
    }
}
