//! Building sources both ways, and comparing their device images byte for byte.

use anyhow::Result;

use super::{Build, Compile, Sample, Site, bundles};
use crate::parallel;
use crate::process::{Cost, cost};

/// Clang's compile of a source, and ours.
pub struct Pair {
    name: String,
    sides: [Compile; 2],
}

impl Pair {
    /// One of ggml's GPU sources, in clang's build and in one of ours.
    pub fn of_ggml([clang, ours]: [&Build; 2], name: &str) -> Result<Self> {
        Ok(Self { name: name.to_owned(), sides: [clang.compile(name)?, ours.compile(name)?] })
    }

    /// The Kokkos sample.
    pub fn of_kokkos(site: &Site) -> Result<Self> {
        let clang = Sample::KOKKOS.compile(site)?;
        let ours = clang.through_us(site);
        Ok(Self { name: Sample::KOKKOS.name.to_owned(), sides: [clang, ours] })
    }

    fn compare(&self, site: &Site) -> Result<Comparison> {
        let build = |compile: &Compile| {
            // Clang's own unit ID depends on the command line, and ours does not.
            let cost = cost(compile.command(site)?.arg(format!("-cuid={}", self.name)))?;
            anyhow::Ok((cost, bundles::read(&compile.object_path())?))
        };
        let (clang, clangs_bundles) = build(&self.sides[0])?;
        let (ours, our_bundles) = build(&self.sides[1])?;
        let verdict = if our_bundles != clangs_bundles {
            Verdict::Different
        } else if clangs_bundles.is_empty() {
            Verdict::NoDeviceCode
        } else {
            Verdict::Equal
        };
        let kernels = clangs_bundles.iter().map(bundles::count_kernels).sum::<Result<_>>()?;
        Ok(Comparison { name: self.name.clone(), verdict, kernels, clang, ours })
    }
}

/// How the device images of two objects compare.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    /// There are images, and they are the same.
    Equal,
    /// An image differs, or one object lacks it.
    Different,
    /// Neither object has an image, so nothing was compared.
    NoDeviceCode,
}

/// What came of one [`Pair`].
pub struct Comparison {
    /// The source's name.
    pub name: String,
    /// How the images compare.
    pub verdict: Verdict,
    /// How many kernels clang's images have.
    pub kernels: usize,
    /// What clang's compile took.
    pub clang: Cost,
    /// What ours took.
    pub ours: Cost,
}

/// Takes as many pairs at once as there are processors, and reports each when it is done.
pub fn compare(
    site: &Site,
    pairs: &[Pair],
    report: impl Fn(&Comparison) + Sync,
) -> Result<Vec<Comparison>> {
    parallel::map(pairs, |pair| pair.compare(site).inspect(&report))
}
