//! Running the programs that a task needs, with errors that say which one failed.

use std::io::{Read, Seek};
use std::iter::Sum;
use std::process::{Command, Stdio};
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use wait4::Wait4;

/// Variables through which make and cargo advertise a jobserver.
pub const JOBSERVER_VARIABLES: [&str; 3] = ["CARGO_MAKEFLAGS", "MAKEFLAGS", "MFLAGS"];

/// Runs a command on the terminal.
pub fn run(command: &mut Command) -> Result<()> {
    let status = command.status().with_context(|| format!("cannot start `{}`", show(command)))?;
    ensure!(status.success(), "`{}` failed ({status})", show(command));
    Ok(())
}

/// Runs a command and returns its standard output. Its messages are shown only if it fails.
pub fn read(command: &mut Command) -> Result<String> {
    let output = command.output().with_context(|| format!("cannot start `{}`", show(command)))?;
    let stdout = String::from_utf8_lossy(&output.stdout);
    let stderr = String::from_utf8_lossy(&output.stderr);
    let status = output.status;
    ensure!(status.success(), "`{}` failed ({status})\n{stdout}{stderr}", show(command));
    Ok(stdout.into_owned())
}

/// What a command took, in seconds.
#[derive(Clone, Copy, Default)]
pub struct Cost {
    /// By the clock.
    pub wall: f64,
    /// User and system time, with that of every process that it started and waited for.
    pub cpu: f64,
}

impl Sum for Cost {
    fn sum<I: Iterator<Item = Self>>(costs: I) -> Self {
        costs.fold(Self::default(), |a, b| Self { wall: a.wall + b.wall, cpu: a.cpu + b.cpu })
    }
}

/// Runs a command and measures it. Its output is shown only if it fails.
pub fn cost(command: &mut Command) -> Result<Cost> {
    let mut log = tempfile::tempfile()?;
    command.stdin(Stdio::null()).stdout(log.try_clone()?).stderr(log.try_clone()?);
    cost_on_terminal(command).or_else(|error| {
        let mut output = Vec::new();
        log.rewind()?;
        log.read_to_end(&mut output)?;
        anyhow::bail!("{error:#}\n{}", String::from_utf8_lossy(&output))
    })
}

/// Runs a command on the terminal and measures it.
pub fn cost_on_terminal(command: &mut Command) -> Result<Cost> {
    let start = Instant::now();
    let end =
        command.spawn().with_context(|| format!("cannot start `{}`", show(command)))?.wait4()?;
    let wall = start.elapsed().as_secs_f64();
    ensure!(end.status.success(), "`{}` failed ({})", show(command), end.status);
    Ok(Cost { wall, cpu: (end.rusage.utime + end.rusage.stime).as_secs_f64() })
}

/// The program and its arguments, for people to read.
pub fn show(command: &Command) -> String {
    let arguments = std::iter::once(command.get_program()).chain(command.get_args());
    arguments.map(|argument| argument.to_string_lossy()).collect::<Vec<_>>().join(" ")
}
