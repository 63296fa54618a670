//! Finding things on made-up machines.

use std::ffi::OsString;
use std::path::Path;

use options::{Personality, Request};

use super::machine::Machine;
use crate::install::OpenMp;
use crate::vendor::amdgcn::rocm::{Findings, Rocm};
use crate::vendor::nvptx::cuda::Cuda;
use crate::{Compiler, Error};

impl Machine {
    fn flag(&self, option: &str, path: &str) -> Option<OsString> {
        Some(crate::arguments::joined(option, self.path(path)))
    }

    fn request(&self, line: &str) -> Request {
        let line = format!("--target=x86_64-linux-gnu {line}").replace('@', self.root());
        options::parse(Personality::C, line.split_whitespace().map(Into::into)).unwrap()
    }

    fn compiler(&self, line: &str) -> Result<Compiler, Error> {
        Compiler::find(&self.request(line), &self.environment, line.contains("-fsycl"))
    }

    /// What we find where clang finds nothing.
    fn rocm(&self, line: &str) -> Rocm {
        self.rocm_after(line, Findings::default())
    }

    fn rocm_after(&self, line: &str, clangs: Findings) -> Rocm {
        Rocm::find(&self.request(line), &self.compiler("").unwrap(), &self.environment, clangs)
    }
}

const CLANG_14: [&str; 2] = ["old/bin/clang", "old/lib/clang/14.0.6/include/x.h"];
const CLANG_19: [&str; 2] =
    ["usr/lib/llvm-19/bin/clang", "usr/lib/llvm-19/lib/clang/19/include/x.h"];
const CLANG_22: [&str; 2] = ["new/bin/clang", "new/lib/clang/22/include/x.h"];

#[test]
fn the_clang_on_path_is_driven_if_it_is_new_enough() {
    let mut machine = Machine::with(&[CLANG_14, CLANG_19, CLANG_22].concat());
    for (path, major) in [("new/bin", 22), ("old/bin", 19)] {
        machine.set("PATH", path);
        assert_eq!(machine.compiler("").unwrap().major, major);
    }
    assert!(
        machine.compiler("--offload-clang=clang").unwrap_err().to_string().contains("clang 14")
    );
}

#[test]
fn the_flag_wins_over_the_variable() {
    let mut machine = Machine::with(&[CLANG_19, CLANG_22].concat());
    machine.set("OFFLOAD_CLANG", CLANG_22[0]);
    assert_eq!(machine.compiler("").unwrap().major, 22);
    assert_eq!(machine.compiler(&format!("--offload-clang=@/{}", CLANG_19[0])).unwrap().major, 19);
}

#[test]
fn we_never_find_ourselves() {
    let mut machine = Machine::with(&[CLANG_19, CLANG_22].concat());
    machine.set("PATH", "new/bin");
    machine.environment.ourselves = Some(machine.path(CLANG_22[0]).canonicalize().unwrap());
    assert_eq!(machine.compiler("").unwrap().major, 19);
}

#[test]
fn sycl_needs_dpcpp() {
    let dpcpp = [
        "sdk/dpcpp/bin/compiler/clang++",
        "sdk/dpcpp/bin/compiler/sycl-post-link",
        "sdk/dpcpp/lib/clang/21/x",
    ];
    let machine = Machine::with(&[&dpcpp[..], &CLANG_22].concat());
    assert_eq!(machine.compiler("-fsycl").unwrap().prefix, machine.path("sdk/dpcpp"));
    assert!(matches!(
        machine.compiler("-fsycl --offload-clang=@/new/bin/clang"),
        Err(Error::NoDpcpp(Some(_)))
    ));
    assert!(matches!(Machine::with(&CLANG_19).compiler("-fsycl"), Err(Error::NoDpcpp(None))));
}

#[test]
fn rocm_is_found_in_each_layout() {
    for (root, bitcode, lib) in [
        ("usr", "usr/lib/x86_64-linux-gnu/amdgcn/bitcode", "usr/lib/x86_64-linux-gnu"),
        ("opt/rocm", "opt/rocm/amdgcn/bitcode", "opt/rocm/lib"),
        ("sdk/hip/usr", "sdk/hip/usr/lib/amdgcn/bitcode", "sdk/hip/usr/lib64"),
    ] {
        let runtime = format!("{lib}/libamdhip64.so");
        let files = [
            &format!("{root}/include/hip/hip_runtime.h"),
            &format!("{bitcode}/ocml.bc"),
            &runtime,
            CLANG_19[0],
            CLANG_19[1],
        ];
        let machine = Machine::with(&files);
        let rocm = machine.rocm("");
        assert_eq!(rocm.hip_flag(), machine.flag("--hip-path=", root));
        assert_eq!(rocm.device_library_flag(), machine.flag("--rocm-device-lib-path=", bitcode));
        assert_eq!(rocm.runtime, Some(machine.path(&runtime)));

        let elsewhere = machine.rocm("--rocm-path=@/nowhere");
        assert_eq!(
            (elsewhere.hip_flag(), elsewhere.device_library_flag(), elsewhere.runtime),
            (None, None, None)
        );
        assert_eq!(machine.rocm("--rocm-device-lib-path=x").device_library_flag(), None);
    }
}

