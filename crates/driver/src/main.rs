//! `offload-cc`, which is also `offload-c++`: wiring and diagnostics, and little else.

mod argv;
mod build;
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
mod reporter;
mod settings;
mod timeline;

use std::io::{Read, Write};
use std::process::ExitCode;

use anyhow::{Context, Result};
use exec::Executor;
use graph::Graph;
use job::{Plan, Role};
use options::{Goal, Opt, Report, Request};
use toolchain::{Build, Compiler, Environment};

use argv::Argv;
use invocation::{CommandLine, Invocation};
use timeline::Timeline;

fn main() -> ExitCode {
    start(&Environment::of_this_process(job::capture)).unwrap_or_else(|error| {
        if let Some(toolchain::Error::Job(job)) = error.downcast_ref()
            && let Some(signal) = job.signal()
        {
            exec::die_by(signal);
        }
        console::error(format_args!("{error:#}"));
        ExitCode::FAILURE
    })
}

/// Dispatches on the name and the environment that this process was started with.
fn start(environment: &Environment) -> Result<ExitCode> {
    if let Some(reply) = environment.reply_to_ourselves() {
        print(reply)?;
    } else if let Some(tool) = companion::named() {
        companion::run(tool, environment)?;
    } else if let Some(copy) = hipcc::copy(environment) {
        hipcc::record(copy)?;
    } else {
        let mut argv = Argv::new(std::env::args_os(), environment);
        if argv.launches_hipcc() {
            match hipcc::translate(argv, environment)? {
                hipcc::Outcome::Command(for_clang) => argv = for_clang,
                hipcc::Outcome::Ended(code) => return Ok(code),
            }
        }
        compile(argv, environment)?;
    }
    Ok(ExitCode::SUCCESS)
}

fn compile(argv: Argv, environment: &Environment) -> Result<()> {
    if let Some(launched) = &argv.launched
        && !Compiler::can_drive(launched, environment)
    {
        return other_compiler::run(launched, &argv, environment);
    }
    let (command_line, mut stdin) = (CommandLine::new(argv, environment)?, Vec::new());
    drive(&command_line, &mut stdin, environment)
        .or_else(|error| handover::or_fail(error, &command_line, &stdin, environment))
}

/// Carries the command out, or runs clang if it has no offloading in it.
fn drive(command_line: &CommandLine, stdin: &mut Vec<u8>, environment: &Environment) -> Result<()> {
    let invocation = Invocation::new(command_line, environment);
    let is_plain = invocation.as_ref().is_ok_and(|it| !it.offloads);
    let ccache::Decision::Run(for_ccache) = ccache::decide(&command_line.outline, is_plain)? else {
        return Ok(());
    };
    let invocation = invocation?;
    let request = &invocation.request;
    if request.has(Opt::Help) && command_line.argv.launched.is_none() {
        return print(include_str!("help.txt"));
    }
    if request.has(Opt::Doctor) {
        let report = toolchain::diagnose(request, environment) + caching::advice()?;
        let compiler = invocation.compiler.as_ref().ok().map(|it| it.path());
        return print(&(report + &remote::diagnose(compiler)?));
    }

    let shows_graph = request.report == Some(Report::Phases) || request.has(Opt::GraphFile);
    if invocation.offloads || (shows_graph && !request.is_probe()) {
        request.warnings.iter().for_each(console::warning);
        checks::inputs(request)?;
        let graph = Graph::build(request)?;
        // A link's graph is written again when its device links are known, but a stream takes only one.
        let is_redrawn = request.goal == Goal::Link
            && request.report != Some(Report::Phases)
            && invocation.offloads
            && invocation.compiler.is_ok();
        if !(is_redrawn && request.path(Opt::GraphFile).is_some_and(Executor::is_stream)) {
            write_graph(request, &graph, &Plan::default())?;
        }
        if request.report == Some(Report::Phases) {
            console::write(graph.phases().as_bytes());
            return Ok(());
        }
        if invocation.offloads {
            return build(invocation, &graph, stdin, environment);
        }
    }
    let mut args = command_line.argv.launchers.clone();
    args.extend(invocation.compiler?.plain_command(request, environment));
    args.extend(for_ccache);
    process::replace_with(&mut process::command(&args))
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
    let executor = settings::executor(request, environment)?;
    let timeline = Timeline::start(environment)?;

    let build =
        Build { request, graph, compiler, environment, stdin, has_colours: console::has_colours() };
    let mut plan = Plan::default();
    let mut run = || {
        build::run(settings::mode(request)?, Vec::new(), &build, &mut scanner, &executor, &mut plan)
    };
    // Preprocessed text may be on its way to the same terminal.
    let shows_progress = console::is_terminal() && request.goal > Goal::Preprocess;
    let result = if shows_progress { progress::shown_during(&timeline, run) } else { run() };
    // Exiting unmaps the inputs all at once, which is cheaper.
    std::mem::forget(scanner);
    let traced =
        request.path(Opt::TraceFile).map(|path| files::write(path, timeline.trace().as_bytes()));
    let drawn = (request.goal == Goal::Link).then(|| write_graph(request, graph, &plan));
    result.and(drawn.unwrap_or(Ok(())))?;
    Ok(traced.unwrap_or(Ok(()))?)
}

/// `--offload-graph`, with the device links that `plan` has.
fn write_graph(request: &Request, graph: &Graph, plan: &Plan) -> Result<()> {
    let Some(path) = request.path(Opt::GraphFile) else { return Ok(()) };
    let links = plan.jobs().iter().filter_map(|job| match job.role {
        Role::DeviceLink(model) => Some((model, job.target.as_ref()?)),
        _ => None,
    });
    Ok(files::write(path, graph.dot_with_device_links(&links.collect()).as_bytes())?)
}

fn print(text: &str) -> Result<()> {
    std::io::stdout().write_all(text.as_bytes()).context("cannot write to standard output")
}
