//! `offload-edit` shrinks and merges the device code in finished files.

mod arguments;
mod choices;
mod output;
mod plan;

use std::io::{self, Write};
use std::process::ExitCode;

use anyhow::Result;
use clap::error::ErrorKind;
use clap::{CommandFactory, Parser};
use edit::{Packing, Request};
use formats::expand::Codec;
use indicatif::BinaryBytes;

use crate::arguments::{Arguments, Form};
use crate::plan::Plan;

fn main() -> ExitCode {
    let arguments = Arguments::parse();
    exec::before_dying(files::abandon_drafts);
    match run(&arguments) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            say(&format!("error: '{}': {error:#}", arguments.file.display()));
            ExitCode::FAILURE
        }
    }
}

fn run(arguments: &Arguments) -> Result<()> {
    let request = request(arguments);
    if arguments.dry_run {
        return choices::show(arguments, &request);
    }
    let plan = Plan::new(&arguments.file, &arguments.add, &request)?;
    let findings = &plan.findings;
    let mut notes = match &arguments.output {
        Some(destination) => output::write(&plan, destination)?,
        None => output::replace(&plan)?,
    };

    notes.extend(plan.notes(&request));
    notes.iter().for_each(|note| say(note));
    let [before, after] = plan.sizes().map(BinaryBytes);
    let (images_before, images_after) = (findings.images_before, findings.images_after);
    let _ = writeln!(
        io::stdout(),
        "size: {before} -> {after}; images: {images_before} -> {images_after}"
    );
    Ok(())
}

fn request(arguments: &Arguments) -> Request {
    let packing = match &arguments.compress {
        Some(forms) => Packing::Compressed {
            bundle_version: one_of(forms, [(Form::V2, 2), (Form::V3, 3)]),
            fatbin_codec: one_of(forms, [(Form::Lz4, Codec::Lz4), (Form::Zstd, Codec::Zstd)]),
        },
        None if arguments.decompress => Packing::Plain,
        None => Packing::AsItIs,
    };
    Request {
        keep: arguments.keep.clone(),
        drop: arguments.drop.clone(),
        allows_missing: arguments.allow_missing,
        moves_containers: arguments.move_containers,
        strips_debug: arguments.strip_debug,
        packing,
        level: arguments.level,
    }
}

fn one_of<T>(forms: &[Form], rivals: [(Form, T); 2]) -> Option<T> {
    let mut chosen = rivals.into_iter().filter(|(form, _)| forms.contains(form)).map(|it| it.1);
    let first = chosen.next();
    if chosen.next().is_some() {
        Arguments::command()
            .error(ErrorKind::ArgumentConflict, "--compress takes only one form for each vendor")
            .exit();
    }
    first
}

/// Names come from the input, and must not steer the terminal.
fn say(message: &str) {
    let _ = writeln!(io::stderr(), "offload-edit: {}", message.replace(char::is_control, "?"));
}
