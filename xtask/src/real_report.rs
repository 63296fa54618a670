//! `cargo xtask real`: chooses what to build of ggml and Kokkos, and reports how it went.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use bytesize::ByteSize;
use xtask::code_object::Likeness;
use xtask::process::Cost;
use xtask::real::{
    self, Build, Comparison, Library, PROCESSOR, Pair, Sample, Site, Verdict, Verified, Way,
};
use xtask::sdk::SdkDir;

const SEED: u64 = 1;
const DEFAULT_SAMPLE: usize = 25;

/// A sample starts with one source for each of these beginnings: a light one, then the heavy kinds.
const ALWAYS: [&str; 6] = [
    "scale.cu",
    "mmvq.cu",
    "mmq-instance-",
    "fattn-mma-f16-instance-",
    "fattn-tile-instance-",
    "fattn-vec-instance-",
];

#[derive(clap::Args)]
pub(crate) struct Choice {
    /// Compare all of ggml's GPU sources
    #[arg(long, conflicts_with = "sample")]
    all: bool,
    /// Compare this many sources with device code [default: 25, or none with --library]
    #[arg(long, value_name = "N")]
    sample: Option<usize>,
    /// Build ggml's whole GPU library with offload-c++ alone, load it, and check its device code
    #[arg(long)]
    library: bool,
    /// In place of the comparison, build the sample and Thrust with OFFLOAD_INCREMENTAL=verify
    #[arg(long)]
    pub(crate) verify: bool,
    /// In place of the comparison, build the sample kernel by kernel, and compare its meaning
    #[arg(long, conflicts_with = "verify")]
    pub(crate) pieces: bool,
}

impl Choice {
    fn sample_size(&self) -> Option<usize> {
        let named = if self.all { Some(usize::MAX) } else { self.sample };
        named.or((!self.library).then_some(DEFAULT_SAMPLE))
    }
}

pub(crate) fn run(sdk_dir: &SdkDir, binaries: &Path, choice: &Choice) -> Result<()> {
    let site = |name| Site::new(sdk_dir, binaries, &binaries.with_file_name("real").join(name));
    match choice.sample_size() {
        Some(size) if choice.verify => verify_sample(&site("sample")?, size)?,
        Some(size) if choice.pieces => split_sample(&site("sample")?, size)?,
        Some(size) => compare_sample(&site("sample")?, size)?,
        None => {}
    }
    if choice.library {
        build_library(&site("library")?)?;
    }
    Ok(())
}

fn compare_sample(site: &Site, size: usize) -> Result<()> {
    let (clang, ours) =
        (Build::configure(site, Way::Clang)?, Build::configure(site, Way::Compiler)?);
    let order = seeded_order(clang.sources().collect())?;
    let cores = std::thread::available_parallelism()?;
    println!("ggml has {} GPU sources for {PROCESSOR}. {cores} build at a time.", order.len());
    println!("\n{:<72}{:>20}{:>20}", "", "CPU time", "wall time");
    let times = format!("{:>10}{:>10}", "clang", "ours");
    println!("{:<48}{:<16}{:>8}{times}{times}", "Source", "images", "kernels");

    let mut order = order.into_iter();
    let mut results = Vec::new();
    let mut pairs = vec![Pair::of_kokkos(site)?];
    let mut lacking = size;
    loop {
        for name in order.by_ref().take(lacking) {
            pairs.push(Pair::of_ggml([&clang, &ours], name)?);
        }
        if pairs.is_empty() {
            return sum_up(site, &results);
        }
        let round = real::compare(site, &std::mem::take(&mut pairs), print_comparison)?;
        // A source without device code shows nothing, so the next one takes its place.
        lacking = count(&round, Verdict::NoDeviceCode);
        results.extend(round);
    }
}

fn verify_sample(site: &Site, size: usize) -> Result<()> {
    let ggml = Build::configure(site, Way::Compiler)?;
    let mut compiles = Vec::new();
    for sample in
        [Sample::KOKKOS, Sample::KOKKOS_FIELDS, Sample::ROCTHRUST, Sample::THRUST, Sample::OPENMP]
    {
        compiles.push((sample.name, sample.compile(site)?.through_us(site)));
    }
    let samples = compiles.len();
    for name in seeded_order(ggml.sources().collect())?.into_iter().take(size) {
        compiles.push((name, ggml.compile(name)?));
    }
    let (mut all, mut verified) = (0, 0);
    for (number, (name, compile)) in compiles.into_iter().enumerate() {
        let Verified { with_preamble, remarks } = real::verify(site, &compile)?;
        let compilations = with_preamble + remarks.len();
        println!("{name:<56}{with_preamble} of {compilations}");
        remarks.iter().for_each(|remark| println!("  {remark}"));
        // Only some of ggml's sources have a reason to go without one.
        ensure!(with_preamble > 0 || number >= samples, "{name} used no preamble");
        (all, verified) = (all + compilations, verified + with_preamble);
    }
    println!("\nOf {all} compilations, {verified} used a preamble, and none differed in meaning.");
    Ok(())
}

