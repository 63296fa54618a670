//! What worked with the first release still works. Its own programs are the oracle.
//!
//! The cases of the link, of SYCL and of the cache each have a `released.rs` too.

mod containers;
mod flags;
mod json;

use xtask::sdk::FIRST_RELEASE;

use super::BARE_TWO;
use super::cache::compare::Build;
use crate::harness::{Case, Scratch};

pub(super) const TOPICS: [&[Case]; 3] = [containers::CASES, flags::CASES, json::CASES];

const HOST: &str = "host-x86_64-pc-linux-gnu";
const GFX906: &str = "hip-amdgcn-amd-amdhsa--gfx906";
const GFX90A: &str = "hip-amdgcn-amd-amdhsa--gfx90a";

/// Runs `PROGRAM ARGS` with the release's program and then with today's. Each writes into `out`.
#[track_caller]
fn then_and_now(t: &Scratch, status: i32, line: &str) -> [Build; 2] {
    [t.tool(&FIRST_RELEASE, line), t.ours(line)].map(|command| Build::run(t, status, command))
}

/// Has the release write `kernel.o`, with finished code for gfx906 and gfx90a.
fn write_hip_object(t: &Scratch) {
    t.released_cc(BARE_TWO).args("-O1 -fPIC -c kernel.hip").ok();
}
