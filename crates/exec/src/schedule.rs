//! The loop that owns the state of every job. Workers only run a job and report back.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;
use std::process::Output;
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, Sender};
use std::thread::{self, Scope};
use std::time::{Duration, Instant};
use std::{io, mem};

use petgraph::Direction;
use petgraph::graph::NodeIndex;
use rustix::process::Signal;
use tracing::Span;

use crate::batch::{Batch, Launch, Outcome, perform};
use crate::edges::JobGraph;
use crate::error::Failure;
use crate::signals::Interrupts;
use crate::slots::{Demand, Limits, Slots};
use crate::{Error, Leash, Shortcut};

/// How long a cancelled child has to remove its partial files before it is killed.
const GRACE: Duration = Duration::from_secs(1);

/// How many jobs a shortcut is asked about at once.
const MOST_RECALLS: usize = 32;

enum State<'r> {
    /// For its inputs, or for a slot.
    Waiting {
        may_be_recalled: bool,
    },
    Recalling,
    Running {
        leash: Arc<Leash<'r>>,
        span: Span,
        since: Instant,
    },
    Finished(Outcome),
    Retired,
}

enum Event {
    Recalled(usize, Option<Output>),
    Ended(usize, Outcome),
    Token(io::Result<jobserver::Acquired>),
    Signal,
}

/// What the runs of one executor have in common.
#[derive(Clone, Copy)]
pub(crate) struct Setting<'r> {
    pub(crate) limits: &'r Limits,
    pub(crate) interrupts: &'r Interrupts,
    pub(crate) scratch: &'r Path,
    pub(crate) shortcut: Option<&'r dyn Shortcut>,
}

