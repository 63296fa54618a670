//! What clang's driver looks at to answer `-###`.
//!
//! It does not say where it has looked. We note the files that it names, and stamp the folders in
//! which it searches for tools, GCC, ROCm and CUDA. A case compares that with what strace sees.

use std::collections::BTreeSet;
use std::env;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use cache::{Unsure, Watch};

use crate::job::Job;
use crate::words::{matches, path_of, possible_paths};

/// The options and variables that name the root of a toolchain.
const ROOT_OPTIONS: [&str; 8] = [
    "--cuda-path=*",
    "--gcc-install-dir=*",
    "--gcc-toolchain=*",
    "--hip-device-lib-path=*",
    "--hip-path=*",
    "--libomptarget-*",
    "--rocm-device-lib-path=*",
    "--rocm-path=*",
];
const ROOT_VARIABLES: [&str; 3] = ["HIP_DEVICE_LIB_PATH", "HIP_PATH", "ROCM_PATH"];
const USUAL_ROOTS: [&str; 3] = ["/usr/local/cuda", "/usr/lib/cuda", "/opt/rocm"];

/// Clang's driver reads the files of these options, to check their syntax.
const CHECKED_LISTS: [&str; 2] = ["-fsanitize-*", "-fexperimental-sanitize-*"];

/// The variables that list folders in which tools and device libraries are looked for.
const SEARCH_PATHS: [&str; 3] = ["PATH", "COMPILER_PATH", "LIBRARY_PATH"];

/// Where, below a root, a release states its version or a newer one would appear.
const LANDMARKS: [&str; 13] = [
    "amdgcn/bitcode",
    "bin",
    "include",
    "include/c++",
    "include/cuda.h",
    "include/hip/hip_version.h",
    "include/llvm_libc_wrappers",
    "lib",
    "lib/linux",
    "lib32",
    "lib64",
    "nvvm/libdevice",
    "share",
];
const ROCM_VERSION_FILES: [&str; 2] = ["bin/.hipVersion", "share/hip/version"];

/// These hold a folder for each triple, and that holds one for each release.
const GCC_FOLDERS: [&str; 4] = ["lib/gcc", "lib/gcc-cross", "lib32/gcc", "lib64/gcc"];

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

#[derive(Default)]
struct Places {
    /// Only whether they exist matters.
    tested: BTreeSet<PathBuf>,
    /// Any change to them matters.
    stamped: BTreeSet<PathBuf>,
    roots: BTreeSet<PathBuf>,
}

pub(crate) fn observe(job: &Job<'_>, answer: &[u8], watch: &mut Watch) -> Result<(), Unsure> {
    let Job { session, call, .. } = job;
    let mut places = Places::default();
    places.add_defaults(&call.words[0]);
    places.add_options(&call.words);
    let output = call.words.iter().skip_while(|word| *word != "-o").nth(1);
    places.add_answer(answer, output.map(Path::new));
    for root in std::mem::take(&mut places.roots) {
        places.add_root(&root);
    }

    for path in places.tested.iter().filter(|path| !path.starts_with(&session.scratch)) {
        watch.was_tested(path);
    }
    // What is in the scratch folder is a view of an installed toolkit.
    let lasting = |path: PathBuf| match path.starts_with(&session.scratch) {
        true => path.canonicalize().ok().filter(|real| !real.starts_with(&session.scratch)),
        false => Some(path),
    };
    // Users keep their own things in these two.
    let is_busy = |path: &PathBuf| path == "/" || *path == session.folder;
    let mut stamped = places.stamped.into_iter().filter(|it| !is_busy(it)).filter_map(lasting);
    stamped.try_for_each(|path| watch.must_stay(&path))
}

