//! Clang's answers to `-###`, which depend on what it finds installed.

use std::collections::BTreeSet;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::{env, thread};

use cache::{Cache, Key, Unsure, Watch};
use exec::{Call, Leash};

use crate::installation;
use crate::job::{Done, Job};
use crate::program::Programs;
use crate::words::{bytes_of, contains, matches, refuse};

/// Besides those with `PATH` in their names.
const VARIABLES: [&str; 22] = [
    "AMD*",
    "CC_*",
    "CCC_*",
    "CLANG*",
    "COLUMNS",
    "CUDA*",
    "FORCE_CLANG*",
    "GCC*",
    "HIP*",
    "HOME",
    "IA32ROOT",
    "ICPX*",
    "ICX*",
    "INTEL*",
    "LD_PRELOAD",
    "LLVM*",
    "NO_COLOR",
    "PWD",
    "RC_*",
    "ROCM*",
    "SOURCE_DATE_EPOCH",
    "SYCL*",
];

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

pub(crate) fn is_question(call: &Call) -> bool {
    call.outputs.is_empty() && call.words.iter().take(3).any(|word| word == "-###")
}

/// A question about no source asks what is installed, so clang's errors are an answer to it too.
pub(crate) fn is_finding(job: &Job<'_>, done: &Done) -> bool {
    job.call.words.last().is_some_and(|source| source == "/dev/null")
        && job.call.words.get(1).is_some_and(|first| first == "-v")
        && done.output.status.code() == Some(1)
}

pub(crate) fn key(job: &Job<'_>) -> Result<Key, Unsure> {
    refuse(&job.call.words, |word| {
        matches(word, &REFUSED) || word.as_bytes().ends_with(b"=native")
    })?;
    let key = surroundings("question").with("the folder", bytes_of(&job.session.folder));
    Ok(key.with_words(job.call.words.iter().map(|word| job.places.hide(word.as_bytes()))))
}

fn surroundings(kind: &str) -> Key {
    let is_heeded = |name: &OsStr| matches(name, &VARIABLES) || contains(name.as_bytes(), "PATH");
    let variables = BTreeSet::from_iter(env::vars_os().filter(|(name, _)| is_heeded(name)));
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
    let key = surroundings("probe").with_words(words.iter().map(|word| word.as_bytes().into()));
    if let Some(entry) = cache.local().recall(&key) {
        return Some(entry.note);
    }
    let mut watch = cache.watch();
    let printed = run()?;
    if let Ok(program) = Programs::default().identify(cache, &words[0])
        && folders.iter().all(|folder| watch.must_stay(folder).is_ok())
    {
        watch.inherit(&program.facts);
        cache.local().record(&key, watch.facts(), &printed, &[] as &[&Path]).ok();
    }
    Some(printed)
}

pub(crate) fn run(job: &Job<'_>, watch: &mut Watch, leash: &Leash<'_>) -> Option<Done> {
    // The compiles will need clang's identity, and until the answer comes a core is free.
    let (output, program) = thread::scope(|scope| {
        let identify = || job.session.programs.identify(&job.session.cache, &job.call.words[0]);
        let program = scope.spawn(identify);
        leash.run(&job.call.words).zip(program.join().ok())
    })?;
    let is_observed = program.and_then(|program| {
        watch.inherit(&program.facts);
        installation::observe(job, &output.stderr, watch)
    });
    Some(Done::new(output, is_observed))
}