/// Runs `batch` in the order that `graph` allows. No child outlives the call.
pub(crate) fn run<'a>(
    batch: &mut impl Batch<'a>,
    graph: &JobGraph,
    setting: Setting<'_>,
) -> Result<(), Error> {
    if graph.node_count() == 0 {
        return setting.interrupts.check();
    }
    let (events, inbox) = mpsc::channel();
    let (signals, tokens) = (events.clone(), events.clone());
    let _subscription = setting.interrupts.subscribe(move |_| post(&signals, Event::Signal))?;
    let may_be_recalled = setting.shortcut.is_some();
    let scheduler = Scheduler {
        batch,
        graph,
        setting,
        slots: Slots::new(setting.limits, move |token| post(&tokens, Event::Token(token))),
        events,
        states: graph.node_indices().map(|_| State::Waiting { may_be_recalled }).collect(),
        running: 0,
        recalling: 0,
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
    setting: Setting<'r>,
    slots: Slots<'r>,
    events: Sender<Event>,
    states: Vec<State<'r>>,
    running: usize,
    recalling: usize,
    /// The jobs before this index have retired.
    retired: usize,
    /// The jobs from this index on are cancelled: a serial run would not have reached them.
    cutoff: usize,
    /// When the cancelled jobs that still run have had their [`GRACE`].
    kill_at: Option<Instant>,
}

impl<'s, 'r: 's, 'a: 's, B: Batch<'a>> Scheduler<'r, B> {
    fn run(mut self, scope: &'s Scope<'s, '_>, inbox: &Receiver<Event>) -> Result<(), Error> {
        let result = self.run_until_error(scope, inbox);
        self.cancel_from(0);
        while self.running > 0 {
            self.wait(inbox);
        }
        self.setting.interrupts.check().and(result)
    }

    fn run_until_error(
        &mut self,
        scope: &'s Scope<'s, '_>,
        inbox: &Receiver<Event>,
    ) -> Result<(), Error> {
        while self.retired < self.states.len() {
            self.setting.interrupts.check()?;
            if let Some(outcome) = self.take_next_outcome() {
                self.batch.retire(self.retired, outcome)?;
                self.retired += 1;
            } else if let Some(index) = self.next_to_recall() {
                self.recall(index, scope);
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

    fn is_ready(&self, index: usize) -> bool {
        let mut earlier = self.graph.neighbors_directed(NodeIndex::new(index), Direction::Incoming);
        earlier.all(|job| matches!(self.states[job.index()], State::Finished(_) | State::Retired))
    }

    fn next_to_recall(&self) -> Option<usize> {
        self.setting.shortcut.filter(|_| self.recalling < MOST_RECALLS)?;
        (self.retired..self.cutoff).find(|&index| {
            matches!(self.states[index], State::Waiting { may_be_recalled: true })
                && self.is_ready(index)
        })
    }

    fn recall(&mut self, index: usize, scope: &'s Scope<'s, '_>) {
        self.states[index] = State::Waiting { may_be_recalled: false };
        let (Some(shortcut), Launch::Program(call)) =
            (self.setting.shortcut, self.batch.launch(index))
        else {
            return;
        };
        let recall = move || catch_unwind(AssertUnwindSafe(|| shortcut.recall(&call))).ok()?;
        if !shortcut.is_distant() {
            return self.recalled(index, recall());
        }
        let events = self.events.clone();
        let work = move || post(&events, Event::Recalled(index, recall()));
        if thread::Builder::new().spawn_scoped(scope, work).is_ok() {
            self.states[index] = State::Recalling;
            self.recalling += 1;
        }
    }

    fn recalled(&mut self, index: usize, output: Option<Output>) {
        match output {
            Some(output) => self.finish(index, Ok(output)),
            None => self.states[index] = State::Waiting { may_be_recalled: false },
        }
    }

    /// The next job whose inputs exist, if there is a slot for it. Short jobs go first, so that the
    /// long ones behind them are ready when the last round is shared out.
    fn admit_next(&mut self) -> Option<usize> {
        // Jobs start in the same order however fast a shortcut has answered.
        if self.recalling > 0 {
            return None;
        }
        let waiting = (self.retired..self.cutoff)
            .filter(|&index| matches!(self.states[index], State::Waiting { .. }));
        let mut ready = waiting.clone().filter(|&index| self.is_ready(index));
        let first = ready.clone().find(|&index| !self.batch.is_long(index)).or(ready.next())?;
        // Sharing the cores now would only delay a long job that is yet to become ready.
        let wanted = waiting.filter(|&index| self.batch.is_long(index) || self.is_ready(index));
        let wanted = wanted.take(self.slots.most() + 1).count();
        let demand = Demand { running: self.running, wanted, is_long: self.batch.is_long(first) };
        self.slots.admit(demand).then_some(first)
    }

    fn start(&mut self, index: usize, scope: &'s Scope<'s, '_>) {
        let span = tracing::info_span!("job", label = %self.batch.label(index));
        tracing::debug!(parent: &span, "started");
        let (launch, shortcut) = (self.batch.launch(index), self.setting.shortcut);
        let leash = Arc::new(Leash::new(self.setting.scratch));
        let (events, own_span, own_leash) = (self.events.clone(), span.clone(), Arc::clone(&leash));
        let work = move || {
            let outcome = own_span.in_scope(|| perform(&launch, shortcut, &own_leash));
            // The span ends with the job, not with this thread.
            drop(own_span);
            post(&events, Event::Ended(index, outcome));
        };
        match thread::Builder::new().spawn_scoped(scope, work) {
            Ok(_) => {
                self.states[index] = State::Running { leash, span, since: Instant::now() };
                self.running += 1;
            }
            Err(cause) => self.finish(index, Err(Failure::Thread(cause))),
        }
    }

    /// Sleeps until something happens, holding no token that it does not need.
    fn wait(&mut self, inbox: &Receiver<Event>) {
        self.slots.release_spare(self.running);
        let until_kill = self.kill_at.map(|time| time.saturating_duration_since(Instant::now()));
        let event = match until_kill.into_iter().chain(self.slots.poll_interval()).min() {
            Some(timeout) => inbox.recv_timeout(timeout).ok(),
            None => inbox.recv().ok(),
        };
        match event {
            Some(Event::Recalled(index, output)) => {
                self.recalling -= 1;
                self.recalled(index, output);
            }
            Some(Event::Ended(index, outcome)) => {
                if let State::Running { span, since, .. } = &self.states[index] {
                    tracing::debug!(parent: span, duration = ?since.elapsed(), "ended");
                }
                self.running -= 1;
                self.finish(index, outcome);
            }
            Some(Event::Token(answer)) => self.slots.receive(answer),
            Some(Event::Signal) | None => {}
        }
        if self.kill_at.take_if(|time| *time <= Instant::now()).is_some() {
            signal_all(&self.states[self.cutoff..], Signal::KILL);
        }
    }

    fn finish(&mut self, index: usize, outcome: Outcome) {
        if !outcome.as_ref().is_ok_and(|output| self.batch.accepts(index, output.status)) {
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
fn signal_all(states: &[State<'_>], signal: Signal) {
    for state in states {
        if let State::Running { leash, .. } = state {
            leash.cancel(signal);
        }
    }
}
