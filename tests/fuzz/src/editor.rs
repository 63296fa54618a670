//! offload-edit: it refuses an input, or gives an output that reads back or is refused in its turn.

use edit::{Change, Packing, Request};
use files::Bytes;

pub use crate::containers::seeds;

/// Tries each kind of edit.
pub fn check(input: &[u8]) {
    let input = Bytes::copy_from_slice(&crate::dump::file(input));
    let keep = Vec::from(["gfx90a", "sm_80"].map(|it| it.parse().unwrap()));
    let compressed = Packing::Compressed { bundle_version: Some(3), fatbin_codec: None };
    let lenient = Request { allows_missing: true, ..Request::default() };
    for (request, other) in [
        (Request { keep: keep.clone(), moves_containers: true, ..lenient.clone() }, None),
        (Request { keep, ..lenient.clone() }, None),
        (Request { drop: vec!["amdgcn".into(), "spir64".into()], ..lenient.clone() }, None),
        (Request { strips_debug: true, packing: compressed, ..lenient.clone() }, None),
        (Request { packing: Packing::Plain, ..lenient.clone() }, Some(&input)),
    ] {
        let Ok(edited) = edit::edit(&input, other, &request) else { continue };
        let Change::Rewritten(contents) = &edited.change else {
            edit::check(&input, &edited.findings)
                .or_else(|_| edit::edit(&input, None, &lenient).map(drop))
                .unwrap();
            continue;
        };
        let output = contents.gather().unwrap();
        // What passes the editor's own check has lost nothing that a second edit would keep.
        if edit::check(&output, &edited.findings).is_ok()
            && let Ok(again) = edit::edit(&output, None, &request)
        {
            assert_eq!(again.findings.images_after, edited.findings.images_after);
        }
        // Adding back what has gone makes containers and tables grow.
        edit::edit(&output, Some(&input), &lenient).ok();
    }
}
