//! `offload-cache`: statistics, trimming and clearing.

use std::path::PathBuf;

use serde::Deserialize;

use super::compare::assert_miss;
use super::{DEVICE, DIRECTORY, entries, hip};
use crate::cases::BARE;
use crate::harness::{Cmd, Scratch, assert_has, cases};

cases! {
    statistics_follow_the_builds: [LLVM_19];
    trim_keeps_to_a_size: [LLVM_19];
    clear_removes_every_entry_and_nothing_else: [LLVM_19];
    a_file_system_without_locks: [LLVM_19, TOOLS];
    bad_arguments_are_named: [];
}

#[derive(Deserialize)]
pub(super) struct Statistics {
    #[serde(rename = "folder")]
    directory: PathBuf,
    format: u32,
    pub(super) entries: usize,
    pub(super) bytes: u64,
    limit: u64,
    hits: usize,
    pub(super) misses: usize,
    seconds_saved: f64,
}

pub(super) fn statistics(t: &Scratch) -> Statistics {
    let command = t.ours("offload-cache stats --json").env("OFFLOAD_CACHE_SIZE", "500M");
    serde_json::from_str(&command.ok().stdout).unwrap()
}

fn statistics_follow_the_builds(t: &Scratch) {
    let empty = statistics(t);
    assert_eq!((empty.format, empty.entries, empty.hits, empty.misses), (1, 0, 0, 0));
    assert!((500_000_000..=500 << 20).contains(&empty.limit), "the limit is {}", empty.limit);

    hip(t, "kernel.hip");
    let cold = statistics(t);
    assert_eq!(cold.directory.canonicalize().unwrap(), t.path(DIRECTORY).canonicalize().unwrap());
    assert_eq!((cold.entries, cold.hits), (entries(t).len(), 0));
    assert!(cold.misses >= 2 && cold.bytes > 0 && cold.seconds_saved == 0.0);

    hip(t, "kernel.hip");
    let warm = statistics(t);
    assert_eq!((warm.hits, warm.misses), (cold.misses, cold.misses));
    assert!(warm.seconds_saved > 0.0);

    let text = t.ours("offload-cache").ok().stdout;
    assert_eq!(text, t.ours("offload-cache stats").ok().stdout);
    assert_has(&text.to_lowercase(), &[".cache/offload-cc", "hits", "saved"]);
}

fn trim_keeps_to_a_size(t: &Scratch) {
    hip(t, "kernel.hip");
    let full = statistics(t);
    t.ours("offload-cache trim").ok();
    assert_eq!(statistics(t).entries, full.entries);

    let kilobytes = full.bytes / 2048;
    t.ours(format!("offload-cache trim --size {kilobytes}K")).ok();
    assert!(statistics(t).bytes <= kilobytes * 1024);
    hip(t, "kernel.hip");
}

fn clear_removes_every_entry_and_nothing_else(t: &Scratch) {
    hip(t, "kernel.hip");
    let note = format!("{DIRECTORY}/note.txt");
    t.write(&note, "the user's own");
    t.ours("offload-cache clear").ok();
    assert_eq!((statistics(t).entries, entries(t).len()), (0, 0));
    assert_eq!(t.text(&note), "the user's own");
    assert_miss(hip(t, "kernel.hip").compile(DEVICE));
}

fn a_file_system_without_locks(t: &Scratch) {
    let run = |command: Cmd| {
        command
            .under(t.run("strace -f -o strace.log --trace=flock --inject=flock:error=ENOSYS"))
            .ok();
        assert_has(&t.text("strace.log"), &["INJECTED"]);
    };
    let compile = |version| t.cc(format!("{BARE} -DVERSION={version} -c kernel.hip"));
    run(compile(0));
    let limit = 2 * statistics(t).bytes;
    (1..6).for_each(|version| run(compile(version).env("OFFLOAD_CACHE_SIZE", limit.to_string())));
    assert!((1..=limit).contains(&statistics(t).bytes), "the store is not trimmed");
    run(t.ours("offload-cache clear"));
    assert_eq!(entries(t).len(), 0);
}

fn bad_arguments_are_named(t: &Scratch) {
    assert_has(&t.ours("offload-cache trim --size much").exits_with(2).stderr, &["much"]);
    assert_has(&t.ours("offload-cache polish").exits_with(2).stderr, &["polish"]);
}
