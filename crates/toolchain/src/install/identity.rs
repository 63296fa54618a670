//! What a program is: a clang, perhaps behind a wrapper, or a way back to us.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::PoisonError;

use super::environment::{Environment, Identity};

/// Set while we ask a wrapper. If the wrapper starts us, we reply with its value and do no more, so
/// no arrangement of ccache, links and scripts can make us start each other for ever.
const ASKING_VARIABLE: &str = "OFFLOAD_CC_ASKING";
const OWN_REPLY: &str = "offload-cc";

impl Environment {
    /// Whether `name` is a program, by its path or on PATH.
    pub fn has_program(&self, name: &OsStr) -> bool {
        self.program(name).next().is_some()
    }

    /// Like [`Self::has_program`], without counting our own.
    pub fn has_other_program(&self, name: &OsStr) -> bool {
        self.program(name).any(|program| !self.is_ourselves(&program))
    }

    /// The first program of this name that does not lead back to us.
    #[doc(hidden)]
    pub fn other_program(&self, name: &OsStr) -> Option<PathBuf> {
        self.program(name).find(|program| self.identify(program) != Identity::Ourselves)
    }

    /// Whether `name` is clang's own program or a link to it, and no wrapper.
    #[doc(hidden)]
    pub fn is_clang_itself(&self, name: &OsStr) -> bool {
        let real = self.other_program(name).and_then(|program| program.canonicalize().ok());
        real.is_some_and(|real| resources_beside(&real).is_some())
    }

    /// What to print in place of doing anything, if another of our processes is asking.
    #[doc(hidden)]
    pub fn reply_to_ourselves(&self) -> Option<&'static str> {
        self.variable(ASKING_VARIABLE).map(|_| OWN_REPLY)
    }

    /// Whether `program` is this very program, or a link to it.
    #[doc(hidden)]
    pub fn is_ourselves(&self, program: &Path) -> bool {
        program.canonicalize().ok().is_some_and(|real| Some(real) == self.ourselves)
    }

    pub(super) fn identify(&self, program: &Path) -> Identity {
        let Ok(real) = program.canonicalize() else { return Identity::Other };
        if Some(&real) == self.ourselves.as_ref() {
            return Identity::Ourselves;
        }
        // Starting clang takes 40 ms, so it is asked only if it hides behind a wrapper.
        if let Some(resources) = resources_beside(&real) {
            return Identity::Clang { resources };
        }
        let mut known = self.identities.lock().unwrap_or_else(PoisonError::into_inner);
        known.entry(program.into()).or_insert_with(|| ask(program, self)).clone()
    }
}

fn ask(program: &Path, environment: &Environment) -> Identity {
    let query = [program.into(), "-print-resource-dir".into()];
    let Some(printed) = environment.stdout_of(&query, &[(ASKING_VARIABLE, "1")]) else {
        return Identity::Other;
    };
    // A wrapper may have printed something of its own first.
    let mut lines = printed.trim_ascii_end().rsplit(|&byte| byte == b'\n');
    match OsStr::from_bytes(lines.next().unwrap_or_default()) {
        reply if reply == OWN_REPLY => Identity::Ourselves,
        reply => (Path::new(reply).canonicalize())
            .map_or(Identity::Other, |resources| Identity::Clang { resources }),
    }
}

/// `PREFIX/lib/clang/RELEASE`, for a compiler in `PREFIX/bin` or in DPC++'s `PREFIX/bin/compiler`.
fn resources_beside(real: &Path) -> Option<PathBuf> {
    let name = real.file_name()?.to_str()?;
    if !["clang", "icx", "icpx"].iter().any(|known| name.starts_with(known)) {
        return None;
    }
    let prefix = real.ancestors().find(|dir| dir.ends_with("bin"))?.parent()?;
    let mut releases = prefix.join("lib/clang").read_dir().ok()?.flatten();
    let only = releases.next()?.path();
    // Debian's `/usr/lib/clang` only links to the real directories.
    (releases.next().is_none() && !only.join("include").is_symlink()).then_some(only)
}
