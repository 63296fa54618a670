//! The runner that sends a job to the farm, or else runs it here and says why.

use std::collections::HashMap;
use std::ffi::OsString;
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::{ExitStatus, Output};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant, SystemTime};

use cache::{Key, Outage, Store};
use exec::{Failure, MALLOC_TUNABLES, Outcome, Runner};
use job::{Job, Local, Program, ProgramKind, Role, Tool, Watched};
use reapi::{Action, Client, Finished, Patience};
use reuse::hermetic;
use toolchain::cc1::{Cc1, flags};
use toolchain::searches;

use crate::digests::Digests;
use crate::front_end::{self, FrontEnd};
use crate::settings::Settings;
use crate::shipment::{Shipment, Stay};
use crate::step::Step;
use crate::tools;

type Context<'a> = exec::Context<'a, Job>;

/// The kinds of [`Outage`]. Only the first keeps further jobs here.
const OF_THE_FARM: usize = 0;
const OF_ONE_JOB: usize = 1;

pub struct Farm {
    settings: Settings,
    client: Client,
    store: Option<Arc<Store>>,
    digests: Digests,
    /// The file whose lock is the turn to upload.
    turns: Option<PathBuf>,
    state: Mutex<State>,
}

struct State {
    outage: Outage,
    warning: Option<String>,
    /// With `OFFLOAD_REMOTE_ONLY`, this fails every later job, lest one of them make up for the first.
    trouble: Option<String>,
    /// The workers' path for each of our programs.
    tools: HashMap<PathBuf, String>,
}

/// Why the farm has not done a job.
enum Undone {
    Stays(Stay),
    Trouble(String),
    /// Its program has failed there, which may be the farm's fault or the source's.
    Failed(Output),
}

impl From<Stay> for Undone {
    fn from(reason: Stay) -> Self {
        Self::Stays(reason)
    }
}

impl Farm {
    /// `store` lets the commands of a build share what they learn. No connection is made yet.
    pub fn new(settings: Settings, store: Option<Arc<Store>>, scratch: &Path) -> Self {
        let server = Key::new("farm").with("the server", settings.endpoint.identity());
        let choices = settings.platform.iter().flat_map(|(name, value)| [name, value]);
        let choices = choices.chain(&settings.tool_dirs).map(|it| it.clone().into_bytes());
        let outage = Outage::load(&server.with_arguments(choices), store.as_deref());
        let own = scratch.join("uploads");
        let turns = match &store {
            Some(store) => store.fixed_file("uploads", "").ok(),
            None => std::fs::write(&own, "").ok().map(|()| own),
        };
        let state = State { outage, warning: None, trouble: None, tools: HashMap::new() };
        let (client, digests) =
            (Client::new(settings.endpoint.clone()), Digests::new(store.clone()));
        Self { settings, client, store, digests, turns, state: Mutex::new(state) }
    }

    /// Returns a warning if the farm has failed, and no other command has said so.
    pub fn finish(&self) -> Option<String> {
        self.state().warning.take()
    }

    /// What has gone wrong, if jobs may not run here instead.
    pub(crate) fn trouble(&self) -> Option<String> {
        self.state().trouble.clone()
    }

