//! `offload-cc`, which is also `offload-c++`: wiring and diagnostics, and little else.

mod caching;
mod ccache;
mod checks;
mod companion;
mod console;
mod diagnostics;
mod dry_run;
mod handover;
mod hipcc;
mod invocation;
mod other_compiler;
mod process;
mod progress;
mod quoting;
mod replay;
mod runner;
mod settings;
mod timeline;
mod words;

use std::io::{Read, Write};
use std::process::ExitCode;

use anyhow::{Context, Result};
use graph::Graph;
use options::{Goal, Opt, Report};
use toolchain::{Build, Compiler, Environment};

use invocation::{CommandLine, Invocation};
use runner::Runner;
use timeline::Timeline;
use words::Words;

fn main() -> ExitCode {
    start(&Environment::current()).unwrap_or_else(|error| {
        if let Some(toolchain::Error::Job(job)) = error.downcast_ref()
            && let Some(signal) = job.signal()
        {
            exec::die_by(signal);
        }
        console::error(format_args!("{error:#}"));
        ExitCode::FAILURE
    })
}

/// Tells the ways in apart.
fn start(environment: &Environment) -> Result<ExitCode> {
    if let Some(reply) = environment.reply_to_ourselves() {
        print(reply)?;
    } else if let Some(tool) = companion::named() {
        companion::run(tool, environment)?;
    } else if let Some(copy) = hipcc::copy(environment) {
        hipcc::record(copy)?;
    } else {
        let mut words = Words::new(std::env::args_os(), environment);
        if words.launches_hipcc() {
            match hipcc::translate(words, environment)? {
                hipcc::Outcome::Command(for_clang) => words = for_clang,
                hipcc::Outcome::Ended(code) => return Ok(code),
            }
        }
        compile(words, environment)?;
    }
    Ok(ExitCode::SUCCESS)
}

fn compile(words: Words, environment: &Environment) -> Result<()> {
    if let Some(launched) = &words.launched
        && !Compiler::can_drive(launched, environment)
    {
        return other_compiler::run(launched, &words, environment);
    }
    let (line, mut stdin) = (CommandLine::new(words, environment)?, Vec::new());
    drive(&line, &mut stdin, environment)
        .or_else(|error| handover::or_fail(error, &line, &stdin, environment))
}

/// Carries the command out, or runs clang if it has no offloading in it.
fn drive(line: &CommandLine, stdin: &mut Vec<u8>, environment: &Environment) -> Result<()> {
    let invocation = Invocation::new(line, environment);
    let is_plain = invocation.as_ref().is_ok_and(|it| !it.offloads);
    let ccache::Answer::Run(for_ccache) = ccache::answer(&line.outline, is_plain)? else {
        return Ok(());
    };
    let invocation = invocation?;
    let request = &invocation.request;
    if request.has(Opt::Help) && line.words.launched.is_none() {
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
            return build(invocation, &graph, stdin, environment);
        }
    }
    let mut words = line.words.launchers.clone();
    words.extend(invocation.compiler?.plain_command(request, environment));
    words.extend(for_ccache);
    process::replace_with(&mut process::command(&words))
}

fn build(
    invocation: Invocation,
    graph: &Graph,
    stdin: &mut Vec<u8>,
    environment: &Environment,
) -> Result<()> {
    let Invocation { request, compiler, mut scanner, .. } = invocation;
    let (request, compiler) = (&request, &compiler?);
    if request.report.is_none() && request.sources().any(|source| source.is_stdin()) {
        std::io::stdin().read_to_end(stdin).context("cannot read standard input")?;
    }
    let mut runner = Runner::new(settings::executor(request, environment)?, request, environment)?;
    let timeline = Timeline::start(environment)?;
    // Preprocessed text may be on its way to the same terminal.
    let progress = (console::is_terminal() && request.goal > Goal::Preprocess)
        .then(|| progress::show(&timeline));

    let build =
        Build { request, graph, compiler, environment, stdin, has_colours: console::has_colours() };
    let result = build.run(&mut scanner, &mut runner);
    // Exiting unmaps the inputs all at once, which is cheaper.
    std::mem::forget(scanner);
    drop(progress);
    let traced =
        request.path(Opt::TraceFile).map(|path| files::write(path, timeline.trace().as_bytes()));
    runner.finish(result)?;
    Ok(traced.unwrap_or(Ok(()))?)
}

fn print(text: &str) -> Result<()> {
    std::io::stdout().write_all(text.as_bytes()).context("cannot write to standard output")
}
