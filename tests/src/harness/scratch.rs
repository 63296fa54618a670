//! A case's own directory and environment, and the programs that it can run there.

use std::ffi::OsString;
use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;
use walkdir::WalkDir;
use xtask::sdk::libraries::Library;
use xtask::sdk::{
    CACHES, CMAKE, CUDA, DPCPP, FIRST_RELEASE, FLANG, HIP, SID, Sdk, SdkDir, TOOLS, joined,
};
use xtask::workspace::{copy_sources, release_dir};

use super::Cmd;
use super::supervisor::Assignment;

/// The SDKs for which the sid tree has packages of its own.
const REPLACED_IN_SID: [&Sdk; 4] = [&CACHES, &CMAKE, &HIP, &TOOLS];

/// Starts out with a copy of `tests/samples` and `tests/sources`, and links to its libraries.
pub(crate) struct Scratch {
    pub(crate) sdk_dir: SdkDir,
    sdks: &'static [&'static Sdk],
    libraries: &'static [&'static Library],
    root: PathBuf,
    /// A directory that all cases of the run have.
    pub(super) shared: PathBuf,
}

impl Scratch {
    pub(super) fn new(
        sdk_dir: SdkDir,
        sdks: &'static [&'static Sdk],
        libraries: &'static [&'static Library],
        Assignment { directory: root, shared, .. }: Assignment,
    ) -> Result<Self> {
        for directory in ["work", "tmp", "home"] {
            fs::create_dir(root.join(directory))?;
        }
        for directory in ["samples", "sources"] {
            copy_sources(directory, &root.join("work"))?;
        }
        for library in libraries {
            symlink(sdk_dir.library(library), root.join("work").join(library.name))?;
        }
        Ok(Self { sdk_dir, sdks, libraries, root, shared })
    }

    /// `offload-cc`, driving the case's compiler. It finds the other SDKs by itself.
    pub(crate) fn cc(&self, args: impl AsRef<str>) -> Cmd<'_> {
        self.driver("offload-cc", "clang").args(args)
    }

    /// The same for `offload-c++`.
    pub(crate) fn cxx(&self, args: impl AsRef<str>) -> Cmd<'_> {
        self.driver("offload-c++", "clang++").args(args)
    }

    /// The first release's `offload-cc`, driving the case's compiler.
    pub(crate) fn released_cc(&self, args: impl AsRef<str>) -> Cmd<'_> {
        self.tool(&FIRST_RELEASE, "offload-cc").arg(self.compiler_flag("clang")).args(args)
    }

    /// The oracle: the case's own `clang`, told where the case's SDKs are.
    pub(crate) fn clang(&self, args: impl AsRef<str>) -> Cmd<'_> {
        self.oracle("clang").args(args)
    }

    /// The same for `clang++`.
    pub(crate) fn clangxx(&self, args: impl AsRef<str>) -> Cmd<'_> {
        self.oracle("clang++").args(args)
    }

    /// One of our binaries, told nothing.
    pub(crate) fn ours(&self, line: impl AsRef<str>) -> Cmd<'_> {
        self.command_in(&binaries_dir(), line.as_ref())
    }

    /// A tool that comes with the case's compiler.
    pub(crate) fn llvm(&self, line: impl AsRef<str>) -> Cmd<'_> {
        // Huge pages save it CPU time, as they do when the driver starts it.
        let tool = self.command_in(&self.compiler_dir(), line.as_ref());
        tool.env("GLIBC_TUNABLES", "glibc.malloc.hugetlb=1")
    }

    /// A program of one of the case's other SDKs.
    pub(crate) fn tool(&self, sdk: &Sdk, line: impl AsRef<str>) -> Cmd<'_> {
        assert!(self.lists(sdk), "the case does not list the {} SDK", sdk.name);
        let sdk = if self.is_replaced(sdk) { &SID } else { sdk };
        self.command_in(&self.sdk_dir.bin_dir(sdk), line.as_ref())
    }

    /// A program of the system or of the tools SDK, or `./PROGRAM`.
    pub(crate) fn run(&self, line: impl AsRef<str>) -> Cmd<'_> {
        let line = line.as_ref();
        let directory = if line.starts_with("./") { self.path("") } else { PathBuf::new() };
        self.command_in(&directory, line)
    }

    /// What clang needs, to find the case's SDKs.
    pub(crate) fn sdk_flags(&self) -> Vec<OsString> {
        let sdks = self.sdks.iter().filter(|sdk| !self.is_replaced(sdk));
        sdks.flat_map(|sdk| self.sdk_dir.clang_flags(sdk)).collect()
    }

    /// What a link that is not ours needs, to find the SDKs' runtimes then and at run time.
    pub(crate) fn runtime_flags(&self) -> Vec<OsString> {
        let runtime = if self.sdks.contains(&&HIP) { &HIP } else { self.sdks[0] };
        if self.is_replaced(runtime) {
            return Vec::new();
        }
        ["-L", "-Wl,-rpath,"].map(|flag| joined(flag, &self.sdk_dir.lib_dir(runtime))).into()
    }

    /// The first of the case's files of the corpus.
    pub(crate) fn library(&self) -> &'static Library {
        self.libraries[0]
    }

    /// Whether the case's commands run inside the sid tree.
    pub(crate) fn is_in_sid(&self) -> bool {
        self.sdks.first().is_some_and(|compiler| compiler.is_in_sid())
    }

    /// The major version of the case's compiler, which must be one of the LLVM SDKs.
    pub(crate) fn llvm_major(&self) -> u32 {
        let major = self.sdks[0].name.strip_prefix("llvm-").expect("the compiler is no LLVM SDK");
        major.parse().unwrap()
    }

    pub(crate) fn compiler_dir(&self) -> PathBuf {
        self.sdk_dir.bin_dir(self.sdks[0])
    }

    pub(crate) fn lists(&self, sdk: &Sdk) -> bool {
        self.sdks.contains(&sdk)
    }

    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.root.join("work").join(name)
    }

    /// Writes a file, and makes its directory.
    pub(crate) fn write(&self, name: &str, contents: &(impl AsRef<[u8]> + ?Sized)) {
        let path = self.path(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, contents).unwrap();
    }

    /// Writes a shell script that can be run.
    pub(crate) fn write_script(&self, name: &str, lines: &str) {
        // A file that this process had open for writing could still be so in another case's child.
        self.write(&format!("{name}.text"), &format!("#!/bin/sh\n{lines}\n"));
        self.run("install").arg(format!("{name}.text")).arg(name).ok();
        self.remove(&format!("{name}.text"));
    }

    pub(crate) fn remove(&self, name: &str) {
        fs::remove_file(self.path(name)).unwrap();
    }

    pub(crate) fn read(&self, name: &str) -> Vec<u8> {
        fs::read(self.path(name)).unwrap_or_else(|error| panic!("cannot read {name}: {error}"))
    }

    pub(crate) fn text(&self, name: &str) -> String {
        String::from_utf8_lossy(&self.read(name)).into_owned()
    }

    /// The paths of the files at any depth below a directory, sorted.
    pub(crate) fn files_below(&self, directory: &str) -> Vec<String> {
        let entries =
            WalkDir::new(self.path(directory)).sort_by_file_name().into_iter().map(Result::unwrap);
        let files = entries.filter(|entry| !entry.file_type().is_dir());
        files
            .map(|file| file.path().strip_prefix(self.path("")).unwrap().display().to_string())
            .collect()
    }

    /// The names of the files that `action` adds to the directory, sorted.
    pub(crate) fn files_made_by<T>(&self, action: impl FnOnce() -> T) -> Vec<String> {
        let before = names_in(&self.path(""));
        action();
        names_in(&self.path("")).into_iter().filter(|name| !before.contains(name)).collect()
    }

    #[track_caller]
    pub(crate) fn assert_no_temporaries(&self) {
        let mut left = names_in(&self.root.join("tmp"));
        // A program that runs on the CPU device leaves these, with the runtime of LLVM 23.
        left.retain(|name| !name.starts_with("tmpfile-"));
        assert!(left.is_empty(), "temporaries were left behind: {left:?}");
    }

    pub(super) fn compiler(&self) -> Option<&Sdk> {
        self.sdks.first().copied()
    }

    pub(super) fn home(&self) -> PathBuf {
        self.root.join("home")
    }

    /// The command that runs its arguments in the case's tree, if it has one.
    pub(super) fn sid_entry(&self) -> Option<Command> {
        let tree = if self.sdks.contains(&&FLANG) { &FLANG } else { &SID };
        self.is_in_sid().then(|| self.sdk_dir.enter(tree))
    }

    fn is_replaced(&self, sdk: &Sdk) -> bool {
        self.is_in_sid() && REPLACED_IN_SID.contains(&sdk)
    }

    fn driver(&self, name: &str, clang: &str) -> Cmd<'_> {
        self.ours(name).arg(self.compiler_flag(clang))
    }

    fn compiler_flag(&self, clang: &str) -> OsString {
        joined("--offload-clang=", &self.compiler_dir().join(clang))
    }

    fn oracle(&self, name: &str) -> Cmd<'_> {
        // Clang leaves temporaries of its own behind, which are not ours to answer for.
        let mut clang = self.llvm(name).env("TMPDIR", self.home());
        if *self.sdks[0] != DPCPP {
            // Debian's clang finds its OpenMP device runtimes in no other way.
            clang = clang.env("LIBRARY_PATH", self.sdk_dir.lib_dir(self.sdks[0]));
        }
        if self.is_in_sid() {
            // Its clang 21 silently builds only the first processor of a list.
            clang = clang.splitting_processor_lists();
        }
        clang.extend(self.sdk_flags())
    }

    fn command_in(&self, directory: &Path, line: &str) -> Cmd<'_> {
        let (program, args) = line.split_once(' ').unwrap_or((line, ""));
        let mut command = Command::new(directory.join(program));
        command
            .current_dir(self.path(""))
            .env_clear()
            .env("HOME", self.home())
            .env("TMPDIR", self.root.join("tmp"))
            .env("OFFLOAD_STRICT", "1");
        if self.is_in_sid() {
            // The driver must do without the SDKs for Debian 12, as it does on a user's machine.
            command.env("PATH", "/usr/bin").env("OFFLOAD_SDK_DIR", self.root.join("no-sdk"));
            if self.sdks.contains(&&CUDA) {
                command.env("CUDA_PATH", self.sdk_dir.cuda_toolkit());
            }
        } else {
            let path = [self.sdk_dir.bin_dir(&TOOLS), "/usr/bin".into(), "/bin".into()];
            command.env("PATH", std::env::join_paths(path).unwrap());
            command.env("OFFLOAD_SDK_DIR", self.sdk_dir.root());
        }
        Cmd::new(self, command).args(args)
    }
}

/// The directory of the binaries under test.
pub(crate) fn binaries_dir() -> PathBuf {
    std::env::var_os(xtask::BINARIES).map_or_else(|| release_dir().unwrap(), PathBuf::from)
}

fn names_in(directory: &Path) -> Vec<String> {
    let entries = fs::read_dir(directory).unwrap();
    let mut names: Vec<_> =
        entries.map(|entry| entry.unwrap().file_name().to_string_lossy().into_owned()).collect();
    names.sort();
    names
}
