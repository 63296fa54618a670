//! `offload-cc`, which is also `offload-c++`: wiring and diagnostics, and little else.

mod checks;
mod console;
mod runner;

use std::io::Read;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, ExitCode};

use anyhow::{Context, Result, bail};
use exec::Executor;
use graph::Graph;
use link::Scanner;
use options::{Goal, Opt, Personality, Report, Request};
use target::Model;
use toolchain::{Build, Compiler, Environment};
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

use runner::Runner;

fn main() -> ExitCode {
    let Err(error) = run() else { return ExitCode::SUCCESS };
    if let Some(toolchain::Error::Job(job)) = error.downcast_ref()
        && let Some(signal) = job.signal()
    {
        exec::die_by(signal);
    }
    console::error(format_args!("{error:#}"));
    ExitCode::FAILURE
}

fn run() -> Result<()> {
    let environment = Environment::current();
    start_log(&environment)?;
    let mut words = std::env::args_os();
    let name = words.next().unwrap_or_default();
    let is_cxx = Path::new(&name).file_name().is_some_and(|it| it.to_string_lossy().contains("++"));
    let mut request =
        options::parse(if is_cxx { Personality::Cxx } else { Personality::C }, words)?;

    let mut scanner = Scanner::default();
    let mut models: Vec<Model> = request.models().collect();
    let mut offloads = !models.is_empty() || request.has(Opt::OffloadLink);
    if !offloads && request.goal == Goal::Link && !request.is_probe() {
        let survey = toolchain::survey_request(&request, &environment, &mut scanner)?;
        // A configuration file may add libraries, which only clang's own link command shows.
        offloads = survey.has_device_code() || request.has(Opt::ConfigFile);
        models.extend(survey.models());
    }
    let is_sycl = models.contains(&Model::Sycl);
    // The phases need no compiler, so that there is none is an error only later.
    let compiler = Compiler::find(&request, &environment, is_sycl);
    if is_sycl && compiler.as_ref().is_ok_and(|compiler| !compiler.is_dpcpp()) {
        request.use_upstream_sycl()?;
    }
    let shows_graph = request.report == Some(Report::Phases) || request.has(Opt::GraphFile);
    if request.is_probe() || !(offloads || shows_graph) {
        return hand_over(&compiler?, &request);
    }

    request.warnings.iter().for_each(console::warning);
    checks::inputs(&request)?;
    let graph = Graph::build(&request)?;
    if let Some(path) = request.path(Opt::GraphFile) {
        std::fs::write(path, graph.dot())
            .with_context(|| format!("cannot write '{}'", path.display()))?;
    }
    if request.report == Some(Report::Phases) {
        console::write(graph.phases().as_bytes());
        return Ok(());
    }
    let compiler = compiler?;
    if !offloads {
        return hand_over(&compiler, &request);
    }

    let mut stdin = Vec::new();
    if request.report.is_none() && request.sources().any(|source| source.is_stdin()) {
        std::io::stdin().read_to_end(&mut stdin).context("cannot read standard input")?;
    }
    let mut runner = Runner::new(executor(&request, &environment)?, &request);
    let build = Build {
        request: &request,
        graph: &graph,
        compiler: &compiler,
        environment: &environment,
        stdin: &stdin,
    };
    let result = build.run(&mut scanner, &mut runner);
    let lacks_header = || {
        [&b"fatal error: 'sycl/"[..], b"fatal error: 'CL/sycl"]
            .iter()
            .any(|it| runner.last_said(it))
    };
    if result.is_err() && request.is_upstream_sycl && lacks_header() {
        bail!(
            "upstream clang has no SYCL headers or runtime; this program needs DPC++, named with '--offload-clang=' or OFFLOAD_CLANG"
        );
    }
    result?;
    runner.finish()
}

/// Becomes clang, for a command with no offloading in it.
fn hand_over(compiler: &Compiler, request: &Request) -> Result<()> {
    let words = compiler.command(request);
    let error = Command::new(&words[0]).args(&words[1..]).args(&request.plain_words).exec();
    Err(error).with_context(|| format!("cannot run '{}'", words[0].display()))
}

fn executor(request: &Request, environment: &Environment) -> Result<Executor> {
    let limit = match (request.jobs, environment.variable("OFFLOAD_JOBS")) {
        (Some(limit), _) => limit,
        (None, Some(value)) => value.to_string_lossy().trim().parse().ok().with_context(|| {
            format!(
                "invalid value '{}' in OFFLOAD_JOBS; expected a positive number",
                value.display()
            )
        })?,
        (None, None) => return Ok(Executor::on_all_cores()?),
    };
    Ok(Executor::new(limit)?)
}

fn start_log(environment: &Environment) -> Result<()> {
    if let Some(filter) = environment.variable("OFFLOAD_LOG") {
        let filter: Targets =
            filter.to_string_lossy().parse().context("invalid filter in OFFLOAD_LOG")?;
        let lines = tracing_subscriber::fmt::layer()
            .with_writer(std::io::stderr)
            .with_timer(tracing_subscriber::fmt::time::uptime());
        tracing_subscriber::registry().with(lines).with(filter).init();
    }
    Ok(())
}
