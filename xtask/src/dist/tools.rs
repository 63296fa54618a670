//! The command lines of the programs that use clap, from the files that define them.

#![expect(dead_code, unreachable_pub, reason = "the programs use more of their files than we do")]

#[path = "../../../crates/tools/src/bin/offload-bundler/args.rs"]
mod bundler;
#[path = "../../../crates/cache/src/bin/offload-cache/arguments.rs"]
mod cache;
#[path = "../../../crates/dump/src/arguments/definition.rs"]
mod dump;
#[path = "../../../crates/tools/src/flags.rs"]
mod flags;
#[path = "../../../crates/tools/src/bin/offload-packager/args.rs"]
mod packager;

use std::path::Path;

use anyhow::{Context, Result};
use clap::{Command, CommandFactory};
use clap_complete::Shell;

use flags::Release;

// These two enums cannot be included without the rest of offload-dump, so it is asked for their values.
type Kind = String;
type Sort = String;

pub(super) fn commands(binaries: &Path) -> Result<[Command; 4]> {
    let mut dump = dump::Arguments::command();
    for flag in ["kind", "sort"] {
        let values = values_of(&binaries.join(dump.get_name()), flag)?;
        dump = dump.mut_arg(flag, |arg| arg.value_parser(values));
    }
    Ok([
        dump,
        cache::Arguments::command(),
        flags::command::<bundler::Args>(),
        flags::command::<packager::Args>(),
    ])
}

/// Clap's script for a shell, mended where it does not work.
pub(super) fn completion(tool: &mut Command, shell: Shell) -> Result<String> {
    let name = tool.get_name().to_owned();
    let mut script = Vec::new();
    clap_complete::generate(shell, tool, &name, &mut script);
    let script = String::from_utf8(script)?;
    Ok(match shell {
        // Half of its labels take the dash in the program's name for a subcommand.
        Shell::Bash => script.replace(&name.replace('-', "__subcmd__"), &name.replace('-', "__")),
        // The bundler's `--###` would start a comment.
        Shell::Fish => script.replace("-l ###", "-l '###'"),
        _ => script,
    })
}

/// What a program offers when a flag's value is missing.
fn values_of(program: &Path, flag: &str) -> Result<Vec<&'static str>> {
    let said = std::process::Command::new(program).arg(format!("--{flag}")).output()?.stderr;
    let said = String::from_utf8(said)?.leak();
    let list = said.split_once("[possible values: ").and_then(|(_, rest)| rest.split_once(']'));
    Ok(list.with_context(|| format!("--{flag} offers no values"))?.0.split(", ").collect())
}
