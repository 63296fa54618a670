//! The shell lines that put us under a project's CMake or make on this machine.

use std::path::Path;

use options::{Opt, Request};

use crate::{Compiler, Environment};

/// `languages` are CMake's names for those that this machine can build besides C and C++.
pub(super) fn lines<'a>(
    request: &Request,
    clang: &Compiler,
    languages: impl Iterator<Item = &'a str>,
    environment: &Environment,
) -> Option<String> {
    let cc = environment.ourselves.as_ref()?;
    let cxx = cc.with_file_name("offload-c++");
    let mut cmake = vec![setting("-DCMAKE_C_COMPILER", cc)];
    let mut make = vec![setting("CC", cc), setting("CXX", &cxx)];
    for language in ["CXX"].into_iter().chain(languages) {
        cmake.push(setting(&format!("-DCMAKE_{language}_COMPILER"), &cxx));
    }
    if environment.has_program("hipcc".as_ref()) {
        // A recipe is read by a shell again.
        make.push(format!("HIPCC={}", quoted(&format!("{} hipcc", quoted(&cc.to_string_lossy())))));
    }
    // The variable has to last until the build, which CMake only prepares.
    let is_named = request.has(Opt::Clang) || environment.variable("OFFLOAD_CLANG").is_some();
    let program = std::path::absolute(&clang.program).ok()?;
    let export = is_named.then(|| format!("  export {}\n", setting("OFFLOAD_CLANG", &program)));
    Some(format!(
        "\nIn your project, run one of\n{}  cmake -B build {}\n  make {}\n",
        export.unwrap_or_default(),
        cmake.join(" "),
        make.join(" ")
    ))
}

fn setting(name: &str, path: &Path) -> String {
    format!("{name}={}", quoted(&path.to_string_lossy()))
}

/// A word that a shell reads back as `text`.
fn quoted(text: &str) -> String {
    let is_plain = text.chars().all(|it| it.is_ascii_alphanumeric() || "+,-./_".contains(it));
    if is_plain { text.into() } else { format!("'{}'", text.replace('\'', r"'\''")) }
}
