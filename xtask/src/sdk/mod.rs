//! The SDK: real compilers and runtimes in a private folder, set up without root.

mod apt;
mod conda;
mod corpus;
mod crates;
mod deb;
mod history;
mod install;
mod kits;
mod kokkos;
pub mod libraries;
mod pip;
mod relocate;
mod sid;

use std::ffi::OsString;
use std::fs::{self, File};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use install::Apts;
pub use kits::{
    AARCH64, CACHES, CMAKE, CUDA, CUDA_13, DPCPP, FIRST_RELEASE, FLANG, GGML, HIP, KOKKOS, Kit,
    LLVM_19, LLVM_21, LLVM_22, LLVM_23, OCLOC, ROCM_DEVICE_LIBS, SERVERS, SHELLS, SID, TOOLS,
};
use kits::{KITS, Source};

/// The folder that holds the kits. The driver searches the same layout.
#[derive(Clone, Debug)]
pub struct Sdk {
    root: PathBuf,
}

impl Sdk {
    /// The SDK at `$OFFLOAD_SDK_DIR`, or else in the user's data folder.
    pub fn locate() -> Result<Self> {
        let root = std::env::var_os("OFFLOAD_SDK_DIR")
            .map(PathBuf::from)
            .or_else(|| Some(dirs::data_dir()?.join("offload-cc/sdk")))
            .context("there is no home folder; set OFFLOAD_SDK_DIR")?;
        Ok(Self { root: std::path::absolute(root)? })
    }

    /// The folder itself.
    pub fn root(&self) -> &Path {
        &self.root
    }

    /// The prefix of a kit.
    pub fn prefix(&self, kit: &Kit) -> PathBuf {
        match kit.source {
            Source::PartOfSid { .. } => self.prefix(&SID),
            _ => self.root.join(kit.name),
        }
    }

    /// The folder of a kit's programs. For a kit in sid, this is its name inside the tree.
    pub fn bin_dir(&self, kit: &Kit) -> PathBuf {
        if let Some(folder) = folder_in_sid(kit) {
            return folder.join("bin");
        }
        self.prefix(kit).join(match *kit {
            LLVM_19 => "usr/lib/llvm-19/bin",
            LLVM_22 => "usr/lib/llvm-22/bin",
            HIP | OCLOC | TOOLS | SHELLS | SERVERS | AARCH64 => "usr/bin",
            DPCPP => "bin/compiler",
            _ => "bin",
        })
    }

    /// The folder of a kit's offload runtime. For a kit in sid, this is its name inside the tree.
    pub fn lib_dir(&self, kit: &Kit) -> PathBuf {
        if let Some(folder) = folder_in_sid(kit) {
            return folder.join("lib");
        }
        self.prefix(kit).join(match *kit {
            LLVM_19 => "usr/lib/llvm-19/lib",
            LLVM_22 => "usr/lib/llvm-22/lib",
            HIP | TOOLS => "usr/lib/x86_64-linux-gnu",
            _ => "lib",
        })
    }

    /// The flags with which clang itself finds a kit. The driver needs those of AArch64 and Kokkos.
    pub fn clang_flags(&self, kit: &Kit) -> Vec<OsString> {
        match *kit {
            HIP => vec![
                joined("--rocm-path=", &self.prefix(kit).join("usr")),
                joined("--rocm-device-lib-path=", &self.lib_dir(kit).join("amdgcn/bitcode")),
            ],
            ROCM_DEVICE_LIBS => {
                vec![joined("--rocm-device-lib-path=", &self.lib_dir(kit).join("amdgcn/bitcode"))]
            }
            AARCH64 => {
                vec!["--target=aarch64-linux-gnu".into(), joined("--sysroot=", &self.prefix(kit))]
            }
            CUDA => vec![joined("--cuda-path=", &self.cuda_toolkit())],
            KOKKOS => vec![joined("-I", &self.prefix(kit).join(kokkos::HEADERS))],
            _ => Vec::new(),
        }
    }

    /// Whether a kit was set up to the end, here, and as it is defined now.
    pub fn has(&self, kit: &Kit) -> bool {
        let is_stamped = matches!(kit.source, Source::PartOfSid { .. })
            || fs::read_to_string(self.stamp(kit)).is_ok_and(|stamp| stamp == self.definition(kit));
        is_stamped && kit.foundations().iter().all(|foundation| self.has(foundation))
    }

    /// Sets up the kits that are missing. Without a conda client, says so and does the rest.
    pub fn set_up(&self) -> Result<()> {
        self.set_up_only(&KITS)
    }

    /// The same for these kits alone.
    pub fn set_up_only(&self, kits: &[&Kit]) -> Result<()> {
        which::which("g++").context(
            "clang needs g++ and its headers; install them with `sudo apt-get install g++`",
        )?;
        let _lock = self.lock()?;
        let mut apts = Apts::new(&self.root);
        kits.iter().try_for_each(|kit| self.install(kit, &mut apts))
    }

    /// Makes the folder, and keeps other set-ups out of it until the file is dropped.
    fn lock(&self) -> Result<File> {
        fs::create_dir_all(&self.root)
            .with_context(|| format!("cannot create {}", self.root.display()))?;
        let lock = File::create(self.root.join(".lock"))?;
        lock.lock()?;
        Ok(lock)
    }

    /// The CUDA kit, laid out as a toolkit.
    pub fn cuda_toolkit(&self) -> PathBuf {
        self.root.join("cuda-toolkit")
    }

    fn stamp(&self, kit: &Kit) -> PathBuf {
        self.prefix(kit).join(".stamp")
    }

    /// Holds the prefix too: a kit's files name it, so one that was moved must be set up again.
    fn definition(&self, kit: &Kit) -> String {
        format!("{}\n{kit:#?}\n", self.prefix(kit).display())
    }
}

fn folder_in_sid(kit: &Kit) -> Option<&'static Path> {
    match kit.source {
        Source::PartOfSid { folder } => Some(Path::new(folder)),
        Source::SidTree { .. } => Some(Path::new("/usr")),
        Source::SidTreeWithMore { .. } => folder_in_sid(&LLVM_21),
        _ => None,
    }
}

/// A flag with a path joined to it, such as `--cuda-path=DIR`.
pub fn joined(flag: &str, path: &Path) -> OsString {
    let mut word = OsString::from(flag);
    word.push(path);
    word
}

pub(crate) fn remove_tree(path: &Path) -> Result<()> {
    if path.exists() {
        fs::remove_dir_all(path).with_context(|| format!("cannot remove {}", path.display()))?;
    }
    Ok(())
}
