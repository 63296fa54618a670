//! The loop that owns the state of every job. Workers only run a job and report back.

use std::ffi::OsString;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::{Path, PathBuf};
use std::process::{ExitStatus, Output};
use std::sync::mpsc::{self, Receiver, Sender};
use std::thread::{self, Scope};
use std::time::{Duration, Instant};
use std::{io, mem};

use petgraph::Direction;
use petgraph::graph::NodeIndex;
use rustix::process::Signal;
use tracing::Span;

use crate::edges::JobGraph;
use crate::error::Failure;
use crate::process::{Process, Streams};
use crate::signals::Interrupts;
use crate::slots::{Limits, Slots};
use crate::{Error, Paths, Task};

/// How long a cancelled child has to remove its partial files before it is killed.
const GRACE: Duration = Duration::from_secs(1);

/// The jobs of one run, known by their indices.
pub(crate) trait Batch<'a> {
    /// Whether a non-zero exit stops the jobs that follow.
    const STOPS_ON_STATUS: bool;

    fn label(&self, index: usize) -> String;

    fn is_long(&self, _index: usize) -> bool {
        false
    }
    fn launch(&mut self, index: usize) -> Result<Launch<'a>, Failure>;
    /// Takes the outcomes in order. An error ends the run.
    fn retire(&mut self, index: usize, outcome: Outcome) -> Result<(), Error>;
}

/// A job whose paths are known.
pub(crate) enum Launch<'a> {
    Program { words: Vec<OsString>, stdout: Option<PathBuf> },
    Task(&'a dyn Task, Paths),
}

pub(crate) type Outcome = Result<Output, Failure>;

enum State {
    Waiting,
    Running { process: Option<Process>, span: Span, since: Instant },
    Finished(Outcome),
    Retired,
}

enum Event {
    Exited(usize, io::Result<Streams>),
    TaskEnded(usize, Result<(), Failure>),
    Token(io::Result<jobserver::Acquired>),
    Signal,
}

/// Runs `batch` in the order that `graph` allows. No child outlives the call.
pub(crate) fn run<'a>(
    batch: &mut impl Batch<'a>,
    graph: &JobGraph,
    limits: &Limits,
    interrupts: &Interrupts,
    scratch: &Path,
) -> Result<(), Error> {
    if graph.node_count() == 0 {
        return interrupts.check();
    }
    let (events, inbox) = mpsc::channel();
    let (signals, tokens) = (events.clone(), events.clone());
    let _subscription = interrupts.subscribe(move |_| post(&signals, Event::Signal))?;
    let scheduler = Scheduler {
        batch,
        graph,
        interrupts,
        scratch,
        slots: Slots::new(limits, move |token| post(&tokens, Event::Token(token))),
        events,
        states: graph.node_indices().map(|_| State::Waiting).collect(),
        running: 0,
        retired: 0,
        cutoff: graph.node_count(),
        kill_at: None,
    };
    thread::scope(|scope| scheduler.run(scope, &inbox))
}

/// An event that comes after the run is dropped, which returns a token that it carries.
fn post(events: &Sender<Event>, event: Event) {
    events.send(event).ok();
}

struct Scheduler<'r, B> {
    batch: &'r mut B,
    graph: &'r JobGraph,
    interrupts: &'r Interrupts,
    scratch: &'r Path,
    slots: Slots,
    events: Sender<Event>,
    states: Vec<State>,
    running: usize,
    /// The jobs before this index have retired.
    retired: usize,
    /// The jobs from this index on are cancelled: a serial run would not have reached them.
    cutoff: usize,
    /// When the cancelled jobs that still run have had their [`GRACE`].
    kill_at: Option<Instant>,
}

