//! `offload-cc`, which is also `offload-c++`: wiring and diagnostics, and little else.

mod caching;
mod checks;
mod console;
mod diagnostics;
mod dry_run;
mod invocation;
mod progress;
mod quoting;
mod replay;
mod runner;
mod settings;
mod timeline;

use std::ffi::OsString;
use std::io::{Read, Write};
use std::os::unix::process::CommandExt;
use std::process::{Command, ExitCode};

use anyhow::{Context, Result};
use graph::Graph;
use options::{Goal, Opt, Report};
use toolchain::{Build, Environment};

use invocation::{Invocation, Words};
use runner::Runner;
use timeline::Timeline;

fn main() -> ExitCode {
    let Err(error) = run(&Environment::current()) else { return ExitCode::SUCCESS };
    if let Some(toolchain::Error::Job(job)) = error.downcast_ref()
        && let Some(signal) = job.signal()
    {
        exec::die_by(signal);
    }
    console::error(format_args!("{error:#}"));
    ExitCode::FAILURE
}

fn run(environment: &Environment) -> Result<()> {
    let words = Words::of_process(environment);
    if let Some(launched) = &words.launched
        && !toolchain::Compiler::can_drive(launched, environment)
    {
        words.refuse_unlinked_device_code(launched, environment)?;
        return become_program([launched.clone()].into_iter().chain(words.words).collect());
    }
    let invocation = Invocation::new(&words, environment)?;
    let request = &invocation.request;
    if request.has(Opt::Help) && words.launched.is_none() {
        return print(include_str!("help.txt"));
    }
    if request.has(Opt::Doctor) {
        return print(&toolchain::diagnose(request, environment));
    }

    let shows_graph = request.report == Some(Report::Phases) || request.has(Opt::GraphFile);
    if invocation.offloads || (shows_graph && !request.is_probe()) {
        request.warnings.iter().for_each(console::warning);
        checks::inputs(request)?;
        let graph = Graph::build(request)?;
        if let Some(path) = request.path(Opt::GraphFile) {
            files::write(path, graph.dot().as_bytes())?;
        }
        if request.report == Some(Report::Phases) {
            console::write(graph.phases().as_bytes());
            return Ok(());
        }
        if invocation.offloads {
            return build(invocation, &graph, environment);
        }
    }
    become_program(invocation.compiler?.plain_command(request, environment))
}

fn build(invocation: Invocation, graph: &Graph, environment: &Environment) -> Result<()> {
    let Invocation { request, compiler, mut scanner, .. } = invocation;
    let (request, compiler) = (&request, &compiler?);
    let mut stdin = Vec::new();
    if request.report.is_none() && request.sources().any(|source| source.is_stdin()) {
        std::io::stdin().read_to_end(&mut stdin).context("cannot read standard input")?;
    }
    let mut runner = Runner::new(settings::executor(request, environment)?, request, environment)?;
    let timeline = Timeline::start(environment)?;
    // Preprocessed text may be on its way to the same terminal.
    let progress = (console::is_terminal() && request.goal > Goal::Preprocess)
        .then(|| progress::show(&timeline));

    let build = Build {
        request,
        graph,
        compiler,
        environment,
        stdin: &stdin,
        has_colours: console::has_colours(),
    };
    let result = build.run(&mut scanner, &mut runner);
    // Exiting unmaps the inputs all at once, which is cheaper.
    std::mem::forget(scanner);
    drop(progress);
    let traced =
        request.path(Opt::TraceFile).map(|path| files::write(path, timeline.trace().as_bytes()));
    runner.finish(result)?;
    Ok(traced.unwrap_or(Ok(()))?)
}

/// Replaces this process, for a command with no offloading in it.
fn become_program(words: Vec<OsString>) -> Result<()> {
    let error = Command::new(&words[0]).args(&words[1..]).exec();
    Err(error).with_context(|| format!("cannot run '{}'", words[0].display()))
}

fn print(text: &str) -> Result<()> {
    std::io::stdout().write_all(text.as_bytes()).context("cannot write to standard output")
}
