//! Adds each model's runtime library to the host link, where the program will find it again.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use exec::Arg;
use options::Opt;
use target::Model;

use super::HostLink;
use crate::clang::joined;
use crate::install::Kits;
use crate::{Build, Error};

/// `has_hip_fatbin` says that an input has finished HIP code, though no flag speaks of HIP.
pub(super) fn add(
    build: &Build<'_>,
    kits: &Kits,
    models: &BTreeSet<Model>,
    has_hip_fatbin: bool,
    host: &mut HostLink,
) -> Result<(), Error> {
    let request = build.request;
    if request.has(Opt::NoDefaultLibraries)
        || request.has(Opt::Relocatable)
        || request.has(Opt::StaticLibrary)
    {
        return Ok(());
    }
    let missing = |name: &str, model: Model, advice: String| Error::Missing {
        name: format!("'{name}'"),
        purpose: format!("linking {model} code"),
        advice,
    };
    let mut libraries: Vec<PathBuf> = Vec::new();

    if models.contains(&Model::OpenMp) {
        for name in ["omptarget", "omp"] {
            let file = format!("lib{name}.so");
            let library = kits.openmp.file(&file).ok_or_else(|| {
                let major = build.compiler.major;
                let advice = format!("install the OpenMP runtime of LLVM {major} (Debian: 'libomp-{major}-dev', and 'liboffload-{major}-dev' if there is one)");
                missing(&file, Model::OpenMp, advice)
            })?;
            host.append([joined("-L", folder(&library))]);
            // `-fopenmp` has named the host's runtime already, perhaps the static one.
            if !host.has(&format!("-l{name}")) {
                host.append([format!("-l{name}")]);
            }
            libraries.push(library);
        }
    }

    match &kits.rocm.runtime {
        _ if request.has(Opt::NoHipRuntime) => {}
        Some(library) if models.contains(&Model::Hip) || has_hip_fatbin => {
            // Unless asked for, it yields to a runtime that the user has named.
            let need = if request.models().any(|model| model == Model::Hip) {
                "--no-as-needed"
            } else {
                "--as-needed"
            };
            host.append([
                Arg::from("--push-state"),
                need.into(),
                library.into(),
                "--pop-state".into(),
            ]);
            libraries.push(library.clone());
        }
        None if request.models().any(|model| model == Model::Hip) => {
            let advice = "install HIP (Debian: 'libamdhip64-dev'), name it with '--rocm-path=', or pass '-no-hip-rt'";
            return Err(missing("libamdhip64.so", Model::Hip, advice.into()));
        }
        _ => {}
    }

    if models.contains(&Model::Sycl) {
        if !host.has("-lsycl") {
            host.append([
                joined("-L", build.compiler.prefix.join("lib")),
                "-lsycl".into(),
                "-lsycl-devicelib-host".into(),
            ]);
        }
        libraries.push(build.compiler.prefix.join("lib/libsycl.so"));
    }

    let mut searched = build.environment.loader_folders(request);
    for folder in libraries.iter().map(|library| folder(library)) {
        let folder = folder.canonicalize().map_err(Error::io("locate", folder))?;
        if request.switch(Opt::RuntimeRpath) != Some(false) && !searched.contains(&folder) {
            host.append([Arg::from("-rpath"), (&folder).into()]);
            searched.push(folder);
        }
    }
    Ok(())
}

fn folder(library: &Path) -> &Path {
    library.parent().unwrap_or(library)
}
