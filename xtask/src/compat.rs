//! `cargo xtask compat`: compares each library's interface with the first release's.
//!
//! Left to itself, cargo-semver-checks builds the dependencies again for each crate, and ignores
//! the lock file. So this documents each workspace once, and gives it rustdoc's JSON.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use xtask::process::{read, run as run_command};
use xtask::sdk::SdkDir;
use xtask::workspace::{RELEASED_COMMIT, cargo, root, target_dir, unpack_commit};

const CHECKER: &str = "cargo-semver-checks";

/// It must read the JSON of the rustdoc that `rust-toolchain.toml` names.
const CHECKER_VERSION: &str = "0.51.0";

/// The flags with which the checker itself would run rustdoc.
const RUSTDOC_FLAGS: &str = "-Zunstable-options --output-format=json --document-private-items \
    --document-hidden-items --cap-lints=allow";

pub(crate) fn run(sdk_dir: &SdkDir) -> Result<()> {
    let checker = install_checker(sdk_dir)?;
    let work = target_dir()?.join("compat");
    let release = work.join(RELEASED_COMMIT);
    unpack_commit(RELEASED_COMMIT, &release)?;
    // Naming the release's packages leaves new crates out, and fails if one was renamed.
    let packages = packages_of(&release)?;
    let old = document(&release, &packages, &work.join("old"))?;
    let new = document(&root(), &packages, &work.join("new"))?;

    let mut files =
        fs::read_dir(&old)?.map(|entry| Ok(entry?.file_name())).collect::<Result<Vec<_>>>()?;
    files.sort();
    ensure!(!files.is_empty(), "rustdoc wrote nothing into {}", old.display());
    let mut broken = Vec::new();
    for file in &files {
        let name = Path::new(file).with_extension("").display().to_string();
        eprintln!("\n{name}:");
        let mut check = Command::new(&checker);
        check.args(["semver-checks", "--release-type=minor"]);
        check.arg("--baseline-rustdoc").arg(old.join(file));
        check.arg("--current-rustdoc").arg(new.join(file));
        if !check.status().with_context(|| format!("cannot start {CHECKER}"))?.success() {
            broken.push(name);
        }
    }
    ensure!(broken.is_empty(), "these crates fail the check: {}", broken.join(", "));
    println!("All {} libraries keep the interface of {RELEASED_COMMIT}.", files.len());
    Ok(())
}

/// It goes beside the SDKs, where every checkout finds it. Nothing is done if it is there.
fn install_checker(sdk_dir: &SdkDir) -> Result<PathBuf> {
    let prefix = sdk_dir.root().join(CHECKER);
    let mut install = cargo(&format!("install {CHECKER} --locked --version {CHECKER_VERSION}"));
    // Optimizing takes far longer than all the checks, and its `dev` profile asks for that too.
    install.args(["--debug", "--config", r#"profile.dev.package."*".opt-level=0"#]);
    run_command(install.env("CARGO_PROFILE_DEV_DEBUG", "false").arg("--root").arg(&prefix))?;
    Ok(prefix.join("bin").join(CHECKER))
}

/// The workspace's default members, which are the packages under `crates`.
fn packages_of(workspace: &Path) -> Result<Vec<String>> {
    let list = read(cargo("tree --locked --depth=0 --edges=normal").current_dir(workspace))?;
    Ok(list.lines().filter_map(|line| Some(line.split_once(' ')?.0.to_owned())).collect())
}

/// Returns a directory with a file for each library. No feature is asked for, so `fuzzing` is off.
fn document(workspace: &Path, packages: &[String], target: &Path) -> Result<PathBuf> {
    let documents = target.join("doc");
    // The file of a library that is gone must not pass for today's.
    if documents.exists() {
        fs::remove_dir_all(&documents)?;
    }
    let mut doc = cargo("doc --locked --lib --no-deps --target-dir");
    doc.arg(target).args(packages.iter().map(|name| format!("--package={name}")));
    // A stable rustdoc writes JSON only with this variable.
    doc.env("RUSTC_BOOTSTRAP", "1").env("RUSTDOCFLAGS", RUSTDOC_FLAGS);
    // Debugging information would only slow the build scripts and their C code.
    doc.env("CARGO_PROFILE_DEV_DEBUG", "false");
    run_command(doc.current_dir(workspace))?;
    Ok(documents)
}