    fn send(&self, job: &Job, program: Program, context: &Context<'_>) -> Result<Outcome, Undone> {
        let args = job.arguments(|file| context.paths[file].into());
        if !self.settings.is_only && self.is_out() {
            return Err(Stay("the farm has failed within the last minute".into()).into());
        }
        let mut shipment = self.shipment(job, program, &args, context)?;
        let start = match self.settings.tool_dirs.is_empty() {
            true => tools::pack(args[0].as_ref(), &self.digests, &mut shipment)?,
            false => {
                // Otherwise the farm would answer with what an earlier compiler at that path has made.
                shipment.action.salt = tools::identity(args[0].as_ref(), &self.digests)?;
                vec![self.workers_tool(args[0].as_ref(), &shipment.action.arguments, context)?]
            }
        };
        shipment.action.arguments.splice(..0, start);
        shipment.action.variables.insert(MALLOC_TUNABLES.0.into(), MALLOC_TUNABLES.1.into());

        let result = self.execute(std::mem::take(&mut shipment.action), context);
        if !result.as_ref().is_ok_and(|it| it.exit_code == 0) && shipment.is_outdated() {
            return Err(Stay("one of its files changed while it was being sent".into()).into());
        }
        let finished = result?;
        if front_end::has_compared_file_times(&finished.stderr) {
            return Err(Stay(front_end::COMPARES_FILE_TIMES.into()).into());
        }
        let output = Output {
            status: ExitStatus::from_raw(
                i32::from(finished.exit_code.try_into().unwrap_or(u8::MAX)) << 8,
            ),
            stdout: shipment.localized(&finished.stdout),
            stderr: shipment.localized(&finished.stderr),
        };
        if !output.status.success() {
            return Err(Undone::Failed(output));
        }
        shipment.check(&finished)?;
        (shipment.deliver(&finished))
            .map_err(|(path, cause)| Stay(Failure::Write(path, cause).to_string()))?;
        let explanation = match self.client.endpoint.redacted(&finished.worker) {
            _ if finished.is_cached => "the farm had its result".into(),
            worker if worker.is_empty() => "ran on the farm".into(),
            worker => format!("ran on the farm, on '{worker}'"),
        };
        Ok(Outcome {
            output,
            explanation: Some(explanation),
            accesses: Some(shipment.accesses),
            time_elsewhere: Some(finished.duration),
        })
    }

    fn shipment(
        &self,
        job: &Job,
        program: Program,
        args: &[OsString],
        context: &Context<'_>,
    ) -> Result<Shipment, Stay> {
        if let Some(name) = searches::program_variables()
            .find(|it| std::env::var_os(it).is_some_and(|it| !it.is_empty()))
        {
            return Err(Stay(format!("{name} is set")));
        }
        let round_trip =
            if self.settings.is_only { Duration::ZERO } else { self.settings.round_trip };
        let generated = &context.paths.generated_inputs();
        if program.kind != ProgramKind::Cc1 {
            let outputs =
                Vec::from_iter(job.outputs.iter().map(|&file| context.paths[file].into()));
            hermetic::admit_step(program, args, &outputs).map_err(Stay::unrepeatable)?;
            let step = Step { args: &args[1..], generated, outputs, texts: Vec::new() };
            return step.ship(&self.digests, round_trip);
        }
        let cc1 = Cc1::parse(args).ok_or_else(|| Stay("it only joins files".into()))?;
        if matches!(job.role, Role::Preamble | Role::PreambleCheck) || cc1.has(&["-include-pch"]) {
            return Err(Stay("a preamble serves only this machine".into()));
        }
        front_end::admit_options(&cc1)?;
        if cc1.language() != "ir" {
            return FrontEnd { cc1: &cc1, digests: &self.digests, round_trip }
                .ship(context.processes);
        }
        if cc1.has(&["-dependency-file"]) {
            return Err(Stay::because_of("-dependency-file".as_ref()));
        }
        let generated = &[&generated[..], std::slice::from_ref(&cc1.source)].concat();
        let others = cc1.without(&flags::TEXT).without(&["-include"]).args();
        let texts = args.iter().filter(|it| !others.contains(it)).map(|it| &**it).collect();
        Step { args: &args[1..], generated, outputs: cc1.outputs(), texts }
            .ship(&self.digests, round_trip)
    }

