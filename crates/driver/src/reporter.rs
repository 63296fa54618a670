//! Passes on what the jobs print, in the order of the plan.

use std::io::{self, Write};

use anyhow::{Context, Result, bail};
use exec::Report;
use job::Job;
use options::{Opt, Request};
use reuse::Replay;
use toolchain::arguments::contains;

use crate::caching::Caching;
use crate::console;
use crate::diagnostics::Messages;
use crate::quoting::verbose_line;

pub(crate) struct Reporter<'a> {
    request: &'a Request,
    caching: &'a Caching,
    /// The source whose messages wait until all its compilations have ended.
    unit: Option<usize>,
    waiting: Messages,
    /// Where the whole result is to be kept.
    replay: Option<Replay<'a>>,
    pub(crate) said: Vec<u8>,
    /// What an incremental build has said, before it started again as this exact one.
    said_before: Vec<u8>,
    /// How passing on the jobs' standard output has gone.
    stdout: io::Result<()>,
    lacks_sycl_headers: bool,
}

impl<'a> Reporter<'a> {
    pub(crate) fn new(request: &'a Request, caching: &'a Caching, said_before: Vec<u8>) -> Self {
        Self {
            request,
            caching,
            unit: None,
            waiting: Messages::default(),
            replay: None,
            said: Vec::new(),
            said_before,
            stdout: Ok(()),
            lacks_sycl_headers: false,
        }
    }

    pub(crate) fn record_for(&mut self, replay: Replay<'a>) {
        self.replay = Some(replay);
    }

    pub(crate) fn report(&mut self, report: Report<'_, Job>) {
        let Report { job, paths, outcome, subjobs } = report;
        if std::mem::replace(&mut self.unit, job.unit) != job.unit {
            self.flush(true);
        }
        self.caching.explain(job, outcome.and_then(|it| it.explanation.as_deref()));
        for (subjob, explanation) in subjobs {
            self.caching.explain(subjob, explanation.as_deref().or(Some("ran")));
        }
        let is_verbose = self.request.has(Opt::Verbose);
        if is_verbose && job.command().is_some() {
            console::write(&verbose_line(&job.arguments(|file| paths[file].into())));
        }
        let Some(output) = outcome.map(|it| &it.output) else { return };
        if self.stdout.is_ok() {
            self.stdout = io::stdout().write_all(&output.stdout);
        }
        match job.compilation().filter(|_| !is_verbose) {
            Some(compilation) => self.waiting.add(compilation, &output.stderr),
            None => self.say(&output.stderr),
        }
        self.replay.iter_mut().for_each(|replay| replay.add(&report));
        self.lacks_sycl_headers |=
            self.request.is_upstream_sycl && lacks_sycl_headers(&output.stderr);
    }

    /// Shows the messages that wait. `is_complete` says whether every compilation has been heard.
    pub(crate) fn flush(&mut self, is_complete: bool) {
        let merged = std::mem::take(&mut self.waiting).merged(is_complete);
        self.say(&merged);
    }

    fn say(&mut self, text: &[u8]) {
        if !contains(&self.said_before, text) {
            console::write(text);
        }
        self.said.extend(text);
    }

    /// No more jobs will be reported.
    pub(crate) fn end(&mut self, is_success: bool) {
        if is_success || self.caching.doubt().is_none() {
            self.flush(is_success);
        }
        if let Some(replay) = self.replay.take().filter(|_| is_success) {
            replay.record(self.said.clone());
        }
    }

    /// Adds what the jobs' messages tell about the build's `result`.
    pub(crate) fn conclude(self, result: Result<(), toolchain::Error>) -> Result<()> {
        if result.is_err() && self.lacks_sycl_headers {
            bail!(
                "upstream clang has no SYCL headers or runtime; \
                 this program needs DPC++, named with '--offload-clang=' or OFFLOAD_CLANG"
            );
        }
        result?;
        self.stdout.and_then(|()| io::stdout().flush()).context("cannot write to standard output")
    }
}

fn lacks_sycl_headers(messages: &[u8]) -> bool {
    let text = toolchain::without_colours(&String::from_utf8_lossy(messages));
    text.contains("fatal error: 'sycl/") || text.contains("fatal error: 'CL/sycl")
}
