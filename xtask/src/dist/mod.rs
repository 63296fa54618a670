//! `cargo xtask dist`: an archive whose one directory is laid out as `/usr/local` is.

mod driver;
mod help;
pub(crate) mod install;
mod tools;

use std::env::consts::{ARCH, OS};
use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};
use clap_complete::Shell;
use xtask::process::read;
use xtask::workspace::root;

use help::Help;

const VERSION: &str = env!("CARGO_PKG_VERSION");
const DRIVER: &str = "offload-cc";
const CXX_DRIVER: &str = "offload-c++";

/// CMake takes `offload-` for a cross compiler's prefix, and looks for these beside the driver.
const CMAKE_HELPERS: [&str; 3] =
    ["offload-llvm-ar", "offload-llvm-ranlib", "offload-clang-scan-deps"];

const MANUAL: &str = "share/man/man1";
const DOCUMENTS: &str = "share/doc/offload-cc";
const SHELLS: [Shell; 3] = [Shell::Bash, Shell::Zsh, Shell::Fish];

pub(crate) fn run(binaries: &Path, directory: Option<PathBuf>) -> Result<()> {
    let name = format!("{DRIVER}-{VERSION}-{ARCH}-{OS}");
    let stage = tempfile::tempdir()?;
    Prefix(stage.path().join(&name)).fill(binaries)?;

    let directory = directory.unwrap_or_else(|| binaries.with_file_name("dist"));
    fs::create_dir_all(&directory)
        .with_context(|| format!("cannot create {}", directory.display()))?;
    let archive = directory.join(format!("{name}.tar.gz"));
    read(
        Command::new("tar")
            .args(["--create", "--gzip", "--force-local", "--sort=name"])
            // Unpacked by root, the files must not go to whoever has the builder's number.
            .args(["--owner=root:0", "--group=root:0", "--mode=u=rwX,go=rX"])
            .arg("--file")
            .arg(&archive)
            .arg("--directory")
            .arg(stage.path())
            .arg(name),
    )?;
    println!("{}", archive.display());
    Ok(())
}

/// The archive's directory.
struct Prefix(PathBuf);

impl Prefix {
    fn fill(&self, binaries: &Path) -> Result<()> {
        self.add_driver(binaries)?;
        for tool in tools::commands() {
            self.add_tool(binaries, tool)?;
        }
        self.add_documents()
    }

    fn add_driver(&self, binaries: &Path) -> Result<()> {
        let help = Help::of_driver()?;
        self.copy(&binaries.join(DRIVER), &program(DRIVER))?;
        self.write(&page(DRIVER), driver::manual(&help))?;
        self.write(&completion(Shell::Bash, DRIVER), driver::bash(&help))?;
        self.write(&completion(Shell::Zsh, DRIVER), driver::zsh(&help))?;
        for name in [DRIVER, CXX_DRIVER] {
            self.write(&completion(Shell::Fish, name), driver::fish(&help, name))?;
        }
        // Zsh needs no link, since it reads the commands' names from the file.
        for path in [program, page, |name: &str| completion(Shell::Bash, name)] {
            let original = path(DRIVER);
            symlink(original.file_name().unwrap_or_default(), self.0.join(path(CXX_DRIVER)))?;
        }
        for name in CMAKE_HELPERS {
            symlink(DRIVER, self.0.join(program(name)))?;
        }
        Ok(())
    }

    fn add_tool(&self, binaries: &Path, mut tool: clap::Command) -> Result<()> {
        let name = tool.get_name().to_owned();
        self.copy(&binaries.join(&name), &program(&name))?;
        clap_mangen::generate_to(tool.clone(), self.0.join(MANUAL))?;
        for shell in SHELLS {
            self.write(&completion(shell, &name), tools::completion(&mut tool, shell)?)?;
        }
        Ok(())
    }

    /// They keep their places, so that the links between them hold.
    fn add_documents(&self) -> Result<()> {
        let root = root();
        let tops = ["LICENSE", "README.md", "docs"].map(|name| root.join(name));
        for entry in tops.into_iter().flat_map(walkdir::WalkDir::new) {
            let path = entry?.into_path();
            if path.is_file() {
                self.copy(&path, &Path::new(DOCUMENTS).join(path.strip_prefix(&root)?))?;
            }
        }
        Ok(())
    }

    fn copy(&self, original: &Path, path: &Path) -> Result<()> {
        fs::copy(original, self.place(path)?)
            .with_context(|| format!("cannot copy {}", original.display()))?;
        Ok(())
    }

    fn write(&self, path: &Path, contents: impl AsRef<[u8]>) -> Result<()> {
        Ok(fs::write(self.place(path)?, contents)?)
    }

    /// Makes a file's directory, and returns the file's whole path.
    fn place(&self, path: &Path) -> Result<PathBuf> {
        let path = self.0.join(path);
        fs::create_dir_all(path.with_file_name(""))?;
        Ok(path)
    }
}

fn program(name: &str) -> PathBuf {
    Path::new("bin").join(name)
}

fn page(name: &str) -> PathBuf {
    Path::new(MANUAL).join(format!("{name}.1"))
}

/// Where a shell looks for a program's completion.
fn completion(shell: Shell, name: &str) -> PathBuf {
    PathBuf::from(match shell {
        Shell::Zsh => format!("share/zsh/site-functions/_{name}"),
        Shell::Fish => format!("share/fish/vendor_completions.d/{name}.fish"),
        _ => format!("share/bash-completion/completions/{name}"),
    })
}