impl<'s, 'a: 's, B: Batch<'a>> Scheduler<'_, B> {
    fn run(mut self, scope: &'s Scope<'s, '_>, inbox: &Receiver<Event>) -> Result<(), Error> {
        let result = self.run_until_error(scope, inbox);
        self.cancel_from(0);
        while self.running > 0 {
            self.wait(inbox);
        }
        self.interrupts.check().and(result)
    }

    fn run_until_error(
        &mut self,
        scope: &'s Scope<'s, '_>,
        inbox: &Receiver<Event>,
    ) -> Result<(), Error> {
        while self.retired < self.states.len() {
            self.interrupts.check()?;
            if let Some(outcome) = self.take_next_outcome() {
                self.batch.retire(self.retired, outcome)?;
                self.retired += 1;
            } else if let Some(index) = self.admit_next() {
                self.start(index, scope);
            } else {
                self.wait(inbox);
            }
        }
        Ok(())
    }

    fn take_next_outcome(&mut self) -> Option<Outcome> {
        let state = &mut self.states[self.retired];
        match mem::replace(state, State::Retired) {
            State::Finished(outcome) => Some(outcome),
            unfinished => {
                *state = unfinished;
                None
            }
        }
    }

    /// The next job whose inputs exist, if there is a slot for it. Short jobs go first, so that the
    /// long ones behind them are ready when the last round is shared out.
    fn admit_next(&mut self) -> Option<usize> {
        let is_ready = |&index: &usize| {
            let mut earlier =
                self.graph.neighbors_directed(NodeIndex::new(index), Direction::Incoming);
            earlier
                .all(|job| matches!(self.states[job.index()], State::Finished(_) | State::Retired))
        };
        let waiting =
            (self.retired..self.cutoff).filter(|&it| matches!(self.states[it], State::Waiting));
        let mut ready = waiting.clone().filter(is_ready);
        let first = ready.clone().find(|&index| !self.batch.is_long(index)).or(ready.next())?;
        // Sharing the cores now would only delay a long job that is yet to become ready.
        let wanted = waiting.filter(|index| self.batch.is_long(*index) || is_ready(index));
        self.slots.admit(self.running, wanted).then_some(first)
    }

    fn start(&mut self, index: usize, scope: &'s Scope<'s, '_>) {
        let span = tracing::info_span!("job", label = %self.batch.label(index));
        tracing::debug!(parent: &span, "started");
        let since = Instant::now();
        match self.launch(index, &span, scope) {
            Ok(process) => {
                self.states[index] = State::Running { process, span, since };
                self.running += 1;
            }
            Err(failure) => self.finish(index, Err(failure)),
        }
    }

    /// Only this thread spawns, so no child can inherit the pipes of one that is being started.
    fn launch(
        &mut self,
        index: usize,
        span: &Span,
        scope: &'s Scope<'s, '_>,
    ) -> Result<Option<Process>, Failure> {
        let (events, span, worker) = (self.events.clone(), span.clone(), thread::Builder::new());
        match self.batch.launch(index)? {
            Launch::Program { words, stdout } => {
                let (process, watcher) = Process::start(&words, stdout.as_deref(), self.scratch)?;
                let watch = move || Event::Exited(index, span.in_scope(|| watcher.wait()));
                if let Err(cause) = worker.spawn_scoped(scope, move || post(&events, watch())) {
                    post(&self.events, Event::Exited(index, Err(cause)));
                }
                Ok(Some(process))
            }
            Launch::Task(task, paths) => {
                let work = move || Event::TaskEnded(index, span.in_scope(|| perform(task, &paths)));
                let spawned = worker.spawn_scoped(scope, move || post(&events, work()));
                spawned.map(|_| None).map_err(Failure::Thread)
            }
        }
    }

    /// Sleeps until something happens, holding no token that it does not need.
    fn wait(&mut self, inbox: &Receiver<Event>) {
        self.slots.release_spare(self.running);
        let event = match self.kill_at {
            Some(time) => inbox.recv_timeout(time.saturating_duration_since(Instant::now())).ok(),
            None => inbox.recv().ok(),
        };
        match event {
            Some(Event::Exited(index, streams)) => {
                let process = self.stop_running(index).expect("only a process exits");
                self.finish(index, process.reap(streams));
            }
            Some(Event::TaskEnded(index, result)) => {
                self.stop_running(index);
                let silent =
                    Output { status: ExitStatus::default(), stdout: vec![], stderr: vec![] };
                self.finish(index, result.map(|()| silent));
            }
            Some(Event::Token(answer)) => self.slots.receive(answer),
            Some(Event::Signal) => {}
            None => {
                self.kill_at = None;
                signal_all(&self.states[self.cutoff..], Signal::KILL);
            }
        }
    }

    fn stop_running(&mut self, index: usize) -> Option<Process> {
        let state = mem::replace(&mut self.states[index], State::Waiting);
        let State::Running { process, span, since } = state else {
            unreachable!("only a running job has a worker");
        };
        tracing::debug!(parent: &span, duration = ?since.elapsed(), "ended");
        self.running -= 1;
        process
    }

    fn finish(&mut self, index: usize, outcome: Outcome) {
        if !outcome.as_ref().is_ok_and(|output| output.status.success() || !B::STOPS_ON_STATUS) {
            self.cancel_from(index + 1);
        }
        self.states[index] = State::Finished(outcome);
    }

    fn cancel_from(&mut self, index: usize) {
        if index < self.cutoff {
            signal_all(&self.states[index..self.cutoff], Signal::TERM);
            self.cutoff = index;
            self.kill_at = Some(Instant::now() + GRACE);
        }
    }
}

/// Tasks cannot be stopped, and run to their end.
fn signal_all(states: &[State], signal: Signal) {
    for state in states {
        if let State::Running { process: Some(process), .. } = state {
            process.signal(signal);
        }
    }
}

/// A panic becomes a failure, or the loop would wait for this job for ever.
fn perform(task: &dyn Task, paths: &Paths) -> Result<(), Failure> {
    let result = catch_unwind(AssertUnwindSafe(|| task.run(paths))).map_err(|_| Failure::Panic)?;
    result.map_err(Failure::Task)
}