impl Places {
    fn add_defaults(&mut self, clang: &OsStr) {
        self.add_system("/".as_ref());
        self.roots.extend(USUAL_ROOTS.map(PathBuf::from));
        self.roots.extend(ROOT_VARIABLES.into_iter().filter_map(env::var_os).map(PathBuf::from));
        for list in SEARCH_PATHS.into_iter().filter_map(env::var_os) {
            self.stamped.extend(env::split_paths(&list).filter(|it| it != ""));
        }

        let program = which::which(clang).ok().and_then(|path| path.canonicalize().ok());
        let Some(prefix) = program.as_deref().and_then(|path| path.ancestors().nth(2)) else {
            return;
        };
        self.roots.insert(prefix.into());
        // A ROCm may be around clang, or among its resources.
        for folder in prefix.ancestors().skip(1).take(2) {
            self.stamped.extend(ROCM_VERSION_FILES.map(|name| folder.join(name)));
        }
        let resources = prefix.join("lib/clang");
        self.roots.extend(entries(&resources));
        self.stamped.insert(resources);
    }

    fn add_system(&mut self, system: &Path) {
        self.stamped.extend(SYSTEM_LANDMARKS.map(|mark| system.join(mark)));
        self.roots.extend([system.into(), system.join("usr"), system.join("usr/local")]);
    }

    fn add_options(&mut self, words: &[OsString]) {
        for (before, word) in words.iter().zip(&words[1..]) {
            if before == "--sysroot" || matches(word, &["--sysroot=*"]) {
                possible_paths(word).for_each(|system| self.add_system(system));
            } else if matches(word, &ROOT_OPTIONS) {
                self.roots.extend(possible_paths(word).map(PathBuf::from));
            } else if before == "-include" {
                self.tested
                    .extend(["gch", "pch"].map(|it| Path::new(word).with_added_extension(it)));
            } else if let Some(folder) = value_of("-I", before, word) {
                // Clang can warn that it is missing.
                self.tested.insert(folder.into());
            } else if let Some(folder) = value_of("-B", before, word) {
                self.stamped.insert(folder.into());
            } else if !matches(before, &["-o", "-MF", "-MT", "-MQ"]) {
                self.tested
                    .extend(possible_paths(word).filter(|it| it.exists()).map(PathBuf::from));
            }
        }
    }

    /// The answer's words are in quotes. One with a quote in it is merely not found.
    fn add_answer(&mut self, answer: &[u8], output: Option<&Path>) {
        for word in answer.split(|&byte| byte == b'"') {
            if matches(OsStr::from_bytes(word), &CHECKED_LISTS) {
                let lists = possible_paths(OsStr::from_bytes(word)).filter(|it| it.is_file());
                self.stamped.extend(lists.map(PathBuf::from));
            }
            let path = path_of(word.strip_prefix(b"-L").unwrap_or(word));
            if !path.is_absolute() || Some(path) == output || !path.exists() {
                continue;
            }
            self.tested.insert(path.into());
            let gcc = path.ancestors().find(|it| GCC_FOLDERS.iter().any(|end| it.ends_with(end)));
            self.roots.extend(gcc.and_then(|it| it.ancestors().nth(2)).map(PathBuf::from));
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
        self.stamped.extend(LANDMARKS.iter().chain(&ROCM_VERSION_FILES).map(|it| root.join(it)));
        // Debian and LLVM keep libraries and headers in a folder for each triple.
        for triple in ["lib", "include"].into_iter().flat_map(|it| entries(&root.join(it))) {
            let name = triple.file_name().unwrap_or_default().to_string_lossy();
            if ["-linux-", "-amdhsa", "-cuda"].iter().any(|system| name.contains(system)) {
                self.stamped.extend([triple.join("c++"), triple]);
            }
        }
        for gcc in GCC_FOLDERS.map(|it| root.join(it)).into_iter().filter(|it| it.exists()) {
            for triple in entries(&gcc) {
                self.stamped.extend(entries(&triple).flat_map(|it| [it.join("include"), it]));
                self.stamped.insert(triple);
            }
            self.stamped.insert(gcc);
        }
    }
}

fn entries(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    folder.read_dir().into_iter().flatten().flatten().map(|entry| entry.path())
}

/// The value of `option`, if `word` is that or ends with it.
fn value_of<'a>(option: &str, before: &OsStr, word: &'a OsStr) -> Option<&'a Path> {
    let joined = word.as_bytes().strip_prefix(option.as_bytes()).filter(|it| !it.is_empty());
    if before == option { Some(word.as_ref()) } else { joined.map(path_of) }
}
