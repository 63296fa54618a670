//! Ending this process by becoming another program.

use std::ffi::{OsStr, OsString};
use std::fs;
use std::os::unix::fs::FileTypeExt;
use std::os::unix::process::CommandExt;
use std::process::Command;

use anyhow::{Context, Result};
use options::{Goal, Personality};

use crate::settings;

/// `args` are a program and its arguments.
pub(crate) fn command(args: &[OsString]) -> Command {
    let mut command = Command::new(&args[0]);
    command.args(&args[1..]);
    command
}

/// Returns only if that fails.
pub(crate) fn replace_with(command: &mut Command) -> Result<()> {
    if settings::needs_a_seat() && only_computes(command) {
        exec::take_a_seat();
        command.env(exec::SEAT_VARIABLE, "1");
    }
    replace_without_a_seat(command)
}

/// For a program that starts a driver again, which then takes the seats that it needs.
pub(crate) fn replace_without_a_seat(command: &mut Command) -> Result<()> {
    exec::count_as_a_job();
    let error = command.exec();
    Err(error).with_context(|| format!("cannot run '{}'", command.get_program().display()))
}

/// A program in a pipeline waits for the others, so neither it nor they may wait for a seat. Nor need a query.
fn only_computes(command: &Command) -> bool {
    let is_a_pipe =
        |arg: &OsStr| arg == "-" || fs::metadata(arg).is_ok_and(|it| it.file_type().is_fifo());
    let request = options::parse(Personality::Cxx, command.get_args().map(OsString::from));
    let only_prints = request
        .is_ok_and(|it| it.is_probe() || matches!(it.goal, Goal::Dependencies | Goal::Preprocess));
    !only_prints && !command.get_args().any(is_a_pipe)
}
