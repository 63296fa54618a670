//! LLVM's OpenMP runtimes, for the host and for the devices.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use options::{Opt, Request};
use target::Target;

use crate::arguments::joined;
use crate::{Compiler, Environment};

#[derive(Debug, Default, PartialEq, Eq)]
pub(crate) struct OpenMp {
    /// The directories to look in. Only a runtime of the compiler's own release will do.
    dirs: Vec<PathBuf>,
    /// The directory of `omp.h`, if the compiler's own installation lacks it.
    headers: Option<PathBuf>,
}

impl OpenMp {
    pub(crate) fn find(request: &Request, compiler: &Compiler, environment: &Environment) -> Self {
        let major = compiler.major;
        let own = compiler.prefix.join("lib");
        let per_target = ["unknown", "pc"]
            .map(|vendor| own.join(format!("{}-{vendor}-linux-gnu", request.host.arch())));
        // Debian's runtimes of different releases conflict, so an installed clang may lack its own.
        let spare = environment.sdk_path(format!("llvm-{major}/usr/lib/llvm-{major}/lib"));
        let headers = (spare.as_ref().map(|lib| lib.join(format!("clang/{major}/include"))))
            .filter(|dir| dir.exists() && !compiler.resources().join("include/omp.h").exists());

        let dirs = (request.values(Opt::LibraryPath).map(PathBuf::from))
            .chain(per_target)
            .chain([own, compiler.prefix.join("lib64")])
            .chain(environment.library_dirs(request))
            .chain(spare);
        let is_other_release = |dir: &PathBuf| release_in(dir).is_some_and(|it| it != major);
        Self { dirs: dirs.filter(|it| !is_other_release(it)).collect(), headers }
    }

    pub(crate) fn only_in(dir: &Path) -> Self {
        Self { dirs: vec![dir.into()], headers: None }
    }

    /// One of the runtimes' files.
    pub(crate) fn file(&self, name: &str) -> Option<PathBuf> {
        self.dirs.iter().map(|dir| dir.join(name)).find(|path| path.exists())
    }

    /// The runtime for a GPU, as bitcode. From LLVM 20 on, one file serves all of a vendor's.
    pub(crate) fn device_runtime(&self, vendor: &str, target: &Target) -> Option<PathBuf> {
        let own = format!("libomptarget-{vendor}-{}.bc", target.processor()?.name());
        let shared = format!("libomptarget-{vendor}.bc");
        [own, format!("{}/{shared}", target.triple()), shared]
            .iter()
            .find_map(|name| self.file(name))
    }

    pub(crate) fn header_flag(&self) -> Option<OsString> {
        Some(joined("-idirafter", self.headers.as_ref()?))
    }
}

/// The release of a directory's runtime, from a name such as `libomptarget.so.19.1`.
fn release_in(dir: &Path) -> Option<u32> {
    let real = dir.join("libomptarget.so").canonicalize().ok()?;
    let version = real.file_name()?.to_str()?.strip_prefix("libomptarget.so.")?;
    version.split('.').next()?.parse().ok()
}
