//! End-to-end cases: the release binaries against real compilers. Run them with `cargo xtask e2e`.

#![expect(clippy::unwrap_used, reason = "a panic is how a case fails")]

mod cases;
mod harness;

use std::process::ExitCode;
use std::sync::Arc;

use libtest_mimic::Arguments;
use signal_hook::consts::SIGINT;
use xtask::sdk::Sdk;

fn main() -> anyhow::Result<ExitCode> {
    // A shell's background job ignores SIGINT, and so would the programs that cases interrupt.
    signal_hook::flag::register_conditional_default(SIGINT, Arc::new(true.into()))?;
    let sdk = Sdk::locate()?;
    let trials = cases::all().map(|case| case.trial(sdk.clone())).collect();
    Ok(libtest_mimic::run(&Arguments::from_args(), trials).exit_code())
}
