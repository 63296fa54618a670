//! Gives clang, whole, a command that we could not plan.

use std::ffi::OsString;
use std::io::{Seek, Write};
use std::os::unix::ffi::OsStrExt;

use anyhow::{Context, Error, Result, bail};
use options::{Opt, Request};
use toolchain::{Compiler, Environment, Handover};

use crate::invocation::CommandLine;
use crate::process::{command, replace_with};
use crate::{caching, checks, console, settings};

/// Why there is no plan.
enum Cause {
    /// We know that we do not model this kind of command.
    Unmodelled(String),
    /// It looks like a mistake, but clang is the judge of that.
    Doubtful,
    /// We lack a tool or a library that clang may do without.
    Lacking,
}

impl Cause {
    /// `None` for a failure that clang would share, or that keeps it from a wrong result.
    fn of(error: &Error) -> Option<Self> {
        use toolchain::Error::*;
        match error.downcast_ref() {
            Some(Unsupported(what)) => Some(Self::Unmodelled(what.clone())),
            Some(Answer { problem, .. }) => {
                Some(Self::Unmodelled(format!("a plan that we cannot follow: {problem}")))
            }
            Some(Options(error)) => Self::of_options(error),
            Some(Clang(_) | Target(_) | NoDpcpp(Some(_))) => Some(Self::Doubtful),
            Some(Missing { .. }) => Some(Self::Lacking),
            Some(_) => None,
            None if error.is::<graph::Error>() => Some(Self::Doubtful),
            None => Self::of_options(error.downcast_ref()?),
        }
    }

    fn of_options(error: &options::Error) -> Option<Self> {
        use options::Error::*;
        match error {
            Unsupported(what) => Some(Self::Unmodelled(what.clone())),
            // Clang's driver accepts these, and one of its tools then fails with a worse message.
            MarchList(_) | OldCodeObject(_) => None,
            // Without their contents, we could not tell what clang would leave out.
            ResponseFile { .. } | ResponseFileDepth { .. } | ResponseFileSize { .. } => None,
            _ => Some(Self::Doubtful),
        }
    }

    /// What `offload-cache` counts it under.
    fn reason(&self) -> &str {
        match self {
            Self::Unmodelled(what) => what,
            Self::Doubtful => "a command line that only clang accepts",
            Self::Lacking => "a missing tool or library",
        }
    }
}

/// Replaces this process with clang if `error` calls for that, and otherwise returns it.
/// `stdin` is what we have read from standard input.
pub(crate) fn or_fail(
    error: Error,
    command_line: &CommandLine,
    stdin: &[u8],
    environment: &Environment,
) -> Result<()> {
    let Some(cause) = Cause::of(&error) else { return Err(error) };
    let (outline, is_unmodelled) = (&command_line.outline, matches!(cause, Cause::Unmodelled(_)));
    match settings::is_strict()? {
        true if is_unmodelled => bail!("{error}, and OFFLOAD_STRICT forbids handing it to clang"),
        true => return Err(error),
        false => {}
    }
    let compiler = match compiler(command_line, environment) {
        Ok(compiler) => compiler,
        Err(absence) if is_unmodelled => return Err(absence.into()),
        Err(_) => return Err(error),
    };
    checks::not_overwritten(options::inputs(&outline.plain_words), outline)?;
    let handover = Handover::ask(&compiler, outline, arguments(command_line), environment);
    if !is_unmodelled && !handover.is_accepted {
        return Err(error);
    }
    if let Some(loss) = handover.loss(outline, environment) {
        bail!("{error}; clang would take the command, but leave out {loss}");
    }

    let message = format!("the command goes to clang whole: {error}");
    match cause {
        Cause::Lacking => console::warning(message),
        _ if settings::explains(outline)? => console::note(message),
        _ => {}
    }
    caching::count_handover(cause.reason(), outline)?;
    let mut clang = command(&handover.command);
    if !stdin.is_empty() {
        clang.stdin(replayed(stdin).context("cannot keep standard input for clang")?);
    }
    // If the compiler is a link to ccache, that would miss the headers that only a device reads.
    replace_with(clang.env("CCACHE_DISABLE", "1"))
}

/// Upstream's clang knows SYCL from release 22. An earlier one takes `-fsycl`, and builds no kernel.
fn compiler(given: &CommandLine, environment: &Environment) -> Result<Compiler, toolchain::Error> {
    given.compiler(environment).or_else(|absence| {
        let is_named = matches!(absence, toolchain::Error::NoDpcpp(Some(_)));
        let upstream = Compiler::find(&given.outline, environment, false).ok();
        upstream.filter(|clang| is_named && clang.major() >= 22).ok_or(absence)
    })
}

/// Some builds of clang 21 take only the first processor of a list, so each gets a flag of its own.
fn arguments(command_line: &CommandLine) -> Vec<OsString> {
    let lists = Vec::from_iter(processor_lists(&command_line.outline));
    if lists.is_empty() {
        return command_line.for_clang();
    }
    let mut arguments = Vec::<OsString>::new();
    for arg in &command_line.outline.plain_words {
        // After `-Xarch_device` and its like, there is room for one argument only.
        let is_value = arguments.last().is_some_and(|it| it.as_bytes().starts_with(b"-X"));
        match arg.to_str().and_then(|it| it.split_once('=')) {
            Some((flag, list)) if lists.contains(&arg) && !is_value => {
                arguments.extend(list.split(',').map(|name| format!("{flag}={name}").into()))
            }
            _ => arguments.push(arg.clone()),
        }
    }
    arguments
}

fn processor_lists(outline: &Request) -> impl Iterator<Item = &OsString> {
    let flags =
        outline.occurrences(Opt::OffloadArch).chain(outline.occurrences(Opt::NoOffloadArch));
    flags.filter(|flag| flag.value.as_bytes().contains(&b',')).map(|flag| &flag.words[0])
}

fn replayed(text: &[u8]) -> std::io::Result<std::fs::File> {
    let mut file = tempfile::tempfile()?;
    file.write_all(text)?;
    file.rewind()?;
    Ok(file)
}
