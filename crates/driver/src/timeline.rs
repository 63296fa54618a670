//! When each job ran, as heard from the executor's tracing spans.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use anyhow::{Context as _, Result};
use toolchain::Environment;
use tracing::field::Field;
use tracing::span::{Attributes, Id};
use tracing_subscriber::filter::Targets;
use tracing_subscriber::layer::Context;
use tracing_subscriber::prelude::*;
use tracing_subscriber::{Layer, Registry, fmt};

#[derive(Clone)]
pub(crate) struct Timeline {
    since: Instant,
    state: Arc<Mutex<State>>,
}

#[derive(Default)]
struct State {
    runs: Vec<Run>,
    running: HashMap<Id, usize>,
}

struct Run {
    label: String,
    /// The lowest that was free, so that the timeline has a row for each job at once.
    lane: usize,
    /// For a subjob, the run that waits for it.
    parent: Option<usize>,
    start: Duration,
    end: Option<Duration>,
}

impl State {
    /// The runs that are not waiting for a subjob, oldest first.
    fn active(&self) -> impl Iterator<Item = (usize, &Run)> {
        let waits = |index| self.running.values().any(|&run| self.runs[run].parent == Some(index));
        self.runs.iter().enumerate().filter(move |&(index, run)| run.end.is_none() && !waits(index))
    }

    /// A subjob goes below the job that waits for it, unless another is there already.
    fn free_lane(&self, parent: Option<usize>) -> usize {
        let below =
            self.active().find(|&(index, _)| Some(index) == parent).map(|(_, run)| run.lane);
        let is_free = |lane: &usize| self.running.values().all(|&run| self.runs[run].lane != *lane);
        below.or_else(|| (0..).find(is_free)).unwrap_or_default()
    }
}

impl Timeline {
    /// Starts listening, and starts the log if `OFFLOAD_LOG` asks for one.
    pub(crate) fn start(environment: &Environment) -> Result<Self> {
        let filter = environment
            .variable("OFFLOAD_LOG")
            .map(|text| text.to_string_lossy().parse::<Targets>());
        let filter = filter.transpose().context("invalid filter in OFFLOAD_LOG")?;
        let log = filter.map(|it| {
            fmt::layer()
                .with_writer(std::io::stderr)
                .with_timer(fmt::time::uptime())
                .with_filter(it)
        });
        let timeline = Self { since: Instant::now(), state: Arc::default() };
        tracing_subscriber::registry().with(timeline.clone()).with(log).init();
        Ok(timeline)
    }

    /// The labels of the jobs that are running, oldest first.
    pub(crate) fn running(&self) -> Vec<String> {
        self.state().active().map(|(_, run)| run.label.clone()).collect()
    }

    /// The timeline in Chrome's trace format.
    pub(crate) fn trace(&self) -> String {
        let event = |run: &Run| {
            let duration = run.end.unwrap_or(self.since.elapsed()) - run.start;
            serde_json::json!({
                "name": run.label, "ph": "X", "pid": 1, "tid": run.lane + 1,
                "ts": run.start.as_micros(), "dur": duration.as_micros(),
            })
        };
        serde_json::json!({ "traceEvents": self.state().runs.iter().map(event).collect::<Vec<_>>() }).to_string()
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Layer<Registry> for Timeline {
    fn on_new_span(&self, span: &Attributes<'_>, id: &Id, _: Context<'_, Registry>) {
        let mut label = String::new();
        span.record(&mut |_: &Field, value: &dyn std::fmt::Debug| label = format!("{value:?}"));
        let state = &mut *self.state();
        let parent = span.parent().and_then(|parent| state.running.get(parent)).copied();
        let (lane, start) = (state.free_lane(parent), self.since.elapsed());
        state.running.insert(id.clone(), state.runs.len());
        state.runs.push(Run { label, lane, parent, start, end: None });
    }

    fn on_close(&self, id: Id, _: Context<'_, Registry>) {
        let State { runs, running } = &mut *self.state();
        if let Some(run) = running.remove(&id) {
            runs[run].end = Some(self.since.elapsed());
        }
    }
}
