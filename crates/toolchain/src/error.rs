//! Why a build cannot be planned, or failed.

use std::io;
use std::path::PathBuf;

/// Each message says what to do, where there is something to do.
#[derive(Debug, thiserror::Error)]
#[expect(missing_docs, reason = "the messages say it all")]
pub enum Error {
    #[error(transparent)]
    Job(#[from] exec::Error),
    #[error(transparent)]
    Link(#[from] link::Error),
    #[error(transparent)]
    Options(#[from] options::Error),
    #[error(transparent)]
    Target(#[from] target::Error),
    /// Clang refused the command line with this message.
    #[error("{0}")]
    Clang(String),
    #[error(
        "'{origin}' holds its code for '{target}' in a form that cannot be linked, as after '-S'; \
         compile it with '-c'"
    )]
    Unlinkable { origin: link::Origin, target: String },
    #[error("no object has code for '{triple}', only for '{has}'")]
    NoCodeFor { triple: target::Triple, has: String },
    #[error("'spir64_gen' needs a device; pass '-Xs \"-device NAME\"', or use 'intel_gpu_NAME'")]
    NoIntelDevice,
    #[error("{purpose} failed:\n{said}")]
    Linker { purpose: String, said: String },
    #[error("cannot follow clang's plan for {what}: {problem}")]
    Answer { what: String, problem: &'static str },
    #[error(
        "cannot find clang 19 or later; install it (Debian: 'apt install clang-19 lld-19'), \
         or name it with '--offload-clang=' or OFFLOAD_CLANG"
    )]
    NoClang,
    #[error(
        "SYCL needs Intel's DPC++ compiler{}; put 'icpx' on PATH, or name it with \
         '--offload-clang=' or OFFLOAD_CLANG",
        .0.as_ref().map_or(", which was not found".into(), |it| format!(", and '{}' is not it", it.display()))
    )]
    NoDpcpp(Option<PathBuf>),
    #[error(
        "cannot use '{}' as the compiler: {problem}; check '--offload-clang=' and OFFLOAD_CLANG",
        path.display()
    )]
    BadCompiler { path: PathBuf, problem: String },
    #[error("cannot find {name}, which is needed for {purpose}; {advice}")]
    Missing { name: String, purpose: String, advice: String },
    #[error("offload-cc does not model {0}")]
    Unsupported(String),
    #[error("cannot {verb} '{}': {cause}", path.display())]
    Io { verb: &'static str, path: PathBuf, cause: io::Error },
}

impl Error {
    pub(crate) fn io(
        verb: &'static str,
        path: impl Into<PathBuf>,
    ) -> impl FnOnce(io::Error) -> Self {
        move |cause| Self::Io { verb, path: path.into(), cause }
    }
}
