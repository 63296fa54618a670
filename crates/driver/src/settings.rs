//! The driver's own settings. A flag wins over its variable.

use anyhow::{Context, Result};
use exec::Executor;
use options::{Opt, Request};
use reuse::Mode;
use toolchain::Environment;

use crate::ccache;

pub(crate) fn mode(request: &Request) -> Result<Mode> {
    const VARIABLE: &str = "OFFLOAD_INCREMENTAL";
    let verifies = std::env::var_os(VARIABLE).is_some_and(|value| value == "verify");
    let by_variable = || if verifies { Ok(true) } else { is_on(VARIABLE) };
    let is_asked_for = request.own_switch("offload-incremental").map_or_else(by_variable, Ok)?;
    // Another cache in front of us could hand an incremental object to an exact build.
    Ok(match is_asked_for && !ccache::may_keep_output() {
        false => Mode::Exact,
        true if verifies => Mode::Verify,
        true => Mode::Incremental,
    })
}

/// Whether a command that would go to clang whole is an error.
pub(crate) fn is_strict() -> Result<bool> {
    is_on("OFFLOAD_STRICT")
}

pub(crate) fn trusts_scan() -> Result<bool> {
    is_on("OFFLOAD_CACHE_TRUST_SCAN")
}

pub(crate) fn explains(request: &Request) -> Result<bool> {
    Ok(request.has(Opt::Explain) || is_on("OFFLOAD_EXPLAIN")?)
}

fn is_on(variable: &'static str) -> Result<bool> {
    Ok(cache::switch(variable)?.unwrap_or(false))
}

/// Whether the build may have started far more drivers than this machine has cores.
pub(crate) fn needs_a_seat() -> bool {
    remote::Settings::names_a_farm() && std::env::var_os(exec::SEAT_VARIABLE).is_none()
}

/// An executor with the user's limit on jobs.
pub(crate) fn executor(request: &Request, environment: &Environment) -> Result<Executor> {
    let executor = match (request.jobs, environment.variable("OFFLOAD_JOBS")) {
        (Some(limit), _) => Executor::new(limit)?,
        (None, Some(value)) => {
            let value = value.to_string_lossy();
            let invalid =
                || format!("invalid value '{value}' in OFFLOAD_JOBS; expected a positive number");
            Executor::new(value.trim().parse().ok().with_context(invalid)?)?
        }
        (None, None) => Executor::on_all_cores()?,
    };
    Ok(if needs_a_seat() { executor.with_seats() } else { executor })
}
