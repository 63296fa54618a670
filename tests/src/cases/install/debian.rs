//! A machine with only Debian's packages: a namespace in which the kits lie over `/usr`.

use std::ffi::OsString;
use std::path::Path;

use xtask::sdk::Kit;

use crate::harness::{Cmd, Namespace, Scratch};

pub(super) struct Debian<'a> {
    namespace: Namespace<'a>,
    path: OsString,
}

impl<'a> Debian<'a> {
    /// Has the folder `bin` of the case first on its PATH.
    pub(super) fn with(t: &'a Scratch, kits: &[&Kit], bin: &str) -> Self {
        let mut layers = OsString::from("lowerdir=");
        for kit in kits {
            layers.extend([t.sdk.prefix(kit).join("usr").as_os_str(), ":".as_ref()]);
        }
        layers.push("/usr");
        let namespace = Namespace::new(t);
        namespace.run("mount --types overlay kits /usr --options").arg(layers).ok();
        Self { namespace, path: std::env::join_paths([t.path(bin), "/usr/bin".into()]).unwrap() }
    }

    pub(super) fn hide(&self, folder: &Path) {
        self.namespace.mount_disk(folder, 4);
    }

    /// A program on its PATH, with no variables but that, HOME and TMPDIR.
    pub(super) fn run(&self, line: impl AsRef<str>) -> Cmd<'a> {
        self.namespace.run("--unset=OFFLOAD_SDK_DIR").env("PATH", &self.path).args(line)
    }
}
