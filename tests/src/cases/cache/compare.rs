//! Running a command with and without the cache, and reading what `--offload-explain` says.

use std::collections::BTreeMap;
use std::fs;

use super::HOST;
use crate::harness::{Cmd, Scratch};

/// What a command gave. Commands write their files into `out`.
pub(crate) struct Build {
    pub(crate) files: BTreeMap<String, Vec<u8>>,
    pub(crate) stdout: String,
    /// Standard error, without the explanations.
    pub(crate) messages: String,
    pub(crate) jobs: Vec<Job>,
}

#[derive(Debug)]
pub(crate) struct Job {
    pub(crate) label: String,
    pub(crate) tool: String,
    pub(crate) verdict: String,
}

impl Job {
    /// Reads `offload-cc: note: LABEL (TOOL): VERDICT`.
    pub(crate) fn parse(line: &str) -> Option<Self> {
        let (job, verdict) = line.strip_prefix("offload-cc: note: ")?.split_once("): ")?;
        let (label, tool) = job.rsplit_once(" (")?;
        Some(Self { label: label.into(), tool: tool.into(), verdict: verdict.trim_end().into() })
    }

    pub(crate) fn compiles_for(&self, target: &str) -> bool {
        let named = self.label.rsplit_once("' for ").map_or(HOST, |(_, named)| named);
        self.label.starts_with("compiling") && self.tool == "clang" && named.starts_with(target)
    }

    pub(crate) fn is_hit(&self) -> bool {
        self.verdict.starts_with("hit")
    }
}

/// Runs a command without the cache and then with it. Both must succeed and give the same.
#[track_caller]
pub(crate) fn compared<'a>(t: &'a Scratch, command: impl Fn() -> Cmd<'a>) -> Build {
    compared_with_status(t, 0, command)
}

#[track_caller]
pub(crate) fn compared_with_status<'a>(
    t: &'a Scratch,
    status: i32,
    command: impl Fn() -> Cmd<'a>,
) -> Build {
    let plain = Build::run(t, status, command().arg("--no-offload-cache"));
    let cached = Build::explained(t, status, command());
    cached.assert_same(&plain);
    cached
}

impl Build {
    #[track_caller]
    pub(crate) fn explained(t: &Scratch, status: i32, command: Cmd) -> Self {
        Self::run(t, status, command.arg("--offload-explain"))
    }

    #[track_caller]
    pub(crate) fn run(t: &Scratch, status: i32, command: Cmd) -> Self {
        fs::create_dir_all(t.path("out")).unwrap();
        for file in t.files_below("out") {
            t.remove(&file);
        }
        let output = command.exits_with(status);
        let files = t.files_below("out").into_iter().map(|name| (name.clone(), t.read(&name)));
        let lines = || output.stderr.split_inclusive('\n');
        Self {
            files: files.collect(),
            messages: lines().filter(|line| Job::parse(line).is_none()).collect(),
            jobs: lines().filter_map(Job::parse).collect(),
            stdout: output.stdout,
        }
    }

    #[track_caller]
    pub(crate) fn assert_same(&self, plain: &Self) {
        assert_eq!(self.messages, plain.messages, "the messages differ from the uncached ones");
        assert_eq!(self.stdout, plain.stdout, "the output differs from the uncached one");
        assert_eq!(Vec::from_iter(self.files.keys()), Vec::from_iter(plain.files.keys()));
        for (name, contents) in &self.files {
            assert!(*contents == plain.files[name], "{name} differs from the uncached one");
        }
    }

    /// The verdict on the first job whose label starts with `verb` and names `target`.
    #[track_caller]
    pub(crate) fn verdict(&self, verb: &str, target: &str) -> &str {
        self.first(target, |job| job.label.starts_with(verb) && job.label.contains(target))
    }

    #[track_caller]
    pub(crate) fn compile(&self, target: &str) -> &str {
        self.first(target, |job| job.compiles_for(target))
    }

    /// The verdict on the link that makes a code object of one HIP source.
    #[track_caller]
    pub(crate) fn code_object(&self, target: &str) -> &str {
        self.first(target, |job| job.tool.ends_with("lld") && job.label.ends_with(target))
    }

    #[track_caller]
    fn first(&self, target: &str, is_wanted: impl Fn(&Job) -> bool) -> &str {
        let Some(job) = self.jobs.iter().find(|job| is_wanted(job)) else {
            panic!("there is no such job for {target}: {:#?}", self.jobs)
        };
        &job.verdict
    }

    #[track_caller]
    pub(crate) fn assert_all_hit(&self) {
        assert!(!self.jobs.is_empty(), "no job was explained");
        assert!(self.jobs.iter().all(Job::is_hit), "not every job hit: {:#?}", self.jobs);
    }
}

#[track_caller]
pub(crate) fn assert_hit(verdict: &str) {
    assert!(verdict.starts_with("hit"), "expected a hit, but got: {verdict}");
}

#[track_caller]
pub(crate) fn assert_miss(verdict: &str) {
    assert!(verdict.starts_with("miss, "), "expected a miss, but got: {verdict}");
}
