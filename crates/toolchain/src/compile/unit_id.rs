//! The name that keeps one translation unit's device symbols apart from another's.

use std::hash::{BuildHasher, RandomState};
use std::os::unix::ffi::OsStrExt;

use options::{Flag, Opt, Source};

use crate::{Build, Error};

/// The user's `-cuid=`, or a hash of the source's path and of the flags that could change what it
/// means. Unlike clang's, it does not depend on the processors or on the output's name.
pub(super) fn of(build: &Build<'_>, source: &Source) -> Result<String, Error> {
    let request = build.request;
    if let Some(id) = request.value(Opt::UnitId) {
        return Ok(id.to_string_lossy().into_owned());
    }
    if request.value(Opt::UnitIdMethod).is_some_and(|method| method == "random") {
        return Ok(format!("{:016x}", RandomState::new().hash_one(&source.path)));
    }

    let path = std::path::absolute(&source.path).map_err(Error::io("locate", &source.path))?;
    let stdin = source.is_stdin().then_some(build.stdin);
    let words = request.flags().filter(|flag| changes_meaning(flag)).flat_map(|flag| &flag.words);
    let mut hasher = blake3::Hasher::new();
    for field in
        [path.as_os_str().as_bytes()].into_iter().chain(stdin).chain(words.map(|it| it.as_bytes()))
    {
        hasher.update(&field.len().to_le_bytes()).update(field);
    }
    Ok(hasher.finalize().to_hex()[..16].into())
}

fn changes_meaning(flag: &Flag) -> bool {
    match flag.opt {
        Opt::Other => {
            !flag.words[0].as_bytes().starts_with(b"-W")
                || flag.words[0].as_bytes().starts_with(b"-Wp,")
        }
        Opt::ConfigFile
        | Opt::Optimize
        | Opt::Toolchain
        | Opt::HostTriple
        | Opt::ForArch
        | Opt::ForSyclTarget
        | Opt::Sanitize
        | Opt::OpenMp(_) => true,
        _ => false,
    }
}
