//! What clang's driver looks at to plan its commands for `-###`.
//!
//! It does not say where it has looked. We note the files that it names, and stamp the directories
//! in which it searches for tools, GCC and the vendors' SDKs. A test checks that with strace.

use std::collections::BTreeSet;
use std::env;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use crate::arguments::{contains, matches, path_of, possible_paths};
use crate::vendor::{self, Searches};

/// The searches that are no vendor's.
const COMMON: Searches = Searches {
    query_variables: &[
        "CC_*",
        "CCC_*",
        "CLANG*",
        "COLUMNS",
        "FORCE_CLANG*",
        "GCC*",
        "HOME",
        "LD_PRELOAD",
        "LLVM*",
        "NO_COLOR",
        "PWD",
        "RC_*",
        "SOURCE_DATE_EPOCH",
    ],
    program_variables: &["LD_PRELOAD", "LLD_VERSION", "LLD_REPRODUCE"],
    root_options: &["--gcc-install-dir=*", "--gcc-toolchain=*", "--libomptarget-*"],
    root_variables: &[],
    usual_roots: &[],
    landmarks: &[
        "bin",
        "include",
        "include/c++",
        "include/llvm_libc_wrappers",
        "lib",
        "lib/linux",
        "lib32",
        "lib64",
        "share",
    ],
    version_files: &[],
    systems: &["-linux-"],
};

/// Clang's driver reads the files of these options, to check their syntax.
const CHECKED_LISTS: [&str; 2] = ["-fsanitize-*", "-fexperimental-sanitize-*"];

/// The variables that list directories in which tools and device libraries are looked for.
const SEARCH_PATHS: [&str; 3] = ["PATH", "COMPILER_PATH", "LIBRARY_PATH"];

/// These hold a directory for each triple, and that holds one for each release.
const GCC_DIRS: [&str; 4] = ["lib/gcc", "lib/gcc-cross", "lib32/gcc", "lib64/gcc"];

/// Where clang reads which distribution it is on, and finds further toolchains.
const SYSTEM_LANDMARKS: [&str; 7] = [
    "etc/debian_version",
    "etc/env.d",
    "etc/lsb-release",
    "etc/os-release",
    "etc/redhat-release",
    "opt",
    "opt/rh",
];

/// One field of the common searches and of every vendor's.
fn all(
    field: fn(&Searches) -> &'static [&'static str],
) -> impl Iterator<Item = &'static str> + Clone {
    let vendors =
        vendor::ALL.into_iter().flat_map(move |vendor| field(&vendor.properties().searches));
    field(&COMMON).iter().chain(vendors).copied()
}

/// Whether clang's driver may read this environment variable.
pub fn is_query_variable(name: &OsStr) -> bool {
    all(|it| it.query_variables).any(|it| matches(name, &[it])) || contains(name.as_bytes(), "PATH")
}

/// The variables that the programs of a job read. Clang's driver turns the rest into flags.
pub fn program_variables() -> impl Iterator<Item = &'static str> {
    all(|it| it.program_variables)
}

/// The paths that one query depends on.
#[derive(Default)]
pub struct SearchedPaths {
    /// Only whether they exist matters.
    pub tested: BTreeSet<PathBuf>,
    /// Any change to them matters.
    pub stamped: BTreeSet<PathBuf>,
    roots: BTreeSet<PathBuf>,
}

impl SearchedPaths {
    /// Those of `query`, for which clang has printed `job_list`.
    pub fn of(query: &[OsString], job_list: &[u8]) -> Self {
        let mut paths = Self::default();
        paths.add_defaults(&query[0]);
        paths.add_options(query);
        let output = query.iter().skip_while(|arg| *arg != "-o").nth(1);
        paths.add_job_list(job_list, output.map(Path::new));
        std::mem::take(&mut paths.roots).iter().for_each(|root| paths.add_root(root));
        paths
    }

    fn add_defaults(&mut self, clang: &OsStr) {
        self.add_system("/".as_ref());
        self.roots.extend(all(|it| it.usual_roots).map(PathBuf::from));
        self.roots.extend(all(|it| it.root_variables).filter_map(env::var_os).map(PathBuf::from));
        for list in SEARCH_PATHS.into_iter().filter_map(env::var_os) {
            self.stamped.extend(env::split_paths(&list).filter(|it| it != ""));
        }

        let program = which::which(clang).ok().and_then(|path| path.canonicalize().ok());
        let Some(prefix) = program.as_deref().and_then(|path| path.ancestors().nth(2)) else {
            return;
        };
        self.roots.insert(prefix.into());
        self.stamped.extend(program.as_deref().and_then(Path::parent).map(PathBuf::from));
        // An SDK may be around clang, or among its resources.
        for dir in prefix.ancestors().skip(1).take(2) {
            self.stamped.extend(all(|it| it.version_files).map(|name| dir.join(name)));
        }
        let resources = prefix.join("lib/clang");
        self.roots.extend(entries(&resources));
        self.stamped.insert(resources);
    }

