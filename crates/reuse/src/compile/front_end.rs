//! One run of clang's front end, which is made to list the files that it reads.

use std::collections::{BTreeSet, HashSet};
use std::path::{Path, PathBuf};
use std::process::Output;
use std::{env, fs};

use cache::{DependencyTracker, Uncacheable};
use formats::depfile;
use job::Role;
use tempfile::TempDir;

use super::headers::Scanned;
use crate::accesses::Accesses;
use crate::cached_job::{CachedJob, Context, JobResult};
use toolchain::arguments::{bytes_of, contains, path_of};
use toolchain::cc1::{Cc1, flags};

const CLOCK_GUARD: [&str; 2] = ["-Werror=date-time", "-Wfatal-errors=date-time"];

/// Runs the commands of one compile, and holds their temporaries.
pub(super) struct Workspace<'a> {
    pub(super) job: &'a CachedJob<'a>,
    pub(super) context: &'a Context<'a>,
    pub(super) cc1: &'a Cc1,
    pub(super) dir: TempDir,
    /// Whether the user's depfile has system headers in it, as with `-MD` and not with `-MMD`.
    pub(super) lists_system: bool,
    /// Whether clang must fail on `__DATE__` and the like, which token pasting hides from our scan.
    pub(super) guards_clock: bool,
}

pub(super) struct FrontEndRun {
    pub(super) output: Output,
    /// The files that it read, as the user's depfile would spell them.
    pub(super) prerequisites: Vec<Vec<u8>>,
    /// The paths of all files that it read, including system headers.
    pub(super) files: Vec<PathBuf>,
    pub(super) accesses: Accesses,
    pub(super) reads_clock: bool,
}

impl FrontEndRun {
    /// The job's result, if this was its last front end.
    pub(super) fn into_result(self, summary: Result<Scanned, Uncacheable>) -> JobResult {
        let Self { prerequisites, output, .. } = self;
        JobResult { prerequisites, ..JobResult::new(output, summary.map(drop)) }
    }
}

impl Workspace<'_> {
    pub(super) fn path(&self, name: &str) -> PathBuf {
        self.dir.path().join(name)
    }

    /// The command without the options that tell its source from others.
    pub(super) fn of_any_source(&self) -> Cc1 {
        self.cc1.without(&flags::OF_THE_UNIT)
    }

    /// Names the directories that clang will search and that the build may write to.
    pub(super) fn announce_searches(&self, tracker: &mut DependencyTracker) {
        let dirs = self.cc1.search_dirs();
        let users = dirs.iter().map(PathBuf::as_path).filter(|it| self.cc1.is_users(it));
        users.chain(self.cc1.source.parent()).for_each(|dir| tracker.will_search(dir));
    }

    /// A tracker for a command whose result is stored apart from the job's.
    pub(super) fn track_dependencies(&self) -> DependencyTracker {
        let mut tracker = self.job.shared.cache.track_dependencies();
        tracker.will_search(&self.job.shared.dir);
        self.announce_searches(&mut tracker);
        tracker
    }

    /// The names that clang may have for the current directory. It prefers the shell's.
    pub(super) fn current_dirs(&self) -> BTreeSet<PathBuf> {
        let shells = env::var_os("PWD").map(PathBuf::from).filter(|dir| dir.is_absolute());
        shells.into_iter().chain([self.job.shared.dir.clone()]).collect()
    }

    pub(super) fn is_for_a_device(&self) -> bool {
        self.job.resolved.job.target.is_some()
    }

    pub(super) fn is_cancelled(&self) -> bool {
        self.context.processes.is_cancelled()
    }

    pub(super) fn run_plainly(&self, role: Role, cc1: &Cc1) -> Option<(Output, Accesses)> {
        self.job.run_as(role, &cc1.command(), self.context)
    }

    /// Runs a command that reads the source, and has it list the files that it reads.
    pub(super) fn run(&self, role: Role, cc1: &Cc1) -> Option<FrontEndRun> {
        let (rule, graph) = (self.path("reads.d"), self.path("reads.dot"));
        let listing = cc1.clone().with_value("-dependency-file", &rule).with_value("-MT", "x");
        let listing = match self.lists_system {
            true => listing.with(&["-sys-header-deps"]),
            // With `-MMD` the depfile omits system headers, but the include graph has them all.
            false => listing.with_value("-dependency-dot", &graph),
        };
        let guard: &[&str] = if self.guards_clock { &CLOCK_GUARD } else { &[] };
        let (mut output, mut accesses) = self.run_plainly(role, &listing.clone().with(guard))?;
        let is_caught = self.guards_clock && contains(&output.stderr, "date or time macro");
        if is_caught {
            (output, accesses) = self.run_plainly(role, &listing)?;
        }
        // A source can turn the guard's warning off.
        let reads_clock =
            is_caught || (accesses.has_time_zone && !cc1.has(&["-source-date-epoch"]));
        if !output.status.success() {
            return Some(FrontEndRun {
                output,
                prerequisites: Vec::new(),
                files: Vec::new(),
                accesses,
                reads_clock,
            });
        }

        let rule = fs::read(rule).ok()?;
        let prerequisites =
            Vec::from_iter(depfile::prerequisites(&rule).into_iter().map(Vec::from));
        let mut files = Vec::from_iter(
            prerequisites.iter().map(|it| path_of(&depfile::unquoted(it)).to_owned()),
        );
        if !self.lists_system {
            let root = cc1.paths(&["-isysroot"]).last().unwrap_or("/".as_ref());
            files.extend(nodes(&fs::read(graph).ok()?, root));
            // The graph omits the headers of `-include` and `-imacros`.
            files.extend(cc1.forced_headers());
        }
        let mut seen = HashSet::new();
        files.retain(|file| seen.insert(file.clone()));
        Some(FrontEndRun { output, prerequisites, files, accesses, reads_clock })
    }
}

/// The files in a DOT include graph. Clang strips the sysroot `root`, so both forms are tried.
fn nodes(graph: &[u8], root: &Path) -> Vec<PathBuf> {
    let labels = graph.split(|&byte| byte == b'\n').filter_map(|line| {
        line[memchr::memmem::find(line, b"label=\"")? + 7..].strip_suffix(b"\"];")
    });
    let readings = labels.flat_map(|label| {
        let name = Vec::from_iter(label.iter().copied().filter(|&byte| byte != b'\\'));
        let both = [[bytes_of(root), &name].concat(), name].map(|it| path_of(&it).to_owned());
        let is_missing = !both.iter().any(|path| path.is_file());
        both.into_iter().filter(move |path| is_missing || path.is_file())
    });
    readings.collect()
}
