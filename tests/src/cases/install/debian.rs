//! A machine with only Debian's packages: a namespace in which the SDKs lie over `/usr`.

use std::ffi::OsString;
use std::path::Path;

use xtask::sdk::Sdk;

use crate::harness::{Cmd, Namespace, Scratch};

pub(super) struct Debian<'a> {
    namespace: Namespace<'a>,
    path: OsString,
}

impl<'a> Debian<'a> {
    /// Has the directory `bin` of the case first on its PATH.
    pub(super) fn with(t: &'a Scratch, sdks: &[&Sdk], bin: &str) -> Self {
        let mut layers = OsString::from("lowerdir=");
        for sdk in sdks {
            layers.extend([t.sdk_dir.prefix(sdk).join("usr").as_os_str(), ":".as_ref()]);
        }
        layers.push("/usr");
        let namespace = Namespace::new(t);
        namespace.run("mount --types overlay SDKs /usr --options").arg(layers).ok();
        Self { namespace, path: std::env::join_paths([t.path(bin), "/usr/bin".into()]).unwrap() }
    }

    pub(super) fn hide(&self, directory: &Path) {
        self.namespace.mount_disk(directory, 4);
    }

    /// A program on its PATH, with no variables but that, HOME and TMPDIR.
    pub(super) fn run(&self, line: impl AsRef<str>) -> Cmd<'a> {
        self.namespace.run("--unset=OFFLOAD_SDK_DIR").env("PATH", &self.path).args(line)
    }
}
