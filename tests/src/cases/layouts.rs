//! ROCm as its several distributors lay it out, made from the SDKs' files. No SDK is in sight.

use std::ffi::OsString;
use std::fs;
use std::os::unix::fs::symlink;
use std::path::Path;

use xtask::sdk::HIP;

use super::assert_saxpy_starts;
use crate::harness::{Cmd, Scratch, assert_has, assert_lacks, cases, images};

cases! {
    amds_installer: [LLVM_19, HIP];
    a_python_wheel: [LLVM_19, HIP];
    a_conda_environment: [LLVM_19, HIP];
    spack: [LLVM_19, HIP];
    debian_sid: [LLVM_21, HIP];
    a_later_clang_takes_debians_device_libraries: [LLVM_23];
}

/// Where the parts are, below the case's directory.
struct Layout {
    /// The prefix of clang.
    llvm: &'static str,
    /// The prefix of HIP's headers and runtime.
    hip: &'static str,
    runtime: &'static str,
    device_libraries: &'static str,
    /// The directories that a user of it has on PATH.
    path: &'static [&'static str],
}

fn link(t: &Scratch, original: impl AsRef<Path>, name: &str) {
    fs::create_dir_all(t.path(name).parent().unwrap()).unwrap();
    symlink(original, t.path(name)).unwrap();
}

impl Layout {
    fn make(&self, t: &Scratch) {
        let Self { llvm, hip, runtime, device_libraries, .. } = self;
        // Clang goes by where its file really is.
        link(t, "clang", &format!("{llvm}/bin/clang++"));
        fs::copy(t.compiler_dir().join("clang"), t.path(&format!("{llvm}/bin/clang"))).unwrap();
        for tool in ["lld", "ld.lld", "clang-offload-bundler"] {
            link(t, t.compiler_dir().join(tool), &format!("{llvm}/bin/{tool}"));
        }
        let headers = "lib/clang/19/include";
        link(t, t.compiler_dir().join("..").join(headers), &format!("{llvm}/{headers}"));

        link(t, t.sdk_dir.prefix(&HIP).join("usr/include/hip"), &format!("{hip}/include/hip"));
        let version = "HIP_VERSION_MAJOR=5\nHIP_VERSION_MINOR=2\nHIP_VERSION_PATCH=0\n";
        t.write(&format!("{hip}/share/hip/version"), version);
        t.write_script(&format!("{hip}/bin/hipcc"), "exit 1");
        let libraries = t.sdk_dir.lib_dir(&HIP);
        for name in
            [runtime, "libamdhip64.so.5"].into_iter().collect::<std::collections::BTreeSet<_>>()
        {
            link(t, libraries.join(name), &format!("{hip}/lib/{name}"));
        }
        link(t, libraries.join("amdgcn/bitcode"), device_libraries);
    }

    fn driver<'a>(&self, t: &'a Scratch, args: &str) -> Cmd<'a> {
        let path = self.path.iter().map(|directory| t.path(directory)).chain(["/usr/bin".into()]);
        let path: OsString = std::env::join_paths(path).unwrap();
        let driver = t.ours("offload-c++").args(args).env("PATH", path);
        driver.env("OFFLOAD_SDK_DIR", t.path("no-sdk"))
    }

    /// Builds and starts a program with no setting. Returns the questions that clang was asked.
    fn assert_builds(&self, t: &Scratch) -> String {
        let build = self.driver(t, "-O1 -MD --offload-arch=gfx90a saxpy.hip -o a.out");
        let log = build.env("OFFLOAD_LOG", "debug").ok().stderr;
        assert_eq!(images::names(&images::hip(&t.read("a.out"))), ["gfx90a"]);
        assert_has(&t.text("a.d"), &[&format!("{}/include/hip/hip_runtime.h", self.hip)]);
        let libraries = t.run("ldd a.out").ok().stdout;
        assert_has(&libraries, &[&format!("{}/lib/libamdhip64.so.5", self.hip)]);
        assert_saxpy_starts(t);

        let plan = self.driver(t, "-### -c saxpy.hip").ok().stderr;
        assert_has(&plan, &[&format!("{}/ocml.bc", self.device_libraries)]);
        assert_has(&log, &["asking"]);
        log
    }
}

