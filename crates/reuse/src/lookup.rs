//! Looks a job up, or runs it and stores its result.

use std::process::{ExitStatus, Output};
use std::time::Instant;

use borsh::{BorshDeserialize, BorshSerialize};
use cache::{Dependency, DependencyTracker, Key, Statistics, Uncacheable};
use job::{ProgramKind, Role};

use crate::cached_job::{CachedJob, Context, Done, Resolved, Shared, with_variables};
use crate::compile::{self, Compile};
use crate::portable::Folders;
use crate::{query, step};

/// Ends the key of every compile. Entries whose keys lack it may have come from a preamble.
const KIND_OF_BUILD: &str = "the kind of build";

/// A job that can be cached, with its key.
pub(crate) struct Lookup<'a> {
    job: CachedJob<'a>,
    strategy: Strategy,
    key: Key,
    /// For an incremental compile, the key of the exact one, whose result serves it too.
    exact_key: Option<Key>,
}

/// How we learn what a job depends on.
enum Strategy {
    Query,
    Compile(Box<Compile>),
    Step,
}

/// All that a result rests on besides its command and what earlier jobs gave it.
pub(crate) struct Basis {
    pub(crate) facts: Vec<Dependency>,
    /// How long it took.
    pub(crate) milliseconds: u64,
}

/// A result besides its files.
#[derive(BorshSerialize, BorshDeserialize)]
struct Note {
    stdout: Vec<u8>,
    stderr: Vec<u8>,
    prerequisites: Vec<Vec<u8>>,
    milliseconds: u64,
}

impl<'a> Lookup<'a> {
    pub(crate) fn new(shared: &'a Shared, call: &'a Resolved<'a>) -> Result<Self, Uncacheable> {
        let strategy = match (call.job.role, call.program.kind) {
            (Role::Query | Role::Discovery, _) => Strategy::Query,
            (_, ProgramKind::Cc1) => Strategy::Compile(Box::new(Compile::new(call)?)),
            _ => step::admit(call).map(|()| Strategy::Step)?,
        };
        let (written, folders) = match &strategy {
            Strategy::Query => (Vec::new(), Folders::default()),
            Strategy::Compile(compile) => (compile.outputs(call), compile.folders(shared)),
            Strategy::Step => (call.outputs.clone(), step::folders(call)),
        };
        let job = CachedJob::new(shared, call, written, folders);
        let (key, exact_key) = match &strategy {
            Strategy::Query => (with_variables(query::key(&job)?), None),
            Strategy::Compile(compile) => {
                let key = job.with_inputs(compile.key(&job)?)?;
                let exact = key.clone().with(KIND_OF_BUILD, "exact");
                match compile.is_incremental(shared) {
                    true => (key.with(KIND_OF_BUILD, "incremental"), Some(exact)),
                    false => (exact, None),
                }
            }
            Strategy::Step => (job.with_inputs(job.command_key("step", &call.words[1..])?)?, None),
        };
        Ok(Self { job, strategy, key, exact_key })
    }

    /// Writes the outputs from the cache. Returns what the job printed, and what that has saved.
    pub(crate) fn replay(&self) -> Option<(Output, Statistics, Option<Basis>)> {
        let mut keys = [&self.key].into_iter().chain(&self.exact_key);
        let mut entry = keys.find_map(|key| self.job.shelf().lookup::<Note>(key))?;
        let remote_hits = entry.is_fetched.into();
        let facts = std::mem::take(&mut entry.facts);
        let note = entry.restore(&self.job.written).ok()?;
        let reveal = |text: &[u8]| self.job.places.reveal(text);
        if let Strategy::Compile(compile) = &self.strategy {
            compile
                .write_depfile(&Vec::from_iter(note.prerequisites.iter().map(|it| reveal(it))))?;
        }
        let (stdout, stderr) = (reveal(&note.stdout), reveal(&note.stderr));
        let tally =
            Statistics { hits: 1, remote_hits, misses: 0, milliseconds_saved: note.milliseconds };
        let basis = self.basis(facts, note.milliseconds);
        Some((Output { status: ExitStatus::default(), stdout, stderr }, tally, basis))
    }

