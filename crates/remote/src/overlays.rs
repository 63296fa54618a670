//! The virtual file system of a worker's clang, which answers only what the scan has asked.
//!
//! The scan runs no parser, and the parser can change what `#if` finds: libstdc++ declares a struct
//! `__is_pointer`, after which `__has_builtin` denies that name. So a compilation may take a branch that
//! the scan did not, and `__has_include` there must not quietly say no.
//!
//! A lookup goes to the tree first, and then to the list of what the scan did not find. Any other leads
//! through a link to itself, which is an error to clang.

use std::collections::BTreeMap;
use std::path::Path;

use reapi::{Blob, Node};
use serde_json::{Value, json};
use toolchain::cc1::Cc1;

use crate::mirror::Mirror;
use crate::shipment::{Shipment, Stay, text};

/// Clang would take a relative path to be in this machine's current directory.
pub(crate) const ACTIONS_DIR: &str = "/proc/self/cwd";

/// The directory of the action that stands for this machine's `/`.
pub(crate) const ROOT: &str = "root";

/// The one for files that an option names by their place on the worker.
pub(crate) const EMBEDDED: &str = "embedded";

const UNKNOWN: &str = "not-sent";

/// Linux has no process 0.
const NOWHERE: &str = "/proc/0";

/// Adds the overlays to `shipment`, and to `cc1`.
pub(crate) fn add(cc1: Cc1, mirror: &Mirror, shipment: &mut Shipment) -> Result<Cc1, Stay> {
    if mirror.entries().any(|(it, _)| it.starts_with("/proc")) {
        return Err(Stay("it names a file by way of '/proc'".into()));
    }
    shipment.add(UNKNOWN, Node::Link(UNKNOWN.into()))?;
    let layers = [
        ("absent.json", overlay("redirect-only", absent(mirror)?, UNKNOWN)),
        ("present.json", overlay("fallthrough", Vec::new(), ROOT)),
    ];
    layers.into_iter().try_fold(cc1, |cc1, (name, blob)| {
        shipment.add(name, Node::File { blob, is_executable: false })?;
        Ok(cc1.with_value("-ivfsoverlay", format!("{ACTIONS_DIR}/{name}")))
    })
}

fn absent(mirror: &Mirror) -> Result<Vec<Value>, Stay> {
    let mut dirs = BTreeMap::<_, Vec<_>>::new();
    for (dir, name) in mirror.absent().filter_map(|it| it.parent().zip(it.file_name())) {
        dirs.entry(dir).or_default().push(redirection(text(name)?, NOWHERE));
    }
    let listed = |(dir, names): (&Path, _)| Ok(directory(text(dir)?, names));
    dirs.into_iter().map(listed).collect()
}

/// Whatever `entries` do not name is looked up in `rest`.
fn overlay(mode: &str, mut entries: Vec<Value>, rest: &str) -> Blob {
    // Clang crashes on a redirection of `/`, but `.` in it means the same.
    let everything = [("proc", "/proc"), (".", &format!("{ACTIONS_DIR}/{rest}"))];
    let everything = everything.map(|(name, place)| redirection(name, place));
    entries.push(directory("/", everything.into()));
    let overlay = json!({
        "version": 0,
        "redirecting-with": mode,
        "roots": entries,
        "use-external-names": false,
    });
    Blob::of_bytes(overlay.to_string().into_bytes())
}

fn directory(name: &str, contents: Vec<Value>) -> Value {
    json!({"type": "directory", "name": name, "contents": contents})
}

/// It serves for a file too, and clang 19 crashes on a path below an entry of the type `file`.
fn redirection(name: &str, place: &str) -> Value {
    json!({"type": "directory-remap", "name": name, "external-contents": place})
}
