//! Sources that a crate carries, through cargo.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result};

use crate::process::read;
use crate::workspace::cargo;

/// Moves these files and directories of the crate `NAME=VERSION` into `prefix`. Nothing is built.
pub(super) fn unpack(package: &str, paths: &[&str], prefix: &Path) -> Result<()> {
    let (name, version) = package.split_once('=').context("the crate has no version")?;
    fs::create_dir_all(prefix)?;
    let user = tempfile::tempdir_in(prefix)?;
    let [manifest, vendor] = ["Cargo.toml", "vendor"].map(|name| user.path().join(name));
    fs::write(
        &manifest,
        format!(
            "workspace = {{}}
package = {{ name = 'user', edition = '2024' }}
lib = {{ path = 'lib.rs' }}
dependencies = {{ {name} = {{ version = '={version}', default-features = false }} }}
"
        ),
    )?;
    read(cargo("vendor --respect-source-config --manifest-path").arg(manifest).arg(&vendor))?;
    for path in paths.iter().map(Path::new) {
        let place = prefix.join(path.file_name().unwrap_or_default());
        fs::rename(vendor.join(name).join(path), place)
            .with_context(|| format!("cannot take {} from {name}", path.display()))?;
    }
    Ok(())
}