#[test]
fn clang_is_told_only_of_what_it_does_not_find() {
    let sdk_path = ["sdk/hip/usr/include/hip/hip_runtime.h", "sdk/hip/usr/amdgcn/bitcode/ocml.bc"];
    let own = ["own/include/hip/hip_runtime.h", "own/lib/libamdhip64.so"];
    let machine = Machine::with(&[CLANG_19, sdk_path, own].concat());
    let after = |libraries: Option<&str>| {
        let device_libraries = libraries.map(|dir| machine.path(dir));
        machine.rocm_after("", Findings { hip: Some(machine.path("own")), device_libraries })
    };
    let all_found = after(Some("own/bitcode"));
    assert_eq!((all_found.hip_flag(), all_found.device_library_flag()), (None, None));
    assert_eq!(all_found.runtime, Some(machine.path(own[1])));
    assert_eq!(
        after(None).device_library_flag(),
        machine.flag("--rocm-device-lib-path=", "sdk/hip/usr/amdgcn/bitcode")
    );
}

#[test]
fn a_conda_prefix_is_shown_to_clang_as_a_toolkit() {
    let machine = Machine::with(&[
        "env/nvvm/libdevice/x",
        "env/bin/ptxas",
        "env/targets/x86_64-linux/include/cuda.h",
    ]);
    let mut cuda = Cuda::find(&machine.request("--cuda-path=@/env"), &machine.environment);
    cuda.place_view(machine.root().as_ref());
    cuda.present_to_clang(cuda.flag().as_slice()).unwrap();
    assert_eq!(cuda.flag(), machine.flag("--cuda-path=", "cuda"));
    for file in ["cuda/include/cuda.h", "cuda/bin/ptxas", "cuda/nvvm/libdevice"] {
        assert!(machine.path(file).exists(), "{file}");
    }
    assert_eq!(cuda.tool("ptxas"), machine.path("env/bin/ptxas"));
    assert_eq!(cuda.tool("nvlink"), Path::new("nvlink"));
}

#[test]
fn debians_cuda_has_its_runtime_among_the_systems_libraries() {
    let runtime = "usr/lib/x86_64-linux-gnu/libcudart.so";
    let machine = Machine::with(&["usr/lib/cuda/nvvm/libdevice", "other/nvvm/libdevice", runtime]);
    let find = |line| Cuda::find(&machine.request(line), &machine.environment).runtime;
    assert_eq!(find(""), Some(machine.path(runtime)));
    assert_eq!(find("--cuda-path=@/other"), None);
}

#[test]
fn another_releases_openmp_runtime_is_passed_over() {
    let machine = Machine::with(&[&CLANG_19[..], &["old/libomptarget.so.18.1"]].concat());
    std::os::unix::fs::symlink("libomptarget.so.18.1", machine.path("old/libomptarget.so"))
        .unwrap();
    let (request, compiler) = (machine.request("-L@/old"), machine.compiler("").unwrap());
    assert_eq!(
        OpenMp::find(&request, &compiler, &machine.environment).file("libomptarget.so"),
        None
    );
}

#[test]
fn a_clang_without_its_openmp_runtime_gets_the_sdk_of_its_release() {
    let runtime = "sdk/llvm-22/usr/lib/llvm-22/lib/libomptarget.so";
    let headers = "sdk/llvm-22/usr/lib/llvm-22/lib/clang/22/include";
    let machine = Machine::with(
        &[&CLANG_19[..], &CLANG_22, &[runtime, &format!("{headers}/omp.h")]].concat(),
    );
    let find = |line| {
        OpenMp::find(&machine.request(""), &machine.compiler(line).unwrap(), &machine.environment)
    };
    let openmp = find("--offload-clang=@/new/bin/clang");
    assert_eq!(openmp.file("libomptarget.so"), Some(machine.path(runtime)));
    assert_eq!(openmp.header_flag(), machine.flag("-idirafter", headers));
    assert_eq!(find("").file("libomptarget.so"), None);
}
