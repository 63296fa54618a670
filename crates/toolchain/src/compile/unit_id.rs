//! The name that keeps one translation unit's device symbols apart from another's.

use std::ffi::OsStr;
use std::hash::{BuildHasher, RandomState};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use options::{Flag, Opt, Request, Scope, Source};

use crate::arguments::{bytes_of, matches, path_of};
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

    let mut hasher = blake3::Hasher::new();
    let mut add = |field: &[u8]| {
        hasher.update(&field.len().to_le_bytes()).update(field);
    };
    let dir = build.environment.current_dir().map_err(Error::io("locate", &source.path))?;
    let path = dir.join(&source.path).components().collect::<PathBuf>();
    let base = build.environment.base_folder();
    let mapped = |path: &[u8]| mapped(request, base.as_deref(), path);
    match mapped(bytes_of(&path)) {
        _ if source.is_stdin() => add(&[bytes_of(&path), build.stdin].concat()),
        // Other directories may be mapped to the same prefix, so the path alone is not unique.
        Some(path) => {
            add(&path);
            add(&std::fs::read(&source.path).map_err(Error::io("read", &source.path))?);
        }
        None => add(bytes_of(&path)),
    }
    for arg in request.flags().filter(|flag| changes_meaning(flag)).flat_map(|flag| &flag.words) {
        // A path may follow an option's name, as in `-I/checkout/include`.
        let arg = arg.as_bytes();
        let (name, path) = arg.split_at(arg.iter().position(|&byte| byte == b'/').unwrap_or(0));
        add(&[name, &mapped(path).unwrap_or(path.into())].concat());
    }
    Ok(hasher.finalize().to_hex()[..16].into())
}

/// `path` after the last prefix map that applies to it, or else relative to `base`.
fn mapped(request: &Request, base: Option<&Path>, path: &[u8]) -> Option<Vec<u8>> {
    let apply = |map: &OsStr| {
        let (old, new) =
            map.as_bytes().split_at(map.as_bytes().iter().position(|&byte| byte == b'=')?);
        Some([&new[1..], path.strip_prefix(old)?].concat())
    };
    let relative = || Some(bytes_of(path_of(path).strip_prefix(base?).ok()?).into());
    request.values(Opt::PrefixMap).filter_map(apply).last().or_else(relative)
}

fn changes_meaning(flag: &Flag) -> bool {
    let name = &flag.words[0];
    match flag.opt {
        _ if matches!(flag.scope, Scope::Arch(_) | Scope::Triple(_)) => false,
        Opt::Other => !matches(name, &["-W*"]) || matches(name, &["-Wp,-D*", "-Wp,-U*"]),
        Opt::Optimize | Opt::HostTriple | Opt::Host32Bit | Opt::ForArch | Opt::Toolchain => true,
        Opt::Sanitize | Opt::OpenMp(_) | Opt::HostCodegen => true,
        _ => false,
    }
}
