//! What we know about the programs that clang's commands start. A vendor adds its own.

use std::path::Path;

use exec::Command;
use job::{Program, ProgramKind};

use crate::Error;
use crate::arguments::matches;

pub(crate) struct KnownProgram {
    /// A final `*` stands for any text.
    pub(crate) names: &'static [&'static str],
    pub(crate) program: Program,
    /// What to do if it is missing.
    pub(crate) advice: &'static str,
}

pub(crate) const OTHER: Program =
    Program { kind: ProgramKind::Other, response_file_options: &["@"] };
const CC1: Program = Program { kind: ProgramKind::Cc1, ..OTHER };
const CONVERTER: Program = Program { kind: ProgramKind::Converter, ..OTHER };

pub(crate) const INSTALL_LLD: &str =
    "install the lld of clang's release (Debian: 'lld-19' for clang 19)";
const INSTALL_LLVM: &str =
    "install the LLVM tools of clang's release (Debian: 'llvm-19' for clang 19)";
const INSTALL_IT: &str = "install it, or put it on PATH";
const INSTALL_DPCPP: &str = "install DPC++ whole, or name another with '--offload-clang='";

const COMMON: [KnownProgram; 5] = [
    KnownProgram { names: &["lld", "ld.lld"], program: OTHER, advice: INSTALL_LLD },
    KnownProgram { names: &["opt", "llc", "llvm-link*"], program: CONVERTER, advice: INSTALL_LLVM },
    KnownProgram { names: &["llvm-ar"], program: OTHER, advice: INSTALL_LLVM },
    KnownProgram { names: &["llvm-spirv*"], program: CONVERTER, advice: INSTALL_DPCPP },
    KnownProgram {
        names: &["sycl-post-link", "opencl-aot"],
        program: OTHER,
        advice: INSTALL_DPCPP,
    },
];

fn find<'a>(path: &Path, vendors: &'a [KnownProgram]) -> Option<&'a KnownProgram> {
    vendors
        .iter()
        .chain(&COMMON)
        .find(|known| matches(path.file_name().unwrap_or_default(), known.names))
}

/// What `command` starts. `vendors` are the programs of the vendor that it works for.
pub(crate) fn identify(command: &Command, vendors: &[KnownProgram]) -> Program {
    match command.args.first() == Some(&"-cc1".into()) {
        true => CC1,
        false => find(&command.program, vendors).map_or(OTHER, |known| known.program),
    }
}

/// Fails if `program` is not installed, and says what to do about it.
pub(crate) fn require(
    program: &Path,
    vendors: &[KnownProgram],
    purpose: &str,
) -> Result<(), Error> {
    which::which(program).map(drop).map_err(|_| Error::Missing {
        name: format!("'{}'", program.display()),
        purpose: purpose.into(),
        advice: find(program, vendors).map_or(INSTALL_IT, |known| known.advice).into(),
    })
}
