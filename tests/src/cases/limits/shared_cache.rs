//! Items with sound checksums that are too large. They cost a warning, and the build goes on.

use xtask::servers::{Kind, Options, Server};

use super::{GIB, bombs};
use crate::cases::BARE;
use crate::cases::dump::handmade::patched;
use crate::harness::{Scratch, assert_has, cases};

cases! {
    an_item_that_expands_too_far: [LLVM_19, SERVERS];
    an_entry_whose_files_are_too_large: [LLVM_19, SERVERS];
}

const CHECKSUM_SIZE: usize = 32;

/// Fills a server, has `spoil` replace its streams, and builds from it with an empty cache.
fn warning_after(t: &Scratch, spoil: impl Fn(&[u8]) -> Vec<u8>) -> String {
    let server = Server::start(&t.sdk_dir, Kind::Redis, Options::default()).unwrap();
    let build = |cache| {
        let command = t.cc(BARE).args("-c kernel.hip").env("OFFLOAD_CACHE_DIR", t.path(cache));
        command.env("OFFLOAD_CACHE_REMOTE", server.url())
    };
    build("first").ok();
    let object = t.read("kernel.o");
    t.remove("kernel.o");

    for (name, item) in server.items().unwrap() {
        let key = blake3::Hash::from_hex(name.rsplit('-').next().unwrap()).unwrap();
        let stream = spoil(&item[CHECKSUM_SIZE..]);
        let sum = blake3::keyed_hash(key.as_bytes(), &stream);
        server.put(&name, &[sum.as_bytes(), &stream[..]].concat()).unwrap();
    }
    let warning = build("second").with_little_memory().ok().stderr;
    assert!(t.read("kernel.o") == object, "the object differs");
    warning
}

fn an_item_that_expands_too_far(t: &Scratch) {
    let warning = warning_after(t, |_| bombs::frame(b"", 4 * GIB));
    assert_has(&warning, &["warning: cannot read from the shared cache", "limit of 64.0 MiB"]);
}

fn an_entry_whose_files_are_too_large(t: &Scratch) {
    let warning = warning_after(t, |stream| {
        // An entry's last file follows its size.
        let value = zstd::decode_all(stream).unwrap();
        let is_size = |&at: &usize| value[at..].starts_with(&(value.len() - at - 8).to_le_bytes());
        match (0..value.len().saturating_sub(1000)).find(is_size) {
            Some(at) => bombs::frame(&patched(&value, at, &(9 * GIB).to_le_bytes()), 10 * GIB),
            None => stream.into(),
        }
    });
    assert_has(&warning, &["warning: cannot read from the shared cache", "limit of 8.0 GiB"]);
}