const PATH_FLAGS: [&str; 3] = ["--hip-path=", "--rocm-path=", "--rocm-device-lib-path="];

fn amds_installer(t: &Scratch) {
    let layout = Layout {
        llvm: "rocm-6.4.3/lib/llvm",
        hip: "rocm-6.4.3",
        runtime: "libamdhip64.so",
        device_libraries: "rocm-6.4.3/amdgcn/bitcode",
        path: &["rocm-6.4.3/bin"],
    };
    layout.make(t);
    link(t, "lib/llvm", "rocm-6.4.3/llvm");
    link(t, "../lib/llvm/bin/clang", "rocm-6.4.3/bin/amdclang");
    layout.assert_builds(t);
}

/// A wheel has no links, and its environment has scripts that start its programs.
fn a_python_wheel(t: &Scratch) {
    let layout = Layout {
        llvm: "venv/lib/site-packages/_rocm_sdk_core/lib/llvm",
        hip: "venv/lib/site-packages/_rocm_sdk_core",
        runtime: "libamdhip64.so.5",
        device_libraries: "venv/lib/site-packages/_rocm_sdk_core/lib/llvm/amdgcn/bitcode",
        path: &["venv/bin"],
    };
    layout.make(t);
    let clang = t.path(layout.llvm).join("bin/clang");
    t.write_script("venv/bin/amdclang", &format!("exec '{}' \"$@\"", clang.display()));
    layout.assert_builds(t);
}

fn a_conda_environment(t: &Scratch) {
    let layout = Layout {
        llvm: "env",
        hip: "env",
        runtime: "libamdhip64.so",
        device_libraries: "env/lib/amdgcn/bitcode",
        path: &["env/bin"],
    };
    layout.make(t);
    // Clang finds HIP in its own prefix.
    assert_lacks(&layout.assert_builds(t), &PATH_FLAGS[..2]);
}

fn spack(t: &Scratch) {
    let layout = Layout {
        llvm: "spack/llvm-amdgpu-6.4.3-q7c2",
        hip: "spack/hip-6.4.3-m4xd",
        runtime: "libamdhip64.so",
        device_libraries: "spack/llvm-amdgpu-6.4.3-q7c2/amdgcn/bitcode",
        path: &["spack/hip-6.4.3-m4xd/bin", "spack/llvm-amdgpu-6.4.3-q7c2/bin"],
    };
    layout.make(t);
    layout.assert_builds(t);
}

/// The device libraries are in clang's own directory, where a path of ours could only hide them.
fn debian_sid(t: &Scratch) {
    let build = t.ours("offload-c++ -O2 --offload-arch=gfx90a,gfx1100 saxpy.hip");
    let log = build.env("OFFLOAD_LOG", "debug").ok().stderr;
    assert_has(&log, &["asking \"/usr/bin/clang-21\""]);
    assert_lacks(&log, &PATH_FLAGS);
    assert_eq!(images::names(&images::hip(&t.read("a.out"))), ["gfx1100", "gfx90a"]);
    assert_saxpy_starts(t);
}

fn a_later_clang_takes_debians_device_libraries(t: &Scratch) {
    let args = "-nogpuinc --offload-arch=gfx90a -O2 -cuid=unit -c kernel.hip";
    assert_has(&t.clang(args).fails().stderr, &["device library"]);
    t.cc(args).ok();
    let flag = "--rocm-device-lib-path=/usr/lib/llvm-21/lib/clang/21/amdgcn/bitcode";
    t.clang(args).arg(flag).args("-o clangs.o").ok();
    images::assert_same(&images::hip(&t.read("kernel.o")), &images::hip(&t.read("clangs.o")));
}
