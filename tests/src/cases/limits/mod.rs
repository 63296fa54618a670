//! Input past each limit is refused by name, by a program that has no memory to spare.

mod bombs;
mod expansion;
mod nesting;
mod response_files;
mod shared_cache;

use crate::harness::{Case, Cmd, assert_has};

pub(super) const TOPICS: [&[Case]; 4] =
    [response_files::CASES, expansion::CASES, nesting::CASES, shared_cache::CASES];

const GIB: u64 = 1 << 30;

#[track_caller]
fn assert_refused(command: Cmd<'_>, names: &[&str]) {
    assert_has(&command.with_little_memory().fails().stderr, names);
}
