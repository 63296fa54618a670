//! `cargo xtask`: set-up, demo, checks and benchmarks.

mod bench;
mod ci;
mod compat;
mod demo;
mod dist;
mod e2e;
mod fuzz;
mod gpu_kit;
mod real_report;
mod serve;

use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;
use clap::Parser;
use xtask::process::run;
use xtask::sdk::{SdkDir, libraries};
use xtask::workspace::build_release;

/// Set-up, demo, checks and benchmarks for offload-cc.
#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Task {
    /// Fetch the SDKs that are missing, into $OFFLOAD_SDK_DIR or your data directory
    Sdk,
    /// Fetch the vendors' libraries on which offload-dump is tested
    Corpus {
        /// Fetch the large ones too (2 GB)
        #[arg(long)]
        large: bool,
    },
    /// Set up, then compile, inspect and run the OpenMP, HIP and SYCL samples
    Demo,
    /// Set up, then check the format, the lints, the tests, and the end-to-end cases with no skip
    Ci {
        /// Also repeat the slow cases with the other releases of clang
        #[arg(long)]
        repeats: bool,
    },
    /// Check that the crates' Rust interfaces still hold all that the first release's did
    Compat,
    /// Run the end-to-end cases against the SDKs that are installed
    E2e {
        /// Run only the cases whose names contain this
        filter: Option<String>,
    },
    /// Compare device images with clang's for every combination of flags, of which `ci` takes a few
    Matrix,
    /// Set up, then build ggml and Kokkos with clang and with us, and compare the device images
    Real(real_report::Choice),
    /// Set up, then run a build farm on loopback until Ctrl-C, and print the variable that names it
    Farm {
        /// Run BuildGrid with PostgreSQL and two workers, and not buildbox-casd alone
        #[arg(long)]
        buildgrid: bool,
    },
    /// Set up, then fuzz the parsers with cargo-fuzz
    Fuzz {
        /// Run only this target
        #[arg(value_parser = fuzz::names())]
        target: Option<String>,
        /// The processor time for each target
        #[arg(long, default_value_t = 600)]
        seconds: u64,
    },
    /// Set up, then measure offload-cc against its speed goals
    Bench {
        /// Run only the rows whose names contain this
        filter: Option<String>,
    },
    /// Build the programs, and install them with their manual and their completions
    Install {
        /// The directory above `bin` and `share` [default: cargo's home]
        prefix: Option<PathBuf>,
    },
    /// Pack the programs, their manual and their completions into an archive, and print its path
    Dist {
        /// Where to put it [default: target/dist]
        directory: Option<PathBuf>,
    },
    /// Set up, then build self-checking programs to copy to a machine with an sm_90 GPU
    GpuKit {
        /// A new or empty directory for them [default: target/gpu-kit]
        directory: Option<PathBuf>,
    },
}

fn main() -> Result<()> {
    let task = Task::parse();
    let sdk_dir = SdkDir::locate()?;
    match task {
        Task::Sdk => {
            sdk_dir.set_up()?;
            println!("The SDKs are in {}", sdk_dir.root().display());
            Ok(())
        }
        Task::Corpus { large } => {
            sdk_dir.fetch(libraries::SMALL)?;
            if large {
                sdk_dir.fetch(libraries::LARGE)?;
            }
            println!("The corpus is in {}", sdk_dir.corpus().display());
            Ok(())
        }
        Task::Demo => {
            sdk_dir.set_up_only(demo::SDKS)?;
            demo::run(&sdk_dir, &build_release()?)
        }
        Task::Ci { repeats } => ci::run(&sdk_dir, repeats),
        Task::Compat => compat::run(&sdk_dir),
        Task::E2e { filter } => run(e2e::command()?.args(filter)),
        Task::Matrix => run(e2e::command()?.arg("matrix::").env(xtask::WHOLE_MATRIX, "1")),
        Task::Real(choice) => {
            sdk_dir.set_up_only(xtask::real::SDKS)?;
            if choice.verify || choice.pieces {
                sdk_dir.set_up_only(xtask::real::SDKS_OF_SAMPLES)?;
            }
            real_report::run(&sdk_dir, &build_release()?, &choice)
        }
        Task::Farm { buildgrid } => serve::run(&sdk_dir, buildgrid),
        Task::Fuzz { target, seconds } => {
            sdk_dir.set_up_only(fuzz::SDKS)?;
            fuzz::run(&sdk_dir, target.as_deref(), Duration::from_secs(seconds))
        }
        Task::Bench { filter } => {
            sdk_dir.set_up()?;
            bench::run(&sdk_dir, &build_release()?, &filter.unwrap_or_default())
        }
        Task::Install { prefix } => dist::install::run(prefix),
        Task::Dist { directory } => dist::run(&build_release()?, directory),
        Task::GpuKit { directory } => {
            sdk_dir.set_up_only(gpu_kit::SDKS)?;
            gpu_kit::run(&sdk_dir, &build_release()?, directory)
        }
    }
}