    fn add_system(&mut self, system: &Path) {
        self.stamped.extend(SYSTEM_LANDMARKS.map(|mark| system.join(mark)));
        self.roots.extend([system.into(), system.join("usr"), system.join("usr/local")]);
    }

    fn add_options(&mut self, args: &[OsString]) {
        for (before, arg) in args.iter().zip(&args[1..]) {
            if before == "--sysroot" || matches(arg, &["--sysroot=*"]) {
                possible_paths(arg).for_each(|system| self.add_system(system));
            } else if all(|it| it.root_options).any(|it| matches(arg, &[it])) {
                self.roots.extend(possible_paths(arg).map(PathBuf::from));
            } else if before == "-include" {
                self.tested
                    .extend(["gch", "pch"].map(|it| Path::new(arg).with_added_extension(it)));
            } else if let Some(dir) = value_of("-I", before, arg) {
                // Clang can warn that it is missing.
                self.tested.insert(dir.into());
            } else if let Some(dir) = value_of("-B", before, arg) {
                self.stamped.insert(dir.into());
            } else if !matches(before, &["-o", "-MF", "-MT", "-MQ"]) {
                self.tested.extend(possible_paths(arg).filter(|it| it.exists()).map(PathBuf::from));
            }
        }
    }

    /// A job list's arguments are quoted. One that contains a quote is merely not found.
    fn add_job_list(&mut self, job_list: &[u8], output: Option<&Path>) {
        for arg in job_list.split(|&byte| byte == b'"') {
            if matches(OsStr::from_bytes(arg), &CHECKED_LISTS) {
                let lists = possible_paths(OsStr::from_bytes(arg)).filter(|it| it.is_file());
                self.stamped.extend(lists.map(PathBuf::from));
            }
            let path = path_of(arg.strip_prefix(b"-L").unwrap_or(arg));
            if !path.is_absolute() || Some(path) == output || !path.exists() {
                continue;
            }
            self.tested.insert(path.into());
            let gcc = path.ancestors().find(|it| GCC_DIRS.iter().any(|end| it.ends_with(end)));
            self.roots.extend(gcc.and_then(|it| it.ancestors().nth(2)).map(PathBuf::from));
            // The resources tell where clang is installed, even if its program lies deeper.
            if path.parent().is_some_and(|it| it.ends_with("lib/clang")) {
                self.roots.extend(path.ancestors().step_by(3).take(2).map(PathBuf::from));
            }
            if path.extension().is_some_and(|it| it == "bc") {
                self.stamped.extend(path.parent().map(PathBuf::from));
            }
        }
    }

    fn add_root(&mut self, root: &Path) {
        self.stamped.insert(root.into());
        if !root.is_dir() {
            return;
        }
        self.stamped.extend(
            all(|it| it.landmarks).chain(all(|it| it.version_files)).map(|it| root.join(it)),
        );
        // Debian and LLVM keep libraries and headers in a directory for each triple.
        for triple in ["lib", "include"].into_iter().flat_map(|it| entries(&root.join(it))) {
            let name = triple.file_name().unwrap_or_default().to_string_lossy();
            if all(|it| it.systems).any(|system| name.contains(system)) {
                self.stamped.extend([triple.join("c++"), triple]);
            }
        }
        for gcc in GCC_DIRS.map(|it| root.join(it)).into_iter().filter(|it| it.exists()) {
            for triple in entries(&gcc) {
                self.stamped.extend(entries(&triple).flat_map(|it| [it.join("include"), it]));
                self.stamped.insert(triple);
            }
            self.stamped.insert(gcc);
        }
    }
}

fn entries(dir: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    dir.read_dir().into_iter().flatten().flatten().map(|entry| entry.path())
}

/// The value of `option`, if `arg` is that or ends with it.
fn value_of<'a>(option: &str, before: &OsStr, arg: &'a OsStr) -> Option<&'a Path> {
    let joined = arg.as_bytes().strip_prefix(option.as_bytes()).filter(|it| !it.is_empty());
    if before == option { Some(arg.as_ref()) } else { joined.map(path_of) }
}
