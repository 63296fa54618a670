//! What the first release has stored. It used preambles by default, and did not mark their results.

use xtask::sdk::joined;
use xtask::servers::Kind;
use xtask::workspace::{install_first_release, release_dir};

use super::compare::{Build, assert_miss};
use super::preambles::USED;
use super::{DEVICE, HOST, write_large_header};
use crate::cases::install::succeed;
use crate::cases::{BARE, remote};
use crate::harness::{Cmd, Scratch, assert_has, cases};

cases! {
    its_entries_serve_no_exact_build: [LLVM_22, SERVERS];
}

/// With a preamble, clang gives this lambda the name of the header's, and the program returns 4.
const SECOND_LAMBDA: &str = "constexpr auto week = [](int x) { return x * 7; };
    int main(int count, char **) { return next(count) + week(count); }";

fn its_entries_serve_no_exact_build(t: &Scratch) {
    let target = joined("--target-dir=", &release_dir().unwrap().with_file_name("released"));
    succeed(install_first_release("driver", &t.path("released")).arg("--debug").arg(target));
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
    let released = |cache| build(t.run("./released/bin/offload-cc"), cache);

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
