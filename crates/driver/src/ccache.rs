//! Keeps a ccache in front of us from giving stale objects.
//!
//! It knows a compiler by its file, which is ours, and a source by what `-E` prints. So it sees
//! neither which clang we drive, nor our settings, nor the headers that only a device reads.

use std::os::unix::process::parent_id;

use options::{Goal, Request};

/// Clang then prints its own version among the macros. A header that is no regular file keeps
/// ccache from noting the result under the source's name alone, so it has us preprocess each time.
pub(crate) const REVEALING_OPTIONS: [&str; 3] = ["-dD", "-include", "/dev/null"];

/// Whether ccache has started us. When it gives up on a command, it becomes the compiler instead.
pub(crate) fn is_parent() -> bool {
    let program = std::fs::read_link(format!("/proc/{}/exe", parent_id()));
    program.is_ok_and(|path| path.file_name().is_some_and(|name| name == "ccache"))
}

/// Whether ccache is asking for the text that it would make its key of. If that fails, it runs the
/// command without caching it.
pub(crate) fn asks_for_key(request: &Request) -> bool {
    request.goal == Goal::Preprocess && is_parent()
}
