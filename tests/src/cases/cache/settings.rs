//! Where the cache is, how large it grows, and turning it off.

use super::compare::Build;
use super::{DIRECTORY, entries, hip, hip_command, write_unit};
use crate::harness::{Scratch, cases};

cases! {
    variables_name_the_directory: [LLVM_19];
    it_can_be_turned_off: [LLVM_19, TOOLS];
    its_size_is_bounded: [LLVM_19];
}

fn variables_name_the_directory(t: &Scratch) {
    let command = || hip_command(t, "kernel.hip").env("XDG_CACHE_HOME", t.path("xdg"));
    Build::run(t, 0, command().env("OFFLOAD_CACHE_DIR", t.path("named")));
    assert!(t.path("named/v1").is_dir() && !t.path("xdg").exists());
    Build::run(t, 0, command());
    assert!(t.path("xdg/offload-cc/v1").is_dir() && !t.path(DIRECTORY).exists());
}

fn it_can_be_turned_off(t: &Scratch) {
    let commands = || {
        let command = || hip_command(t, "kernel.hip");
        [command().arg("--no-offload-cache"), command().env("OFFLOAD_CACHE", "0")]
    };
    for command in commands() {
        Build::run(t, 0, command);
    }
    assert!(!t.path(DIRECTORY).exists(), "a cache was made");
    hip(t, "kernel.hip");
    for command in commands() {
        assert!(command.traced().peak_compiles > 0, "the cache was read");
    }
}

fn its_size_is_bounded(t: &Scratch) {
    const LIMIT: u64 = 1 << 20;
    // Random bytes, so that eight builds pass the limit several times, compressed or not.
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..8 {
        let text: String = (0..100_000).map(|_| random.alphanumeric()).collect();
        write_unit(t, &format!("__device__ char text[] = \"{text}\";"), "1");
        Build::run(t, 0, hip_command(t, "unit.hip").env("OFFLOAD_CACHE_SIZE", "1M"));
    }
    let bytes: u64 = entries(t).iter().map(|entry| entry.metadata().unwrap().len()).sum();
    assert!((1..=LIMIT + LIMIT / 4).contains(&bytes), "the store holds {bytes} bytes");
}
