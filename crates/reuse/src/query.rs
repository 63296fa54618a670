//! Caches the job lists that clang prints for `-###`, which depend on what it finds installed.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::{env, thread};

use cache::{Cache, DependencyTracker, Key, Uncacheable};

use crate::cached_job::{CachedJob, Context, JobResult, Shared, refuse};
use crate::program::Programs;
use exec::Runner;
use job::Local;
use toolchain::arguments::{bytes_of, matches};
use toolchain::searches::{SearchedPaths, is_query_variable};

/// With these, the job list depends on a whole directory, or the query has side effects.
const REFUSED: [&str; 7] = [
    "-gen-cdb*",
    "--config*",
    "-fprofile-use*",
    "-fprofile-instr-use*",
    "-fmodules*",
    "--serialize-diagnostics",
    "-serialize-diagnostics",
];

pub(crate) fn key(job: &CachedJob<'_>) -> Result<Key, Uncacheable> {
    refuse(&job.resolved.args, |arg| {
        matches(arg, &REFUSED) || arg.as_bytes().ends_with(b"=native")
    })?;
    let key = surroundings("question").with("the directory", bytes_of(&job.shared.dir));
    Ok(key.with_arguments(job.resolved.args.iter().map(|arg| job.path_map.hide(arg.as_bytes()))))
}

fn surroundings(kind: &str) -> Key {
    let variables = BTreeSet::from_iter(env::vars_os().filter(|(name, _)| is_query_variable(name)));
    (variables.iter()).fold(Key::new(kind), |key, (name, value)| {
        key.with(name.to_string_lossy(), value.as_bytes())
    })
}

/// Caches what `run` gives for the command `args`, which depends on the entries of `dirs`.
pub fn probe(
    cache: &Cache,
    args: &[OsString],
    dirs: &[PathBuf],
    run: impl FnOnce() -> Option<Vec<u8>>,
) -> Option<Vec<u8>> {
    let key = surroundings("probe").with_arguments(args.iter().map(|arg| arg.as_bytes().into()));
    if let Some(entry) = cache.local().lookup(&key) {
        return Some(entry.note);
    }
    let mut tracker = cache.track_dependencies();
    let printed = run()?;
    if let Ok(program) = Programs::default().identify(cache, &args[0])
        && dirs.iter().all(|dir| tracker.must_stay(dir).is_ok())
    {
        tracker.inherit(&program.deps);
        cache.local().store(&key, tracker.dependencies(), &printed, &[] as &[&Path]).ok();
    }
    Some(printed)
}

pub(crate) fn run(
    job: &CachedJob<'_>,
    tracker: &mut DependencyTracker,
    context: &Context<'_>,
) -> Option<JobResult> {
    // The compiles will need clang's digest, so compute it while the query runs.
    let (output, program) = thread::scope(|scope| {
        let identify = || job.shared.programs.identify(&job.shared.cache, &job.resolved.args[0]);
        let program = scope.spawn(identify);
        Local.run(job.resolved.job, context).ok().map(|it| it.output).zip(program.join().ok())
    })?;
    let is_observed = program.and_then(|program| {
        tracker.inherit(&program.deps);
        observe(job.shared, SearchedPaths::of(&job.resolved.args, &output.stderr), tracker)
    });
    Some(JobResult::new(output, is_observed))
}

fn observe(
    shared: &Shared,
    paths: SearchedPaths,
    tracker: &mut DependencyTracker,
) -> Result<(), Uncacheable> {
    for path in paths.tested.iter().filter(|path| !path.starts_with(&shared.scratch)) {
        tracker.was_tested(path);
    }
    // What is in the scratch directory is a view of an installed SDK.
    let lasting = |path: PathBuf| match path.starts_with(&shared.scratch) {
        true => path.canonicalize().ok().filter(|real| !real.starts_with(&shared.scratch)),
        false => Some(path),
    };
    // These two change all the time, for reasons that do not concern clang.
    let is_busy = |path: &PathBuf| path == "/" || *path == shared.dir;
    let mut stamped = paths.stamped.into_iter().filter(|it| !is_busy(it)).filter_map(lasting);
    stamped.try_for_each(|path| tracker.must_stay(&path))
}
