//! CMake's precompiled headers, in a source that is compiled for devices too.
//!
//! CMake precompiles a header once, as plain C or C++, and offloading compilations reject the
//! result. CMake also passes the header itself with `-include`, so the PCH can be dropped.

use crate::{Item, OffloadMode, Request, Source};

/// The values of CMake's four `-Xclang` options, with `None` for a file.
const CMAKES_USE: [Option<&str>; 4] = [Some("-include-pch"), None, Some("-include"), None];

/// Drops the PCH, so that the host and device compilations read the header's text.
pub(crate) fn replace_by_text(request: &mut Request) {
    let offloads = request.sources().any(Source::is_compiled_for_devices);
    // In a host-only or device-only command, the PCH may have been built to match.
    if !offloads || request.sides != OffloadMode::Both {
        return;
    }
    let is_part = |(item, value): (&Item, Option<&str>)| {
        matches!(item, Item::Flag(flag)
            if flag.words[0] == "-Xclang" && value.is_none_or(|it| flag.value == it))
    };
    let is_use = |items: &[Item]| items.iter().zip(CMAKES_USE).all(is_part);
    if let Some(start) = request.items.windows(CMAKES_USE.len()).position(is_use) {
        request.items.drain(start..start + 2);
    }
}
