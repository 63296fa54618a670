//! A cache that the first release has filled.

use xtask::sdk::FIRST_RELEASE;
use xtask::servers::Kind;

use super::compare::{Build, assert_miss};
use super::incremental::USED;
use super::tool::statistics;
use super::{DEVICE, HOST, entries, hip, write_large_header};
use crate::cases::{BARE, remote};
use crate::harness::{Cmd, Scratch, assert_has, cases};

cases! {
    its_entries_serve_no_exact_build: [LLVM_22, SERVERS, FIRST_RELEASE];
    its_store_is_used_and_trimmed: [LLVM_19, FIRST_RELEASE];
}

/// With a preamble, clang gives this lambda the name of the header's, and the program returns 4.
const SECOND_LAMBDA: &str = "constexpr auto week = [](int x) { return x * 7; };
    int main(int count, char **) { return next(count) + week(count); }";

/// The release used preambles by default, and did not mark their results.
fn its_entries_serve_no_exact_build(t: &Scratch) {
    let server = remote::start(t, Kind::Redis);
    let build = |driver: Cmd, cache: &str| {
        let command = driver
            .args(format!("{BARE} --offload-arch={DEVICE} -O2 -c unit.hip -o out/unit.o"))
            .env("OFFLOAD_CLANG", t.compiler_dir().join("clang"))
            .env("OFFLOAD_CACHE_REMOTE", server.url());
        let build = Build::explained(t, 0, command.env("OFFLOAD_CACHE_DIR", t.path(cache)));
        t.run("g++ out/unit.o").ok();
        build
    };
    let released = |cache| build(t.tool(&FIRST_RELEASE, "offload-cc"), cache);

    write_large_header(t);
    t.write("own.h", "constexpr auto next = [](int x) { return x + 1; };\n");
    let edits = ["int main() { return next(1); }", "int main() { return next(2); }", SECOND_LAMBDA];
    let [.., last] = edits.map(|body| {
        t.write("unit.hip", &format!("#include \"large.h\"\n#include \"own.h\"\n{body}\n"));
        released("own")
    });
    assert_has(last.compile(HOST), &[USED]);
    for (cache, verdict) in [("own", "hit"), ("another machine's", "hit, shared")] {
        assert_eq!(released(cache).compile(HOST), verdict);
        t.run("./a.out").exits_with(4);
    }

    // The first store is empty, so only the server could serve it. The second has the old entries.
    for cache in ["a third machine's", "own"] {
        let today = build(t.ours("offload-cc").env("OFFLOAD_CACHE_REMOTE_READ_ONLY", "1"), cache);
        [HOST, DEVICE].into_iter().for_each(|target| assert_miss(today.compile(target)));
        t.run("./a.out").exits_with(9);
    }
}

fn its_store_is_used_and_trimmed(t: &Scratch) {
    let released = |args: &str| {
        let flags = format!("{BARE} --offload-arch={DEVICE} -O2 -c -o out/unit.o {args}");
        Build::explained(t, 0, t.released_cc(flags))
    };
    released("callee.hip");
    released("kernel.hip");
    let (old, filled) = (entries(t), statistics(t));
    assert!(filled.misses > 0 && !old.is_empty(), "the release stored nothing");
    assert_eq!(filled.entries, old.len());

    // Today's builds are right, and add to the same store without harming what is there.
    hip(t, "kernel.hip");
    hip(t, "kernel.hip").assert_all_hit();
    assert!(statistics(t).misses > filled.misses && statistics(t).entries > old.len());
    released("kernel.hip").assert_all_hit();

    let bytes = filled.bytes / 2;
    t.ours(format!("offload-cache trim --size {bytes}")).ok();
    assert!(statistics(t).bytes <= bytes);
    assert!(!old.iter().all(|entry| entry.exists()), "the release's entries were all kept");
    hip(t, "kernel.hip");

    released("callee.hip");
    t.ours("offload-cache clear").ok();
    assert_eq!(entries(t).len(), 0);
}
