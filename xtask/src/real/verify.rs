//! Building a source with `OFFLOAD_INCREMENTAL=verify`.

use anyhow::{Result, ensure};

use super::{Compile, Site};

/// What the driver has said about the compilations of one source.
pub struct Verified {
    /// How many used a preamble, and meant the same without it.
    pub with_preamble: usize,
    /// Its explanations for the others.
    pub remarks: Vec<String>,
}

/// Runs one of our compiles. Fails if a preamble has changed its meaning.
pub fn verify(site: &Site, compile: &Compile) -> Result<Verified> {
    let mut command = compile.command(site)?;
    let output =
        command.env("OFFLOAD_INCREMENTAL", "verify").env("OFFLOAD_EXPLAIN", "1").output()?;
    let said = String::from_utf8_lossy(&output.stderr);
    ensure!(output.status.success(), "{} is not verified:\n{said}", compile.source.display());
    let marks = ["preamble of '", "no preamble", "not incremental", "not cached", "an exact build"];
    let is_a_verdict = |line: &&str| marks.iter().any(|it| line.contains(it));
    let lines = said.lines().filter(is_a_verdict);
    let (verified, others): (Vec<_>, Vec<_>) =
        lines.partition(|line| line.contains("; used a preamble"));
    Ok(Verified {
        with_preamble: verified.len(),
        remarks: others.into_iter().map(String::from).collect(),
    })
}
