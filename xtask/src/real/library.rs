//! ggml's whole GPU library, built by ninja with nothing added, and then checked.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use super::bundles::{self, Bundle};
use super::ggml::TARGET;
use super::{Build, PROCESSOR, Site};
use crate::process::{Cost, cost_on_terminal, read};
use crate::workspace::root;

const LIBRARY: &str = "ggml/src/ggml-hip/libggml-hip.so";

/// The name under which the library registers itself.
const BACK_END: &str = "ROCm";

/// A library that loads, runs on [`PROCESSOR`], and has the device code of every source.
pub struct Library {
    /// Where it is.
    pub path: PathBuf,
    /// What ninja took.
    pub cost: Cost,
    /// How many of the GPU sources have device code.
    pub bundles: usize,
    /// How many kernels it has.
    pub kernels: usize,
}

impl Library {
    /// Builds it with ninja's progress on the terminal. A check that fails is an error.
    pub fn build(build: &Build) -> Result<Self> {
        let cost = cost_on_terminal(build.ninja().arg(TARGET))?;
        let (site, path) = (build.site, build.directory.join(LIBRARY));
        check_loads(site, &path)?;
        read(site.command(site.ours("offload-dump")).args(["--runs-on", PROCESSOR]).arg(&path))?;

        let linked = bundles::read(&path)?;
        check_has_every_source(build, &linked)?;
        let kernels = linked.iter().map(bundles::count_kernels).sum::<Result<_>>()?;
        Ok(Self { path, cost, bundles: linked.len(), kernels })
    }
}

fn check_loads(site: &Site, library: &Path) -> Result<()> {
    let loader = site.path("load");
    read(site.command("cc").arg(root().join("xtask/src/real/load.c")).arg("-o").arg(&loader))?;
    let name = read(site.command(loader).arg(library))?;
    ensure!(name.trim_end() == BACK_END, "the library registers as {name}, not as {BACK_END}");
    Ok(())
}

fn check_has_every_source(build: &Build, linked: &[Bundle]) -> Result<()> {
    let mut unclaimed = Vec::from_iter(linked);
    for (name, compile) in &build.compiles {
        let object = compile.object_path();
        let own = bundles::read(&object)?;
        // The host's stubs tell that a source has kernels, even if its device code was dropped.
        let stubs =
            bundles::count_symbols(&fs::read(object)?, |it| it.contains("__device_stub__"))?;
        let kernels = own.iter().map(bundles::count_kernels).sum::<Result<usize>>()?;
        ensure!(stubs == 0 || kernels > 0, "{name} has kernels, but no device code for them");
        for bundle in &own {
            let place = unclaimed.iter().position(|other| *other == bundle);
            unclaimed.swap_remove(place.with_context(|| format!("the library lacks {name}"))?);
        }
    }
    ensure!(unclaimed.is_empty(), "the library has {} bundles of no source", unclaimed.len());
    Ok(())
}
