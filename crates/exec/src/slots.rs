//! How many jobs may run at once: the user's limit, and the build system's jobserver.

use std::io;
use std::num::NonZeroUsize;

use jobserver::{Acquired, Client, FromEnvErrorKind, HelperThread};

/// The limits on parallelism.
#[derive(Debug)]
pub(crate) struct Limits {
    pub(crate) jobs: NonZeroUsize,
    pub(crate) jobserver: Option<Client>,
}

impl Limits {
    /// Joins the jobserver that the environment names, if any.
    ///
    /// Make may name descriptors that it has closed. This must come before we open any pipe, which
    /// would take those numbers.
    pub(crate) fn from_env(jobs: NonZeroUsize) -> Self {
        // SAFETY: the descriptors are checked to be open pipes, and are duplicated, not adopted.
        #[expect(unsafe_code, reason = "inherited descriptors are known only by number")]
        let inherited = unsafe { Client::from_env_ext(true) };
        match inherited.client {
            Ok(client) => Self { jobs, jobserver: Some(client) },
            Err(error) => match error.kind() {
                FromEnvErrorKind::NoEnvVar | FromEnvErrorKind::NoJobserver => {
                    Self { jobs, jobserver: None }
                }
                _ => Self::serial(&error),
            },
        }
    }

    /// Other compilers run beside us and we cannot tell how many, so we take only our own slot.
    fn serial(error: &dyn std::error::Error) -> Self {
        tracing::info!(%error, "the jobserver is unusable; running one job at a time");
        Self { jobs: NonZeroUsize::MIN, jobserver: None }
    }
}

/// The slots of one run. Dropping it returns every token.
pub(crate) struct Slots {
    limit: usize,
    /// Waits for tokens, if there is a jobserver.
    helper: Option<HelperThread>,
    /// One for each running job but the first, which uses the token that started this process.
    tokens: Vec<Acquired>,
    awaits_token: bool,
}

impl Slots {
    /// `deliver` must pass each answer of the jobserver on to [`Slots::receive`].
    pub(crate) fn new(
        limits: &Limits,
        deliver: impl FnMut(io::Result<Acquired>) + Send + 'static,
    ) -> Self {
        let helper = limits.jobserver.clone().map(|client| client.into_helper_thread(deliver));
        let (limit, helper) = match helper.transpose() {
            Ok(helper) => (limits.jobs, helper),
            Err(error) => (Limits::serial(&error).jobs, None),
        };
        Self { limit: limit.get(), helper, tokens: Vec::new(), awaits_token: false }
    }

    /// Whether a job may start beside `running` others. If only a token is missing, asks for one.
    pub(crate) fn admit(&mut self, running: usize) -> bool {
        if running >= self.limit {
            return false;
        }
        let Some(helper) = &self.helper else { return true };
        if running <= self.tokens.len() {
            return true;
        }
        if !self.awaits_token {
            helper.request_token();
            self.awaits_token = true;
        }
        false
    }

    pub(crate) fn receive(&mut self, answer: io::Result<Acquired>) {
        self.awaits_token = false;
        match answer {
            Ok(token) => self.tokens.push(token),
            Err(error) => self.limit = Limits::serial(&error).jobs.get(),
        }
    }

    /// Returns the tokens that `running` jobs do not need.
    pub(crate) fn release_spare(&mut self, running: usize) {
        self.tokens.truncate(running.saturating_sub(1));
    }
}
