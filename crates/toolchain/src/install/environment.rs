//! The state of the machine as a value, so that discovery can be tested on a made-up one.

use std::collections::HashMap;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::process::Output;
use std::sync::{Arc, Mutex};

use options::{Opt, Request};

/// Runs a command with further environment variables. `None` if it cannot start.
type Capture = fn(&[OsString], &[(&str, &str)]) -> Option<Output>;

/// The variables and directories that tell where tools are.
#[derive(Debug, Clone)]
pub struct Environment {
    pub(super) variables: HashMap<OsString, OsString>,
    /// The directory that `/usr` and `/opt` are in.
    pub(super) root: PathBuf,
    /// Where `cargo xtask sdk` puts its SDKs.
    pub(super) sdk: Option<PathBuf>,
    /// Our own program, which may be on PATH under a compiler's name.
    pub(crate) ourselves: Option<PathBuf>,
    /// What each program that had to be asked has turned out to be.
    pub(super) identities: Arc<Mutex<HashMap<PathBuf, Identity>>>,
    pub(crate) capture: Capture,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) enum Identity {
    Clang { resources: PathBuf },
    Ourselves,
    Other,
}

impl Environment {
    /// That of a machine with no variables, whose files are all below `root`.
    pub(crate) fn below(root: PathBuf, capture: Capture) -> Self {
        let (variables, sdk, ourselves, identities) = Default::default();
        Self { variables, root, sdk, ourselves, identities, capture }
    }

    /// This process's environment, in which `capture` runs the programs that we have to ask.
    #[doc(hidden)]
    pub fn of_this_process(capture: Capture) -> Self {
        let variables = std::env::vars_os().collect();
        let ourselves = std::env::current_exe().ok();
        let mut environment = Self { variables, ourselves, ..Self::below("/".into(), capture) };
        let default = || Some(dirs::data_dir()?.join("offload-cc/sdk"));
        environment.sdk = environment.dir_from("OFFLOAD_SDK_DIR").or_else(default);
        environment
    }

    /// What `command` prints on its standard output, if it succeeds.
    #[doc(hidden)]
    pub fn stdout_of(&self, command: &[OsString], variables: &[(&str, &str)]) -> Option<Vec<u8>> {
        let output = (self.capture)(command, variables)?;
        output.status.success().then_some(output.stdout)
    }

    /// A variable's value, unless it is unset or empty.
    pub fn variable(&self, name: &str) -> Option<&OsStr> {
        self.variables.get(OsStr::new(name)).map(OsString::as_os_str).filter(|it| !it.is_empty())
    }

    /// The current directory as the user knows it, which prefix maps are written for.
    pub(crate) fn current_dir(&self) -> std::io::Result<PathBuf> {
        let real = std::env::current_dir()?;
        let is_current = |named: &PathBuf| {
            named.is_absolute() && named.canonicalize().is_ok_and(|it| it == real)
        };
        Ok(self.dir_from("PWD").filter(is_current).unwrap_or(real.clone()))
    }

    /// The directory whose own path is to make no difference to the cache or to a unit's ID.
    pub fn base_folder(&self) -> Option<PathBuf> {
        let stated = self.dir_from("OFFLOAD_CACHE_BASE")?;
        Some(self.current_dir().ok()?.join(stated).components().collect())
    }

    pub(crate) fn dir_from(&self, variable: &str) -> Option<PathBuf> {
        self.variable(variable).map(PathBuf::from)
    }

    /// Each program of this path or name, in the order of PATH.
    #[doc(hidden)]
    pub fn program(&self, name: impl AsRef<OsStr>) -> impl Iterator<Item = PathBuf> {
        which::which_in_all(name, self.variable("PATH"), ".").into_iter().flatten()
    }

    /// The prefix of each installation whose `bin/NAME` is on PATH, directly or through a link.
    pub(crate) fn prefixes_of(&self, name: &str) -> impl Iterator<Item = PathBuf> {
        self.program(name).filter_map(|it| Some(it.canonicalize().ok()?.ancestors().nth(2)?.into()))
    }

    pub(crate) fn system(&self, path: impl AsRef<Path>) -> PathBuf {
        self.root.join(path)
    }

    pub(crate) fn sdk_path(&self, path: impl AsRef<Path>) -> Option<PathBuf> {
        Some(self.sdk.as_ref()?.join(path))
    }

    /// The directories that the user has named for libraries.
    pub(crate) fn library_dirs(&self, request: &Request) -> Vec<PathBuf> {
        let listed = self.variable("LIBRARY_PATH").into_iter().flat_map(std::env::split_paths);
        request.values(Opt::LibraryPath).map(PathBuf::from).chain(listed).collect()
    }

    /// The directories that the linker searches without being told.
    pub(crate) fn system_library_dirs(&self, request: &Request) -> Vec<PathBuf> {
        let prefixes = ["usr/local", "usr"].map(|prefix| self.system(prefix));
        prefixes.iter().flat_map(|prefix| library_dirs_of(prefix, request)).collect()
    }

    /// The directories that a program searches without a run path.
    pub(crate) fn loader_dirs(&self, request: &Request) -> Vec<PathBuf> {
        library_dirs_of(&self.system("usr"), request).into()
    }
}

#[cfg(test)]
impl Environment {
    /// That of a made-up machine, on which no program runs.
    pub(crate) fn made_up(root: &Path) -> Self {
        Self { sdk: Some(root.join("sdk")), ..Self::below(root.into(), |_, _| None) }
    }

    pub(crate) fn set(&mut self, variable: &str, value: impl Into<OsString>) {
        self.variables.insert(variable.into(), value.into());
    }
}

/// Where the distributions keep a prefix's libraries.
pub(crate) fn library_dirs_of(prefix: &Path, request: &Request) -> [PathBuf; 3] {
    let multiarch = format!("lib/{}-linux-gnu", request.host.arch());
    [&multiarch, "lib64", "lib"].map(|dir| prefix.join(dir))
}
