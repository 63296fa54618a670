//! The shared cache, on real servers. A machine is a local cache of its own.

mod access;
mod checkouts;
mod faults;
mod http;
mod sharing;

use xtask::servers::{Kind, Options, Proxy, Server};

use super::BARE;
use super::cache::compare::Build;
use crate::harness::{Case, Cmd, Scratch, assert_has};

pub(super) const TOPICS: [&[Case]; 5] =
    [checkouts::CASES, faults::CASES, access::CASES, http::CASES, sharing::CASES];

const SHARED_HIT: &str = "hit, shared";

pub(super) fn start(t: &Scratch, kind: Kind) -> Server {
    start_with(t, kind, Options::default())
}

fn start_with(t: &Scratch, kind: Kind, options: Options) -> Server {
    Server::start(&t.sdk_dir, kind, options).unwrap()
}

/// A proxy that only counts connections.
fn counter(server: &Server) -> Proxy {
    Proxy::start(server, |_| {}).unwrap()
}

struct Machine<'a> {
    t: &'a Scratch,
    /// The directory of its local cache.
    cache: String,
    url: String,
}

impl<'a> Machine<'a> {
    /// One with no results in its cache, which uses the server at `url`.
    fn new(t: &'a Scratch, url: impl Into<String>) -> Self {
        let mut directories = (0..).map(|number| format!("cache-{number}"));
        let cache =
            directories.find(|directory| std::fs::create_dir(t.path(directory)).is_ok()).unwrap();
        t.make_cache(&t.path(&cache));
        Self { t, cache, url: url.into() }
    }

    fn runs(&self, command: Cmd<'a>) -> Cmd<'a> {
        let command = command.env("OFFLOAD_CACHE_DIR", self.t.path(&self.cache));
        command.env("OFFLOAD_CACHE_REMOTE", &self.url)
    }

    /// The usual command, on this machine.
    fn kernel(&self) -> Cmd<'a> {
        self.runs(kernel(self.t))
    }

    /// What the usual command gives on this machine.
    #[track_caller]
    fn build(&self) -> Build {
        built(self.t, self.kernel())
    }
}

/// The usual command. It compiles for one processor.
fn kernel(t: &Scratch) -> Cmd<'_> {
    t.cc(format!("{BARE} --offload-arch=gfx90a -c kernel.hip -o out/unit.o"))
}

#[track_caller]
fn built(t: &Scratch, command: Cmd) -> Build {
    Build::explained(t, 0, command)
}

#[track_caller]
fn uncached(t: &Scratch, command: Cmd) -> Build {
    Build::run(t, 0, command.arg("--no-offload-cache"))
}

/// The verdicts on all jobs but the questions to clang, whose answers stay local.
fn verdicts(build: &Build) -> Vec<&str> {
    let jobs = build.jobs.iter().filter(|job| !job.label.starts_with("asking"));
    let verdicts = Vec::from_iter(jobs.map(|job| job.verdict.as_str()));
    assert!(!verdicts.is_empty(), "no job was explained");
    verdicts
}

#[track_caller]
fn assert_all_shared(build: &Build) {
    let verdicts = verdicts(build);
    assert!(verdicts.iter().all(|it| *it == SHARED_HIT), "not all are shared hits: {verdicts:?}");
}

#[track_caller]
fn assert_none_shared(build: &Build) {
    let verdicts = verdicts(build);
    assert!(!verdicts.contains(&SHARED_HIT), "there is a shared hit: {verdicts:?}");
}

/// `build` must be `plain` with one warning, that it cannot `verb` the server.
#[track_caller]
fn assert_only_warns(build: &Build, plain: &Build, verb: &str) {
    assert_one_warning(&build.messages, verb);
    assert!(build.files == plain.files, "the files differ from the uncached ones");
}

#[track_caller]
fn assert_one_warning(messages: &str, verb: &str) {
    assert_eq!(messages.lines().count(), 1, "expected one warning");
    assert_has(messages, &[&format!("offload-cc: warning: cannot {verb}"), "the shared cache at"]);
}
