//! End-to-end cases: our binaries against real compilers. Run them with `cargo xtask e2e`.

#![expect(clippy::unwrap_used, reason = "a panic is how a case fails")]

mod cases;
mod harness;

use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;

use anyhow::Context;
use libtest_mimic::Arguments;
use xtask::sdk::Sdk;

use harness::{Supervisor, assigned_case};

fn main() -> anyhow::Result<ExitCode> {
    let sdk = Sdk::locate()?;
    if let Some((name, directory)) = assigned_case() {
        let case = cases::all().find(|case| case.name() == name).context("no such case")?;
        return case.run_here(sdk, directory);
    }
    let times = std::env::var_os(xtask::TIMES).map(PathBuf::from);
    let supervisor = Arc::new(Supervisor::new(times.as_deref())?);
    let trials = cases::all().map(|case| case.trial(sdk.clone(), supervisor.clone())).collect();
    Ok(libtest_mimic::run(&Arguments::from_args(), trials).exit_code())
}