    /// The first of the workers' programs that has the name and the version of ours.
    fn workers_tool(
        &self,
        program: &Path,
        args: &[String],
        context: &Context<'_>,
    ) -> Result<String, Undone> {
        if let Some(known) = self.state().tools.get(program) {
            return Ok(known.clone());
        }
        let query = tools::version_query(args);
        let command =
            Vec::from_iter([program.into()].into_iter().chain(query.iter().map(OsString::from)));
        let ours = context.processes.output(&command, "@").map_err(|it| Stay(it.to_string()))?;
        // The farm remembers the answer, but a worker's image may be replaced.
        let minutes = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs() / 60;
        let mut detail = String::new();
        for tool in tools::candidates(&self.settings.tool_dirs, program) {
            let arguments = [std::slice::from_ref(&tool), &query].concat();
            let action =
                Action { arguments, salt: minutes.to_le_bytes().into(), ..Action::default() };
            match self.execute(action, context) {
                Ok(theirs) if tools::is_same_version(&ours.stdout, &theirs.stdout) => {
                    self.state().tools.insert(program.into(), tool.clone());
                    return Ok(tool);
                }
                // Some farms report a program that is missing as an error of their own.
                Err(Undone::Trouble(cause)) => detail = format!(" ({cause})"),
                Err(undone) => return Err(undone),
                Ok(_) => {}
            }
        }
        let name = program.file_name().unwrap_or_default().display();
        Err(Undone::Trouble(format!(
            "OFFLOAD_REMOTE_TOOL_PATH has no '{name}' of the same version as ours{detail}"
        )))
    }

    fn execute(&self, action: Action, context: &Context<'_>) -> Result<Finished, Undone> {
        let Settings { platform, time_limit, .. } = &self.settings;
        let action = Action { platform: platform.clone(), time_limit: *time_limit, ..action };
        let is_cancelled = &|| context.processes.is_cancelled();
        let patience = Patience { deadline: Instant::now() + *time_limit, is_cancelled };
        let mut result = Err(reapi::Error::Cancelled);
        (context.without_slot)(&mut || {
            result = self.client.execute(&action, self.turns.as_deref(), patience)
        });
        result.map_err(|error| match error {
            reapi::Error::Cancelled => Stay(error.to_string()).into(),
            error => Undone::Trouble(error.to_string()),
        })
    }

    fn is_out(&self) -> bool {
        self.state().outage.is_ongoing(OF_THE_FARM)
    }

    fn warn(&self, kind: usize, warning: String) {
        let mut state = self.state();
        if state.outage.begin(&[kind], self.store.as_deref()) {
            state.warning = Some(warning);
        }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Runner<Job> for Farm {
    fn run(&self, job: &Job, context: &Context<'_>) -> Result<Outcome, Failure> {
        let Tool::Program(program, _) = job.tool else { return Local.run(job, context) };
        if job.role.is_asked() {
            return Local.run(job, context);
        }
        let farm = &self.settings.endpoint;
        let refusal = |cause| {
            let error =
                format!("cannot use the farm at {farm}: {cause}, and OFFLOAD_REMOTE_ONLY is set");
            Err(Failure::Task(error.into()))
        };
        if let Some(cause) = self.trouble() {
            return refusal(cause);
        }
        let undone = match self.send(job, program, context) {
            Ok(outcome) => return Ok(outcome),
            Err(undone) => undone,
        };
        let here = |reason: &str| {
            let runner: &dyn Runner<Job> =
                if program.kind == ProgramKind::Other { &Local } else { &Watched };
            let explanation = Some(format!("ran here, as {reason}"));
            Ok::<_, Failure>(Outcome { explanation, ..runner.run(job, context)? })
        };
        match undone {
            Undone::Stays(Stay(reason)) => here(&reason),
            Undone::Failed(output) if self.settings.is_only => {
                Ok(Outcome { explanation: Some("failed on the farm".into()), ..output.into() })
            }
            Undone::Failed(output) => {
                let outcome = here("it failed on the farm")?;
                if outcome.output.status.success() {
                    let said = farm.redacted(String::from_utf8_lossy(&output.stderr).trim_start());
                    let (label, status) = (&job.label, output.status);
                    self.warn(
                        OF_ONE_JOB,
                        format!(
                            "{label} failed on the farm at {farm} ({status}), but not here: {said}"
                        ),
                    );
                }
                Ok(outcome)
            }
            Undone::Trouble(cause) if self.settings.is_only => {
                refusal(self.state().trouble.get_or_insert(cause).clone())
            }
            Undone::Trouble(cause) => {
                let seconds = Outage::LENGTH.as_secs();
                self.warn(
                    OF_THE_FARM,
                    format!(
                        "cannot use the farm at {farm}: {cause}; running jobs here for {seconds} s"
                    ),
                );
                here("the farm has failed")
            }
        }
    }
}
