//! Command lines as LLVM's tools read them.

use std::env;
use std::ffi::OsString;
use std::os::unix::ffi::OsStrExt;
use std::process::ExitCode;

use anyhow::Result;
use clap::{Arg, Command, Parser};

use crate::flags;

/// Parses the process's arguments and runs `tool`. Any failure gives a message and exit status 1.
pub fn run<Args: Parser>(tool: fn(Args) -> Result<()>) -> ExitCode {
    let command = flags::command::<Args>();
    let name = command.get_name().to_owned();
    exec::before_dying(files::abandon_drafts);
    let Err(error) = parse(command).and_then(tool) else { return ExitCode::SUCCESS };
    match error.downcast::<clap::Error>() {
        Ok(help) if !help.use_stderr() => help.exit(),
        Ok(usage) => eprint!("{name}: {usage}"),
        Err(error) => eprintln!("{name}: error: {error:#}"),
    }
    ExitCode::FAILURE
}

fn parse<Args: Parser>(mut command: Command) -> Result<Args> {
    command.build();
    let mut arguments = env::args_os();
    let program = arguments.next();
    let arguments = options::expand_response_files(arguments)?;
    let arguments: Vec<_> =
        arguments.into_iter().map(|argument| with_two_dashes(argument, &command)).collect();
    let matches = command.try_get_matches_from(program.into_iter().chain(arguments))?;
    Ok(Args::from_arg_matches(&matches)?)
}

/// LLVM's long flags take one dash or two, and clap's take two.
fn with_two_dashes(argument: OsString, command: &Command) -> OsString {
    let Some(flag) = argument.as_bytes().strip_prefix(b"-") else { return argument };
    let name = flag.split(|&byte| byte == b'=').next().unwrap_or(flag);
    let is_short = |arg: &Arg| arg.get_short().is_some_and(|short| name == [short as u8]);
    let is_name = name.first().is_some_and(|&first| first != b'-' && !first.is_ascii_digit());
    if !is_name || command.get_arguments().any(is_short) {
        return argument;
    }
    ["-".into(), argument].into_iter().collect()
}
