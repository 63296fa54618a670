//! Turns Debian's Kokkos, which is configured for the host, into one for HIP on gfx90a.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result, ensure};

/// The directory of the headers, below the prefix.
pub(super) const HEADERS: &str = "usr/include/kokkos";

/// A header that Kokkos's CMake generates, a text in it, and what takes that text's place.
const EDITS: [(&str, &str, &str); 5] = [
    (
        "KokkosCore_config.h",
        "#define KOKKOS_ENABLE_OPENMP\n",
        "#define KOKKOS_ENABLE_SERIAL\n#define KOKKOS_ENABLE_HIP\n\
         #define KOKKOS_ARCH_AMD_GFX90A\n#define KOKKOS_ARCH_AMD_GPU \"gfx90a\"\n",
    ),
    (
        "KokkosCore_Config_FwdBackend.hpp",
        "OPENMP.hpp>",
        "SERIAL.hpp>\n#include <fwd/Kokkos_Fwd_HIP.hpp>",
    ),
    (
        "KokkosCore_Config_DeclareBackend.hpp",
        "OPENMP.hpp>",
        "SERIAL.hpp>\n#include <decl/Kokkos_Declare_HIP.hpp>",
    ),
    (
        "KokkosCore_Config_SetupBackend.hpp",
        "#endif",
        "#include <setup/Kokkos_Setup_HIP.hpp>\n#endif",
    ),
    ("desul/atomics/Config.hpp", "#endif", "#define DESUL_ATOMICS_ENABLE_HIP\n#endif"),
];

pub(super) fn configure_for_hip(prefix: &Path) -> Result<()> {
    for (name, old, new) in EDITS {
        let header = prefix.join(HEADERS).join(name);
        let text = fs::read_to_string(&header).with_context(|| format!("cannot read {name}"))?;
        ensure!(text.matches(old).count() == 1, "{name} should have `{}` once", old.trim_end());
        fs::write(header, text.replace(old, new))?;
    }
    Ok(())
}
