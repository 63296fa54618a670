//! How many jobs may run at once: the user's limit, and the build system's jobserver.

use std::io;
use std::num::NonZeroUsize;

use jobserver::{Acquired, Client, FromEnvErrorKind, HelperThread};

/// The limits on parallelism.
#[derive(Debug)]
pub(crate) struct Limits {
    pub(crate) jobs: NonZeroUsize,
    /// How many more may start, if that leaves no job waiting. Five like jobs take three rounds on
    /// two cores, but two and a half if the last three share them.
    pub(crate) overlap: usize,
    pub(crate) jobserver: Option<Client>,
}

impl Limits {
    /// Joins the jobserver that the environment names, if any.
    ///
    /// Make may name descriptors that it has closed. This must come before we open any pipe, which
    /// would take those numbers.
    pub(crate) fn from_env(jobs: NonZeroUsize, overlap: usize) -> Self {
        // SAFETY: the descriptors are checked to be open pipes, and are duplicated, not adopted.
        #[expect(unsafe_code, reason = "inherited descriptors are known only by number")]
        let inherited = unsafe { Client::from_env_ext(true) };
        match inherited.client {
            Ok(client) => Self { jobs, overlap, jobserver: Some(client) },
            Err(error) => match error.kind() {
                FromEnvErrorKind::NoEnvVar | FromEnvErrorKind::NoJobserver => {
                    Self { jobs, overlap, jobserver: None }
                }
                _ => Self::serial(&error),
            },
        }
    }

    /// Other compilers run beside us and we cannot tell how many, so we take only our own slot.
    fn serial(error: &dyn std::error::Error) -> Self {
        tracing::info!(%error, "the jobserver is unusable; running one job at a time");
        Self { jobs: NonZeroUsize::MIN, overlap: 0, jobserver: None }
    }
}

/// The slots of one run. Dropping it returns every token.
pub(crate) struct Slots {
    limit: usize,
    overlap: usize,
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
        let (limit, overlap) = (limits.jobs.get(), limits.overlap);
        let mut slots =
            Self { limit, overlap, helper: None, tokens: Vec::new(), awaits_token: false };
        match helper.transpose() {
            Ok(helper) => slots.helper = helper,
            Err(error) => slots.give_up(&error),
        }
        slots
    }

    fn give_up(&mut self, error: &io::Error) {
        let serial = Limits::serial(error);
        (self.limit, self.overlap) = (serial.jobs.get(), serial.overlap);
    }

    /// How many jobs may ever run at once.
    pub(crate) fn most(&self) -> usize {
        self.limit + self.overlap
    }

    /// Whether a job may start beside `running` others, when `wanted` jobs with it need a slot.
    /// If only a token is missing, asks for one.
    pub(crate) fn admit(&mut self, running: usize, wanted: usize) -> bool {
        if running >= self.limit && running + wanted > self.most() {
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
            Err(error) => self.give_up(&error),
        }
    }

    /// Returns the tokens that `running` jobs do not need.
    pub(crate) fn release_spare(&mut self, running: usize) {
        self.tokens.truncate(running.saturating_sub(1));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_limit_is_passed_only_to_start_the_last_jobs() {
        let limits = Limits { jobs: NonZeroUsize::new(2).unwrap(), overlap: 1, jobserver: None };
        let mut slots = Slots::new(&limits, drop);
        let cases = [(1, 9), (2, 2), (2, 1), (3, 1)];
        assert_eq!(
            cases.map(|(running, ready)| slots.admit(running, ready)),
            [true, false, true, false]
        );
    }
}
