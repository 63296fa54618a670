//! The clang that we drive.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

use options::{Goal, Opt, Request};

use super::environment::Identity;
use crate::{Environment, Error};

/// The releases that are looked for by name. The first is the oldest that we can drive.
const RELEASES: std::ops::RangeInclusive<u32> = 19..=30;

/// A later release may plan or pack in another way, so its commands go to it whole.
const LATEST_TESTED: u32 = 23;

/// An installed clang or DPC++.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Compiler {
    pub(crate) program: PathBuf,
    /// The directory that its `bin` and `lib` are in.
    pub(crate) prefix: PathBuf,
    pub(crate) major: u32,
}

impl Compiler {
    /// The compiler that the user named, or else the best that is installed.
    pub fn find(
        request: &Request,
        environment: &Environment,
        for_sycl: bool,
    ) -> Result<Self, Error> {
        let Some(name) = request.value(Opt::Clang).or(environment.variable("OFFLOAD_CLANG")) else {
            return match for_sycl {
                true => Self::first(dpcpp_candidates(environment), environment)
                    .ok_or(Error::NoDpcpp(None)),
                false => {
                    Self::first(clang_candidates(environment), environment).ok_or(Error::NoClang)
                }
            };
        };
        let bad = |problem: String| Error::BadCompiler { path: name.into(), problem };
        let absence = match environment.has_program(name) {
            true => "it leads back to offload-cc",
            false => "there is no such program",
        };
        let program = environment.other_program(name).ok_or_else(|| bad(absence.into()))?;
        let compiler =
            Self::at(program, environment).ok_or_else(|| bad("it is not a clang".into()))?;
        if compiler.major < *RELEASES.start() {
            return Err(bad(format!("it is clang {}, and we need 19 or later", compiler.major)));
        }
        // Upstream compiles SYCL from release 22, but has no runtime to link it with.
        let upstream_will_do = compiler.major >= 22 && request.goal != Goal::Link;
        if for_sycl && !compiler.is_dpcpp() && !upstream_will_do {
            return Err(Error::NoDpcpp(Some(name.into())));
        }
        Ok(compiler)
    }

    /// Whether `name` is a clang that is new enough.
    pub fn can_drive(name: &OsStr, environment: &Environment) -> bool {
        Self::first(environment.other_program(name).into_iter(), environment).is_some()
    }

    /// The program itself.
    #[doc(hidden)]
    pub fn path(&self) -> &Path {
        &self.program
    }

    pub(crate) fn check_release(&self) -> Result<(), Error> {
        match self.major <= LATEST_TESTED {
            true => Ok(()),
            false => Err(Error::Unsupported(format!("clang {}", self.major))),
        }
    }

    /// Its release.
    pub fn major(&self) -> u32 {
        self.major
    }

    fn first(candidates: impl Iterator<Item = PathBuf>, environment: &Environment) -> Option<Self> {
        let mut compilers = candidates.filter_map(|program| Self::at(program, environment));
        compilers.find(|compiler| compiler.major >= *RELEASES.start())
    }

    fn at(program: PathBuf, environment: &Environment) -> Option<Self> {
        let Identity::Clang { resources } = environment.identify(&program) else { return None };
        let major = resources.file_name()?.to_str()?.split('.').next()?.parse().ok()?;
        Some(Self { program, prefix: resources.ancestors().nth(3)?.into(), major })
    }

    /// The program and the first arguments of any command for it.
    pub(crate) fn command(&self, request: &Request) -> Vec<OsString> {
        // SYCL is C++, whichever of our names it is compiled under.
        let is_cxx = request.is_cxx || request.uses(target::Model::Sycl);
        let knows = self.program.file_name().is_some_and(|it| it.to_string_lossy().contains("++"));
        let mode = (is_cxx && !knows).then(|| "--driver-mode=g++".into());
        [self.program.clone().into()].into_iter().chain(mode).collect()
    }

    /// Whether it is Intel's fork.
    pub fn is_dpcpp(&self) -> bool {
        ["sycl-post-link", "llvm-foreach"].iter().any(|name| self.own_tool(name).is_some())
    }

    /// A tool of the same release. If there is none beside the compiler, one on PATH may do for
    /// upstream clang, unless it lies in another release's directory; for DPC++ none will.
    #[doc(hidden)]
    pub fn tool(&self, name: &str) -> PathBuf {
        let is_of_another_release = |tool: PathBuf| {
            let real = tool.canonicalize().unwrap_or(tool);
            let mut dirs = real.iter().filter_map(|it| it.to_str()?.strip_prefix("llvm-"));
            dirs.any(|release| release.parse().is_ok_and(|major: u32| major != self.major))
        };
        self.own_tool(name).unwrap_or_else(|| match self.is_dpcpp() {
            true => self.prefix.join("bin/compiler").join(name),
            false if which::which(name).is_ok_and(is_of_another_release) => {
                self.prefix.join("bin").join(name)
            }
            false => name.into(),
        })
    }

    fn own_tool(&self, name: &str) -> Option<PathBuf> {
        let mut beside = ["bin/compiler", "bin"].iter().map(|bin| self.prefix.join(bin).join(name));
        beside.find(|path| path.exists())
    }

    /// The directory of clang's own headers and libraries.
    pub(crate) fn resources(&self) -> PathBuf {
        self.prefix.join(format!("lib/clang/{}", self.major))
    }
}

/// Among releases the oldest comes first, because the vendors' SDKs lag behind clang.
fn clang_candidates(environment: &Environment) -> impl Iterator<Item = PathBuf> {
    let rocm = (environment.dir_from("ROCM_PATH").into_iter())
        .chain(environment.prefixes_of("hipcc"))
        .chain([environment.system("opt/rocm")]);
    let debian = |major| format!("usr/lib/llvm-{major}/bin/clang");
    let releases = RELEASES.flat_map(move |major| {
        let sdk_path = environment.sdk_path(format!("llvm-{major}/{}", debian(major)));
        environment.program(format!("clang-{major}")).chain(sdk_path)
    });
    (environment.program("clang"))
        .chain(releases)
        .chain(RELEASES.map(move |major| environment.system(debian(major))))
        .chain(environment.program("amdclang"))
        .chain(environment.dir_from("HIP_CLANG_PATH").map(|bin| bin.join("clang")))
        .chain(rocm.flat_map(|root| ["llvm", "lib/llvm"].map(|it| root.join(it).join("bin/clang"))))
}

/// We stand in for clang, so of DPC++'s two drivers we take the one with clang's defaults.
fn dpcpp_candidates(environment: &Environment) -> impl Iterator<Item = PathBuf> {
    let prefixes = (environment.prefixes_of("icpx"))
        .chain(environment.dir_from("CMPLR_ROOT"))
        .chain([environment.system("opt/intel/oneapi/compiler/latest")])
        .chain(environment.sdk_path("dpcpp"));
    let open_source = environment.program("sycl-post-link").map(|it| it.with_file_name("clang++"));
    open_source.chain(prefixes.map(|prefix| prefix.join("bin/compiler/clang++")))
}
