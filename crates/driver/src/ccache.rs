//! Keeps a ccache in front of us from giving stale objects.
//!
//! It knows a compiler by its file, which is ours, and a source by what `-E` prints. So it sees
//! neither which clang we drive, nor our settings, nor the headers that only a device reads.

use std::ffi::OsString;
use std::fs;
use std::os::unix::process::parent_id;

use cache::{Settings, Store};
use options::{Goal, Request};

const HEADER: &str =
    "// ccache preprocesses each time if a header mentions __TIME__, as this does.\n";

/// Options for the `-E` of a command without offloading, with which its text tells one clang from
/// another. Clang prints its version among the macros, and ccache does not skip that step.
pub(crate) fn revealing_options() -> [OsString; 3] {
    let store = Settings::from_env().ok().flatten().and_then(|it| Store::open(&it).ok());
    let header = store.and_then(|store| store.fixed_file("for-ccache.h", HEADER).ok());
    // With a header that is no regular file, it caches nothing.
    ["-dD".into(), "-include".into(), header.map_or("/dev/null".into(), Into::into)]
}

/// Whether a program of one of these names has started us, directly or through scripts. When ccache
/// gives up on a command, it becomes the compiler instead.
fn is_ancestor(names: &[&str]) -> bool {
    let parent = |process: &u32| {
        let status = fs::read_to_string(format!("/proc/{process}/status")).ok()?;
        status.lines().find_map(|line| line.strip_prefix("PPid:")?.trim().parse().ok())
    };
    let ancestors = std::iter::successors(Some(parent_id()), parent);
    let mut programs = ancestors.filter_map(|it| fs::read_link(format!("/proc/{it}/exe")).ok());
    programs.any(|program| names.iter().any(|name| program.ends_with(name)))
}

/// Whether another cache is waiting to keep our output.
pub(crate) fn may_keep_output() -> bool {
    is_ancestor(&["ccache", "sccache"])
}

/// Whether ccache is asking for the text that it would make its key of. If that fails, it runs the
/// command without caching it.
pub(crate) fn asks_for_key(request: &Request) -> bool {
    request.goal == Goal::Preprocess && is_ancestor(&["ccache"])
}
