//! Clang's answers to `-###`, which depend on what it finds installed.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::{env, thread};

use cache::{Cache, DependencyTracker, Key, Uncacheable};

use crate::cached_job::{CachedJob, Context, Done, Shared, refuse};
use crate::program::Programs;
use toolchain::arguments::{bytes_of, matches};
use toolchain::searches::{SearchedPaths, is_query_variable};

/// Their answers depend on the machine's processors or on a whole folder, or asking has an effect.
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
    refuse(&job.call.words, |word| {
        matches(word, &REFUSED) || word.as_bytes().ends_with(b"=native")
    })?;
    let key = surroundings("question").with("the folder", bytes_of(&job.shared.folder));
    Ok(key.with_arguments(job.call.words.iter().map(|word| job.places.hide(word.as_bytes()))))
}

fn surroundings(kind: &str) -> Key {
    let variables = BTreeSet::from_iter(env::vars_os().filter(|(name, _)| is_query_variable(name)));
    (variables.iter()).fold(Key::new(kind), |key, (name, value)| {
        key.with(name.to_string_lossy(), value.as_bytes())
    })
}

/// What `run` gives for the command `words`, whose answer depends on the entries of `folders`.
pub fn probe(
    cache: &Cache,
    words: &[OsString],
    folders: &[PathBuf],
    run: impl FnOnce() -> Option<Vec<u8>>,
) -> Option<Vec<u8>> {
    let key = surroundings("probe").with_arguments(words.iter().map(|word| word.as_bytes().into()));
    if let Some(entry) = cache.local().lookup(&key) {
        return Some(entry.note);
    }
    let mut watch = cache.track_dependencies();
    let printed = run()?;
    if let Ok(program) = Programs::default().identify(cache, &words[0])
        && folders.iter().all(|folder| watch.must_stay(folder).is_ok())
    {
        watch.inherit(&program.facts);
        cache.local().store(&key, watch.dependencies(), &printed, &[] as &[&Path]).ok();
    }
    Some(printed)
}

pub(crate) fn run(
    job: &CachedJob<'_>,
    watch: &mut DependencyTracker,
    context: &Context<'_>,
) -> Option<Done> {
    // The compiles will need clang's identity, and until the answer comes a core is free.
    let (output, program) = thread::scope(|scope| {
        let identify = || job.shared.programs.identify(&job.shared.cache, &job.call.words[0]);
        let program = scope.spawn(identify);
        job.call.run(context).zip(program.join().ok())
    })?;
    let is_observed = program.and_then(|program| {
        watch.inherit(&program.facts);
        observe(job.shared, SearchedPaths::of(&job.call.words, &output.stderr), watch)
    });
    Some(Done::new(output, is_observed))
}

fn observe(
    shared: &Shared,
    paths: SearchedPaths,
    watch: &mut DependencyTracker,
) -> Result<(), Uncacheable> {
    for path in paths.tested.iter().filter(|path| !path.starts_with(&shared.scratch)) {
        watch.was_tested(path);
    }
    // What is in the scratch directory is a view of an installed SDK.
    let lasting = |path: PathBuf| match path.starts_with(&shared.scratch) {
        true => path.canonicalize().ok().filter(|real| !real.starts_with(&shared.scratch)),
        false => Some(path),
    };
    // Users keep their own things in these two.
    let is_busy = |path: &PathBuf| path == "/" || *path == shared.folder;
    let mut stamped = paths.stamped.into_iter().filter(|it| !is_busy(it)).filter_map(lasting);
    stamped.try_for_each(|path| watch.must_stay(&path))
}
