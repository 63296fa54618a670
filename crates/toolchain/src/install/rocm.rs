//! HIP's headers and runtime, and AMD's device libraries.

use std::ffi::OsString;
use std::path::PathBuf;

use options::{Opt, Request};
use target::{Isa, Model};

use super::environment::library_folders_of;
use crate::clang::joined;
use crate::{Compiler, Environment};

#[derive(Debug, PartialEq, Eq)]
pub(crate) struct Rocm {
    /// The prefix of `include/hip`, if clang has not been told.
    hip: Option<PathBuf>,
    /// The folder of `ocml.bc`, if clang has not been told and does not ship one.
    device_libraries: Option<PathBuf>,
    pub(crate) runtime: Option<PathBuf>,
}

impl Rocm {
    pub(super) fn find(request: &Request, compiler: &Compiler, environment: &Environment) -> Self {
        let named =
            request.path(Opt::RocmPath).map(PathBuf::from).or(environment.folder("ROCM_PATH"));
        let named_hip = (request.path(Opt::HipPath).map(PathBuf::from))
            .or(environment.folder("HIP_PATH").filter(|_| !request.has(Opt::RocmPath)));
        // AMD's own clang is in `ROOT/llvm` or `ROOT/lib/llvm`.
        let own_depth = if compiler.prefix.ends_with("llvm") { 3 } else { 1 };
        let roots: Vec<PathBuf> = match &named {
            Some(root) => vec![root.clone()],
            None => (compiler.prefix.ancestors().take(own_depth).map(PathBuf::from))
                .chain(["opt/rocm", "usr/local", "usr"].map(|root| environment.system(root)))
                .chain(
                    ["hip/usr", "rocm-device-libs"].iter().filter_map(|kit| environment.kit(kit)),
                )
                .collect(),
        };
        let hip = (named_hip.clone()).or_else(|| {
            roots.iter().find(|root| root.join("include/hip/hip_runtime.h").exists()).cloned()
        });

        // Headers and device libraries go together, so HIP's own prefix is tried first.
        let folders: Vec<PathBuf> = (hip.iter().chain(&roots))
            .flat_map(|root| [root.clone()].into_iter().chain(library_folders_of(root, request)))
            .map(|folder| folder.join("amdgcn/bitcode"))
            .filter(|folder| folder.join("ocml.bc").exists())
            .collect();
        let needed = needed_libraries(request, compiler);
        let is_enough = |folder: &&PathBuf| needed.iter().all(|name| folder.join(name).exists());
        let device_libraries = folders.iter().find(is_enough).or(folders.first()).cloned();
        let clang_knows = request.has(Opt::RocmDeviceLibPath)
            || environment.variable("HIP_DEVICE_LIB_PATH").is_some()
            || compiler.resources().join("lib/amdgcn/bitcode").exists();

        let runtime = (environment.library_folders(request).into_iter())
            .chain(hip.iter().chain(&roots).flat_map(|root| library_folders_of(root, request)))
            .map(|folder| folder.join("libamdhip64.so"))
            .find(|library| library.exists());
        Self {
            hip: hip.filter(|_| named.is_none() && named_hip.is_none()),
            device_libraries: device_libraries.filter(|_| !clang_knows),
            runtime,
        }
    }

    pub(super) fn device_libraries(&self) -> Option<&PathBuf> {
        self.device_libraries.as_ref()
    }

    /// Tells clang where HIP is.
    pub(crate) fn hip_flag(&self) -> Option<OsString> {
        Some(joined("--rocm-path=", self.hip.as_ref()?))
    }

    /// Tells clang where the device libraries are.
    pub(crate) fn device_library_flag(&self) -> Option<OsString> {
        Some(joined("--rocm-device-lib-path=", self.device_libraries.as_ref()?))
    }
}

/// The files that old device libraries lack. HIP has no choice, since its headers decide.
fn needed_libraries(request: &Request, compiler: &Compiler) -> Vec<String> {
    if request.models().any(|model| model == Model::Hip) {
        return Vec::new();
    }
    let targets = request.models().flat_map(|model| request.targets(model));
    let processors =
        targets.filter(|it| it.triple().isa() == Isa::Amdgcn).filter_map(|it| it.processor());
    let mut names: Vec<String> = processors
        .map(|it| format!("oclc_isa_version_{}.bc", it.name().trim_start_matches("gfx")))
        .collect();
    // Code object v6 is the default from LLVM 20.
    names.extend((compiler.major >= 20).then(|| "oclc_abi_version_600.bc".into()));
    names
}
