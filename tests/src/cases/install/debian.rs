//! A machine with only Debian's packages: a mount namespace in which the kits lie over `/usr`.

use std::ffi::OsString;
use std::io::{Read, Write};
use std::path::Path;
use std::process::{Child, Command, Stdio};

use xtask::sdk::Kit;

use crate::harness::{Cmd, Scratch, skip};

pub(super) struct Debian<'a> {
    t: &'a Scratch,
    /// The namespace lasts as long as this process, which ends with its input.
    keeper: Child,
    path: OsString,
}

impl<'a> Debian<'a> {
    /// Has the folder `bin` of the case first on its PATH.
    pub(super) fn with(t: &'a Scratch, kits: &[&Kit], bin: &str) -> Self {
        let mut unshare = Command::new("unshare");
        unshare.args(["--map-root-user", "--mount", "cat"]);
        let mut keeper = unshare.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        // Once `cat` echoes, the namespace is there.
        let echo = (keeper.stdin.as_mut().unwrap().write_all(b"\n"))
            .and_then(|()| keeper.stdout.as_mut().unwrap().read_exact(&mut [0]));
        let path = std::env::join_paths([t.path(bin), "/usr/bin".into()]).unwrap();
        let debian = Self { t, keeper, path };
        if echo.is_err() {
            skip("this machine allows no user namespaces");
        }

        let mut layers = OsString::from("lowerdir=");
        for kit in kits {
            layers.extend([t.sdk.prefix(kit).join("usr").as_os_str(), ":".as_ref()]);
        }
        layers.push("/usr");
        debian.run("mount --types overlay kits /usr --options").arg(layers).ok();
        debian
    }

    /// Puts an empty folder in a folder's place.
    pub(super) fn hide(&self, folder: &Path) {
        self.run("mount --types tmpfs empty").arg(folder).ok();
    }

    /// A program on its PATH, with no variables but that, HOME and TMPDIR.
    pub(super) fn run(&self, line: impl AsRef<str>) -> Cmd<'a> {
        let enter = format!("nsenter --target {} --user --mount", self.keeper.id());
        (self.t.run(enter).args("--preserve-credentials env --unset=OFFLOAD_SDK_DIR --chdir"))
            .arg(self.t.path(""))
            .env("PATH", &self.path)
            .args(line)
    }
}

impl Drop for Debian<'_> {
    fn drop(&mut self) {
        // Waiting closes its input.
        let _ = self.keeper.wait();
    }
}
