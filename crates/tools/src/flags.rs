//! What both tools' flags have in common. `cargo xtask dist` includes this file, for the manual.

use std::any::TypeId;
use std::env;
use std::fmt::Display;
use std::str::FromStr;

use anyhow::{Result, anyhow};
use clap::builder::BoolishValueParser;
use clap::{Arg, ArgAction, Command, CommandFactory};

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

/// A tool's flags, which may be repeated as LLVM's may.
pub(crate) fn command<Args: CommandFactory>() -> Command {
    Args::command().args_override_self(true).mut_args(with_optional_truth)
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