    /// `None` if the job writes files that its plan does not know of.
    fn basis(&self, mut facts: Vec<Dependency>, milliseconds: u64) -> Option<Basis> {
        let CachedJob { shared, call, written, .. } = &self.job;
        match &self.strategy {
            Strategy::Compile(compile) if written.iter().all(|it| call.outputs.contains(it)) => {
                facts.extend(compile.source_fact())
            }
            Strategy::Step => {}
            _ => return None,
        }
        facts.extend_from_slice(
            &shared.programs.identify(&shared.cache, &call.words[0]).ok()?.facts,
        );
        Some(Basis { facts, milliseconds })
    }

    pub(crate) fn explain_miss(&self) -> String {
        self.job.shelf().explain_miss(&self.job.name("trail"), &self.key)
    }

    /// Does the work and keeps the result. Returns what it printed, and remarks on how it went.
    pub(crate) fn run(
        &self,
        mut watch: DependencyTracker,
        context: &Context<'_>,
    ) -> Option<(Output, Vec<String>, Option<Basis>)> {
        let start = Instant::now();
        watch.will_search(&self.job.shared.folder);
        let mut done = match &self.strategy {
            Strategy::Query => query::run(&self.job, &mut watch, context)?,
            Strategy::Compile(compile) => compile::run(compile, &self.job, &mut watch, context)?,
            Strategy::Step => step::run(&self.job, &mut watch, context)?,
        };
        let milliseconds = start.elapsed().as_millis() as u64;
        let kept = self.keep(&done, &mut watch, milliseconds);
        done.remarks.extend(kept.as_ref().err().map(|reason| format!("not stored, {reason}")));
        let basis = kept.ok().and_then(|facts| self.basis(facts, milliseconds));
        Some((done.output, done.remarks, basis))
    }

    /// Returns the facts that it is kept under.
    fn keep(
        &self,
        done: &Done,
        watch: &mut DependencyTracker,
        milliseconds: u64,
    ) -> Result<Vec<Dependency>, Uncacheable> {
        let is_finding =
            self.job.call.job.role == Role::Discovery && done.output.status.code() == Some(1);
        if !done.output.status.success() && !is_finding {
            return Err(Uncacheable("it failed".into()));
        }
        done.is_observed.clone()?;
        let hide = |text: &[u8]| self.job.places.hide(text);
        let note = Note {
            stdout: hide(&done.output.stdout),
            stderr: hide(&done.output.stderr),
            prerequisites: done.prerequisites.iter().map(|name| hide(name)).collect(),
            milliseconds,
        };
        let (shelf, outputs) = (self.job.shelf(), &self.job.written);
        for text in [&note.stdout, &note.stderr].into_iter().chain(&note.prerequisites) {
            self.job.folders.pin_those_in(text, watch);
        }
        outputs.iter().try_for_each(|path| watch.was_written(path))?;
        outputs.iter().try_for_each(|path| self.job.folders.pin_those_in_file(path, watch))?;
        // A question is over in a moment, and names folders that builds write to.
        let is_question = matches!(self.strategy, Strategy::Query);
        let facts =
            if is_question { watch.dependencies() } else { watch.verified_dependencies()? };
        tracing::trace!("stored under inputs {:?}", self.job.call.inputs);
        tracing::trace!("stored under outputs {outputs:?}");
        facts.iter().for_each(|fact| tracing::trace!("stored under {fact}"));
        (shelf.store(&self.key, facts.clone(), &note, outputs))
            .and_then(|()| shelf.set_latest_key(&self.job.name("trail"), &self.key))
            .map_err(|cause| Uncacheable(format!("the cache cannot take it: {cause}")))?;
        Ok(facts)
    }
}
