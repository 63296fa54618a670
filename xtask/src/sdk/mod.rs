//! The SDK: real compilers and runtimes in a private folder, set up without root.

mod apt;
mod conda;
mod corpus;
mod kits;
pub mod libraries;
mod pip;
mod relocate;

use std::ffi::OsString;
use std::fs::{self, File};
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use apt::Apt;
pub use kits::{
    AARCH64, CACHES, CMAKE, CUDA, CUDA_13, DPCPP, HIP, Kit, LLVM_19, LLVM_22, OCLOC,
    ROCM_DEVICE_LIBS, SERVERS, SHELLS, TOOLS,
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
        self.root.join(kit.name)
    }

    /// The folder of a kit's programs.
    pub fn bin_dir(&self, kit: &Kit) -> PathBuf {
        self.prefix(kit).join(match *kit {
            LLVM_19 => "usr/lib/llvm-19/bin",
            LLVM_22 => "usr/lib/llvm-22/bin",
            HIP | OCLOC | TOOLS | SHELLS | SERVERS | AARCH64 => "usr/bin",
            DPCPP => "bin/compiler",
            _ => "bin",
        })
    }

    /// The folder of a kit's offload runtime.
    pub fn lib_dir(&self, kit: &Kit) -> PathBuf {
        self.prefix(kit).join(match *kit {
            LLVM_19 => "usr/lib/llvm-19/lib",
            LLVM_22 => "usr/lib/llvm-22/lib",
            HIP | TOOLS => "usr/lib/x86_64-linux-gnu",
            _ => "lib",
        })
    }

    /// The flags with which clang itself finds a kit. The driver needs only those for AArch64.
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
            _ => Vec::new(),
        }
    }

    /// Whether a kit was set up to the end, here, and as it is defined now.
    pub fn has(&self, kit: &Kit) -> bool {
        fs::read_to_string(self.stamp(kit)).is_ok_and(|stamp| stamp == self.definition(kit))
    }

    /// Sets up the kits that are missing. Without a conda client, says so and does the rest.
    pub fn set_up(&self) -> Result<()> {
        which::which("g++").context(
            "clang needs g++ and its headers; install them with `sudo apt-get install g++`",
        )?;
        let _lock = self.lock()?;
        let mut apt = None;
        for kit in KITS.into_iter().filter(|kit| !self.has(kit)) {
            self.install(kit, &mut apt).with_context(|| format!("cannot set up {}", kit.name))?;
        }
        Ok(())
    }

    /// Makes the folder, and keeps other set-ups out of it until the file is dropped.
    fn lock(&self) -> Result<File> {
        fs::create_dir_all(&self.root)
            .with_context(|| format!("cannot create {}", self.root.display()))?;
        let lock = File::create(self.root.join(".lock"))?;
        lock.lock()?;
        Ok(lock)
    }

    /// Starts apt when it is first needed, since fetching its lists takes a while.
    fn apt<'a>(&self, started: &'a mut Option<Apt>) -> Result<&'a Apt> {
        match started {
            Some(apt) => Ok(apt),
            None => Ok(started.insert(Apt::new(self.root.join(".apt"))?)),
        }
    }

    fn install(&self, kit: &Kit, apt: &mut Option<Apt>) -> Result<()> {
        let prefix = self.prefix(kit);
        match kit.source {
            Source::Debian { library_dirs } => {
                let apt = self.apt(apt)?;
                eprintln!("{}: fetching {} from Debian", kit.name, kit.packages.join(" "));
                remove_tree(&prefix)?;
                apt.unpack(kit.packages, &prefix)?;
                relocate::relocate(&prefix, library_dirs, &apt.patchelf())?;
            }
            Source::Conda { licence, dependencies } => {
                let Some(client) = conda::find_client() else {
                    eprintln!("{}: left out. {}", kit.name, conda::HOW_TO_GET_A_CLIENT);
                    return Ok(());
                };
                eprintln!("{}: this kit is under {licence}", kit.name);
                eprintln!("{}: fetching {} from conda-forge", kit.name, kit.packages.join(" "));
                remove_tree(&prefix)?;
                conda::create(&client, kit.packages, dependencies, &prefix)?;
            }
        }
        if *kit == CUDA {
            self.link_cuda_toolkit()?;
        }
        Ok(fs::write(self.stamp(kit), self.definition(kit))?)
    }

    /// Clang does not take a conda prefix for a CUDA toolkit, so this gives it NVIDIA's layout.
    fn link_cuda_toolkit(&self) -> Result<()> {
        let toolkit = self.cuda_toolkit();
        remove_tree(&toolkit)?;
        fs::create_dir_all(toolkit.join("targets"))?;
        for (name, original) in [
            ("bin", "../cuda/bin"),
            ("nvvm", "../cuda/nvvm"),
            // CMake asks nvcc for the toolkit, and nvcc names this folder.
            ("targets/x86_64-linux", ".."),
            ("include", "../cuda/targets/x86_64-linux/include"),
            ("lib64", "../cuda/targets/x86_64-linux/lib"),
        ] {
            symlink(original, toolkit.join(name))?;
        }
        Ok(())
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

/// A flag with a path joined to it, such as `--cuda-path=DIR`.
pub fn joined(flag: &str, path: &Path) -> OsString {
    let mut word = OsString::from(flag);
    word.push(path);
    word
}

fn remove_tree(path: &Path) -> Result<()> {
    if path.exists() {
        fs::remove_dir_all(path).with_context(|| format!("cannot remove {}", path.display()))?;
    }
    Ok(())
}