fn split_sample(site: &Site, size: usize) -> Result<()> {
    let ggml = Build::configure(site, Way::Clang)?;
    let mut compiles = Vec::new();
    for name in seeded_order(ggml.sources().collect())?.into_iter().take(size) {
        compiles.push((name, ggml.compile(name)?));
    }
    for sample in [Sample::KOKKOS_FIELDS, Sample::ROCPRIM, Sample::ROCTHRUST] {
        compiles.push((sample.name, sample.compile(site)?));
    }
    println!(
        "{:<56}{:>8}{:>20}{:>8}{:>8}",
        "Source", "kernels", "same instructions", "grown", "size"
    );
    let counts = xtask::parallel::map(&compiles, |(name, compile)| {
        let compared = real::compare_pieces(site, compile).with_context(|| name.to_string())?;
        let (row, counts) = match compared {
            Ok(Likeness { kernels, same, grown, size }) => {
                let list = String::from_iter(grown.iter().map(|it| format!("\n  {it}")));
                let row = format!("{kernels:>8}{same:>20}{:>8}{size:>7.2}x{list}", grown.len());
                (row, [kernels, same, grown.len()])
            }
            Err(reason) => (format!("compiled whole, as {reason}"), [0; 3]),
        };
        println!("{name:<56}{row}");
        Ok(counts)
    })?;
    let [kernels, same, grown] = [0, 1, 2].map(|at| counts.iter().map(|it| it[at]).sum::<usize>());
    println!("\nOf {kernels} kernels, {same} have the same instructions, and {grown} have grown.");
    ensure!(kernels > 0, "no source was split");
    Ok(())
}

fn seeded_order(mut sources: Vec<&str>) -> Result<Vec<&str>> {
    fastrand::Rng::with_seed(SEED).shuffle(&mut sources);
    let mut order = Vec::new();
    for start in ALWAYS {
        let place = sources.iter().position(|name| name.starts_with(start));
        order.push(sources.remove(place.with_context(|| format!("ggml has no {start}"))?));
    }
    Ok([order, sources].concat())
}

fn count(results: &[Comparison], verdict: Verdict) -> usize {
    results.iter().filter(|result| result.verdict == verdict).count()
}

fn print_comparison(Comparison { name, verdict, kernels, clang, ours }: &Comparison) {
    let verdict = match verdict {
        Verdict::Equal => "equal",
        Verdict::Different => "DIFFERENT",
        Verdict::NoDeviceCode => "none",
    };
    print_row(name, verdict, *kernels, [*clang, *ours]);
}

fn print_row(name: &str, verdict: &str, kernels: usize, [clang, ours]: [Cost; 2]) {
    let times = [clang.cpu, ours.cpu, clang.wall, ours.wall].map(|time| format!("{time:>8.1} s"));
    println!("{name:<48}{verdict:<16}{kernels:>8}{}", times.concat());
}

fn sum_up(site: &Site, results: &[Comparison]) -> Result<()> {
    let [equal, different, without] =
        [Verdict::Equal, Verdict::Different, Verdict::NoDeviceCode].map(|it| count(results, it));
    let kernels = results.iter().map(|result| result.kernels).sum();
    let clang: Cost = results.iter().map(|result| result.clang).sum();
    let ours: Cost = results.iter().map(|result| result.ours).sum();
    print_row("Total", &format!("{equal} of {}", equal + different), kernels, [clang, ours]);
    println!("\nEqual: {equal}. Different: {different}. Without device code: {without}.");
    let (cpu, wall) = (ours.cpu / clang.cpu, ours.wall / clang.wall);
    println!("We took {cpu:.2}x clang's CPU time and {wall:.2}x its wall time.");
    ensure!(different == 0, "device images differ; the objects are in {}", site.path("").display());
    ensure!(equal > 0, "no source had device code");
    Ok(())
}

fn build_library(site: &Site) -> Result<()> {
    let build = Build::configure(site, Way::Compiler)?;
    let Library { path, cost: Cost { wall, cpu }, bundles, kernels } = Library::build(&build)?;
    let size = ByteSize(fs::metadata(&path)?.len()).display().si();
    let sources = build.sources().count();
    println!("\n{} loads, registers its back end, and runs on {PROCESSOR}.", path.display());
    println!("It takes {size}, and has {kernels} kernels in {bundles} bundles.");
    println!("Each of the {sources} GPU sources that has kernels has its bundle there.");
    println!("The build took {wall:.0} s, and {cpu:.0} s of CPU time.");
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn all_takes_each_source_once_and_a_sample_has_the_heavy_kinds() -> Result<()> {
        let others = (0..100).map(|number| format!("other-{number}.cu"));
        let names = Vec::from_iter(others.chain(ALWAYS.map(String::from)));
        let mut sources = Vec::from_iter(names.iter().map(String::as_str));
        let chosen = |all| {
            let size = Choice { all, sample: None, library: false, verify: false, pieces: false }
                .sample_size()
                .context("none")?;
            anyhow::Ok(Vec::from_iter(seeded_order(sources.clone())?.into_iter().take(size)))
        };
        let (sample, mut all) = (chosen(false)?, chosen(true)?);
        assert!(sample.len() == DEFAULT_SAMPLE && sample.starts_with(&ALWAYS));
        all.sort_unstable();
        sources.sort_unstable();
        assert_eq!(all, sources);
        Ok(())
    }
}
