//! The shell lines that put us under a project's CMake or make on this machine.

use std::path::Path;

use options::{Opt, Request};

use crate::{Compiler, Environment, arguments::is_shell_safe};

/// `hip` and `cuda` are the prefixes of those two, if this machine can build with them.
pub(super) fn lines(
    request: &Request,
    clang: &Compiler,
    [hip, cuda]: [Option<&Path>; 2],
    environment: &Environment,
) -> Option<String> {
    let cc = environment.ourselves.as_ref()?;
    let cxx = cc.with_file_name("offload-c++");
    let mut cmake = vec![setting("-DCMAKE_C_COMPILER", cc), setting("-DCMAKE_CXX_COMPILER", &cxx)];
    let mut make = vec![setting("CC", cc), setting("CXX", &cxx)];
    cmake.extend(hip.map(|_| setting("-DCMAKE_HIP_COMPILER", &cxx)));
    if let Some(cuda) = cuda {
        cmake.extend([setting("-DCMAKE_CUDA_COMPILER", &cxx), setting("-DCUDAToolkit_ROOT", cuda)]);
    }
    // As a variable, it reaches the projects with which CMake tries the compiler too.
    let packages = (hip.filter(|&prefix| prefix != environment.system("usr")))
        .map(|prefix| setting("CMAKE_PREFIX_PATH", prefix) + " ");
    if environment.has_program("hipcc".as_ref()) {
        // A recipe is read by a shell again.
        make.push(format!("HIPCC={}", quoted(&format!("{} hipcc", quoted(&cc.to_string_lossy())))));
    }
    // The variable has to last until the build, which CMake only prepares.
    let is_named = request.has(Opt::Clang) || environment.variable("OFFLOAD_CLANG").is_some();
    let program = std::path::absolute(&clang.program).ok()?;
    let export = is_named.then(|| format!("  export {}\n", setting("OFFLOAD_CLANG", &program)));
    Some(format!(
        "\nIn your project, run one of\n{}  {}cmake -B build {}\n  make {}\n",
        export.unwrap_or_default(),
        packages.unwrap_or_default(),
        cmake.join(" "),
        make.join(" ")
    ))
}

fn setting(name: &str, path: &Path) -> String {
    format!("{name}={}", quoted(&path.to_string_lossy()))
}

/// An argument that a shell reads back as `text`.
fn quoted(text: &str) -> String {
    if is_shell_safe(text) { text.into() } else { format!("'{}'", text.replace('\'', r"'\''")) }
}
