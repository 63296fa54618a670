//! Command lines as LLVM's tools read them.

use std::any::TypeId;
use std::env;
use std::ffi::OsString;
use std::fmt::Display;
use std::os::unix::ffi::OsStrExt;
use std::process::ExitCode;
use std::str::FromStr;

use anyhow::{Result, anyhow};
use clap::builder::BoolishValueParser;
use clap::{Arg, ArgAction, Command, Parser};

/// Which LLVM an output is for, where releases differ.
#[derive(clap::Args)]
pub struct Release {
    /// Write exactly what the tool of this LLVM release would [env: OFFLOAD_LLVM_VERSION]
    #[arg(long, value_name = "MAJOR")]
    llvm_version: Option<u32>,
}

impl Release {
    /// The major version, if the user chose one.
    pub fn major(&self) -> Result<Option<u32>> {
        self.llvm_version.map_or_else(|| variable("OFFLOAD_LLVM_VERSION"), |major| Ok(Some(major)))
    }
}

/// The value of an environment variable that is set and not empty.
pub fn variable<T: FromStr<Err: Display>>(name: &str) -> Result<Option<T>> {
    let Some(value) = env::var_os(name).filter(|value| !value.is_empty()) else { return Ok(None) };
    let value = value.to_string_lossy();
    value.parse().map(Some).map_err(|cause| anyhow!("invalid value '{value}' for {name}: {cause}"))
}

/// Parses the process's arguments and runs `tool`. Any failure gives a message and exit status 1.
pub fn run<Args: Parser>(tool: fn(Args) -> Result<()>) -> ExitCode {
    let command = Args::command().args_override_self(true).mut_args(with_optional_truth);
    let name = command.get_name().to_owned();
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
    let mut words = env::args_os();
    let program = words.next();
    let words = options::expand_response_files(words)?;
    let words: Vec<_> = words.into_iter().map(|word| with_two_dashes(word, &command)).collect();
    Ok(Args::from_arg_matches(&command.try_get_matches_from(program.into_iter().chain(words))?)?)
}

/// LLVM lets a switch have a value, as in `-compress=false`.
fn with_optional_truth(arg: Arg) -> Arg {
    if arg.get_value_parser().type_id() != TypeId::of::<bool>() {
        return arg;
    }
    let default = matches!(arg.get_action(), ArgAction::SetTrue).then_some("false");
    arg.action(ArgAction::Set)
        .value_parser(BoolishValueParser::new())
        .value_name("BOOL")
        .num_args(0..=1)
        .require_equals(true)
        .default_missing_value("true")
        .default_values(default)
        .hide_default_value(true)
        .hide_possible_values(true)
}

/// LLVM's long flags take one dash or two, and clap's take two.
fn with_two_dashes(word: OsString, command: &Command) -> OsString {
    let Some(flag) = word.as_bytes().strip_prefix(b"-") else { return word };
    let name = flag.split(|&byte| byte == b'=').next().unwrap_or(flag);
    let is_short = |arg: &Arg| arg.get_short().is_some_and(|short| name == [short as u8]);
    let is_name = name.first().is_some_and(|&first| first != b'-' && !first.is_ascii_digit());
    if !is_name || command.get_arguments().any(is_short) {
        return word;
    }
    ["-".into(), word].into_iter().collect()
}
