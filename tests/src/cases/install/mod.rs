//! Each way to install, tried where there is no SDK and no checkout.

mod debian;
mod shells;

use std::fs;
use std::process::Command;

use xtask::process::read;
use xtask::sdk::{HIP, LLVM_19, joined};
use xtask::workspace::{cargo, root, target_dir};

use super::OMP_CPU;
use super::cache::compare::Build;
use crate::harness::{Case, Scratch, assert_has, assert_lacks, cases, images};
use debian::Debian;

pub(super) const TOPICS: [&[Case]; 2] = [CASES, shells::CASES];

cases! {
    cargo_installs_from_git: [LLVM_19, HIP];
    one_command_installs_everything: [LLVM_19, HIP];
    the_archive_does_the_main_job: [LLVM_19, HIP];
}

const TOOLS: [&str; 5] =
    ["offload-dump", "offload-edit", "offload-cache", "offload-bundler", "offload-packager"];

/// Where `unpack_archive` puts the programs.
const ARCHIVE_BIN: &str = "prefix/bin";

fn cargo_installs_from_git(t: &Scratch) {
    let debian = bare_debian(t, "../home/.cargo/bin");
    let target = target_dir().unwrap();
    // Under the same URL each time, cargo's new files replace those of the last run.
    let repository = target.join("install.git");
    let _ = fs::remove_dir_all(&repository);
    t.run("git init --quiet --bare").arg(&repository).ok();
    for step in ["add --all", "-c user.name=e2e -c user.email=e2e commit --quiet --message=Test"] {
        let places = [joined("--git-dir=", &repository), joined("--work-tree=", &root())];
        t.run("git").extend(places).args(step).ok();
    }
    // Cargo takes crates that it has built from git as fresh, whatever the commit. A wrapper's name
    // is part of the identity of the workspace's own crates, and so sets them apart.
    let crates = t.run("git").arg(joined("--git-dir=", &repository)).args("rev-parse HEAD:crates");
    let wrapper = repository.join(crates.ok().stdout.trim()).join("rustc");
    // A profile without debug information would have the other crates built again too.
    t.write_script(wrapper.to_str().unwrap(), "exec \"$@\" -Cdebuginfo=0 -Cstrip=debuginfo");

    let mut install =
        cargo(&readmes_line("cargo install")["cargo ".len()..].replace(" --git URL", ""));
    install.arg(joined("--git=file://", &repository)).arg("--debug");
    install.env("RUSTC_WORKSPACE_WRAPPER", wrapper).env("CARGO_INCREMENTAL", "0");
    install.arg(joined("--root=", &t.path("../home/.cargo")));
    succeed(install.arg(joined("--target-dir=", &target)));

    let advice = debian.run("offload-cc --offload-doctor").ok().stdout;
    assert_has(&advice, &["ln -s offload-cc '", "/.cargo/bin/offload-c++'"]);
    debian.run("sh -c").arg(readmes_line("ln -s")).ok();
    do_the_main_job(t, &debian);
}

fn one_command_installs_everything(t: &Scratch) {
    let debian = bare_debian(t, ARCHIVE_BIN);
    succeed(cargo(&readmes_line("cargo xtask install")["cargo ".len()..]).arg(t.path("prefix")));
    do_the_main_job(t, &debian);
}

fn readmes_line(start: &str) -> String {
    let readme = fs::read_to_string(root().join("README.md")).unwrap();
    readme.lines().map(str::trim).find(|line| line.starts_with(start)).unwrap().into()
}

fn the_archive_does_the_main_job(t: &Scratch) {
    let debian = bare_debian(t, ARCHIVE_BIN);
    unpack_archive(t);
    for document in ["LICENSE", "README.md", "docs/architecture.md"] {
        let packed = t.read(&format!("prefix/share/doc/offload-cc/{document}"));
        assert!(packed == fs::read(root().join(document)).unwrap(), "{document} differs");
    }
    do_the_main_job(t, &debian);
}

fn bare_debian<'a>(t: &'a Scratch, bin: &str) -> Debian<'a> {
    let debian = Debian::with(t, &[&LLVM_19, &HIP], bin);
    // The target directory may be inside the checkout.
    for directory in [t.sdk_dir.root(), &target_dir().unwrap(), &root()] {
        debian.hide(directory);
    }
    debian
}

fn do_the_main_job(t: &Scratch, debian: &Debian) {
    let report = debian.run("offload-cc --offload-doctor").ok().stdout;
    assert_has(&report, &[" /usr/lib/llvm-19/lib/libomptarget.so", " /usr/lib/x86_64-linux-gnu/"]);
    assert_lacks(&report, &["offload-c++ is missing"]);
    // CMake looks for these beside the compiler.
    for tool in ["offload-llvm-ar", "offload-llvm-ranlib", "offload-clang-scan-deps"] {
        assert_has(&debian.run(tool).arg("--version").ok().stdout, &["version 19."]);
    }

    let compile = "offload-c++ -O2 --offload-arch=gfx906,gfx90a,gfx1030 -c saxpy.hip -o out/hip.o";
    let [first, second] = [(); 2].map(|()| Build::explained(t, 0, debian.run(compile)));
    second.assert_all_hit();
    second.assert_same(&first);
    debian.run("offload-c++ --hip-link out/hip.o -o saxpy").ok();
    assert_eq!(images::names(&images::hip(&t.read("saxpy"))), ["gfx1030", "gfx906", "gfx90a"]);
    assert!(debian.run("./saxpy").ok().stdout.starts_with("hip"));

    debian.run("offload-cc -O2 dot.c -o dot").args(OMP_CPU).ok();
    assert_has(&debian.run("./dot").ok().stdout, &["on the device: PASS"]);
    debian.run("offload-cc -O2 -fopenmp --offload-arch=gfx90a dot.c -o dot-amd").ok();
    let kernels = debian.run("offload-dump --kernels saxpy dot-amd").ok().stdout;
    assert_has(&kernels, &["saxpy(int, float", "_main_l", "gfx90a"]);

    let statistics = debian.run("offload-cache --json").ok().stdout;
    let statistics: serde_json::Value = serde_json::from_str(&statistics).unwrap();
    assert!(statistics["hits"].as_u64().unwrap() > 0);
    for tool in TOOLS {
        let version = debian.run(tool).arg("--version").ok().stdout;
        assert_eq!(version, format!("{tool} {}\n", env!("CARGO_PKG_VERSION")));
    }
}

/// Makes the archive, and unpacks its one directory as `prefix`.
fn unpack_archive(t: &Scratch) {
    let archive = succeed(cargo("xtask dist").arg(t.path("dist")));
    let made = t.files_made_by(|| t.run("tar --extract --file").arg(archive.trim_end()).ok());
    let [directory] = &made[..] else { panic!("the archive holds {made:?}") };
    fs::rename(t.path(directory), t.path("prefix")).unwrap();
}

/// Runs cargo, which needs the user's variables.
pub(super) fn succeed(cargo: &mut Command) -> String {
    read(cargo).unwrap_or_else(|error| panic!("{error:#}"))
}
