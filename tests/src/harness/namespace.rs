//! A mount namespace, in which a case may mount things without being root.

use std::io::{Read, Write};
use std::path::Path;
use std::process::{Child, Command, Stdio};

use super::case::skip;
use super::{Cmd, Scratch};

pub(crate) struct Namespace<'a> {
    t: &'a Scratch,
    /// The namespace lasts as long as this process, which ends with its input.
    keeper: Child,
}

impl<'a> Namespace<'a> {
    pub(crate) fn new(t: &'a Scratch) -> Self {
        assert!(!t.is_in_sid(), "entering a namespace would leave the sid tree");
        let mut unshare = Command::new("unshare");
        unshare.args(["--map-root-user", "--mount", "cat"]);
        let mut keeper = unshare.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        // Once `cat` echoes, the namespace is there.
        let echo = (keeper.stdin.as_mut().unwrap().write_all(b"\n"))
            .and_then(|()| keeper.stdout.as_mut().unwrap().read_exact(&mut [0]));
        let namespace = Self { t, keeper };
        if echo.is_err() {
            skip("this machine allows no user namespaces");
        }
        namespace
    }

    /// An `env` inside, in the case's directory, which takes its options and a command from `line`.
    pub(crate) fn run(&self, line: impl AsRef<str>) -> Cmd<'a> {
        let enter = format!("nsenter --target {} --user --mount", self.keeper.id());
        self.t.run(enter).args("--preserve-credentials env --chdir").arg(self.t.path("")).args(line)
    }

    /// Puts an empty disk in a directory's place.
    pub(crate) fn mount_disk(&self, directory: &Path, kibibytes: usize) {
        self.run(format!("mount --types tmpfs --options size={kibibytes}k disk"))
            .arg(directory)
            .ok();
    }
}

impl Drop for Namespace<'_> {
    fn drop(&mut self) {
        // Waiting closes its input.
        let _ = self.keeper.wait();
    }
}
