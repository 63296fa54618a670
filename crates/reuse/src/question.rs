//! Clang's answers to `-###`, which depend on what it finds installed.
//!
//! Clang does not say where it has looked. We watch the files that it names, and the folders in
//! which another toolchain or another release would appear.

use std::collections::BTreeSet;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::{env, thread};

use cache::{Cache, Key, Unsure, Watch};
use exec::{Call, Leash};

use crate::job::{Done, Job};
use crate::program::Programs;
use crate::words::{bytes_of, contains, matches, path_of, possible_paths, refuse};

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
const REFUSED: [&str; 5] =
    ["-gen-cdb*", "--config*", "-fprofile-use*", "-fprofile-instr-use*", "-fmodules*"];

/// The options and variables that name the root of a toolchain.
const ROOT_OPTIONS: [&str; 8] = [
    "--cuda-path=*",
    "--gcc-install-dir=*",
    "--gcc-toolchain=*",
    "--hip-device-lib-path=*",
    "--hip-path=*",
    "--rocm-device-lib-path=*",
    "--rocm-path=*",
    "--sysroot=*",
];
const ROOT_VARIABLES: [&str; 3] = ["HIP_DEVICE_LIB_PATH", "HIP_PATH", "ROCM_PATH"];

/// Where, below a root, a release states its version or a newer one would appear.
const LANDMARKS: [&str; 16] = [
    "",
    "amdgcn/bitcode",
    "bin",
    "bin/.hipVersion",
    "etc/os-release",
    "include",
    "include/c++",
    "include/cuda.h",
    "include/hip/hip_version.h",
    "lib",
    "lib/gcc",
    "lib/gcc-cross",
    "lib64/gcc",
    "opt",
    "opt/rh",
    "share/hip/version",
];
const USUAL_ROOTS: [&str; 6] =
    ["/", "/usr", "/usr/local", "/usr/local/cuda", "/usr/lib/cuda", "/opt/rocm"];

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
        observe(job, &output.stderr, watch)
    });
    Some(Done::new(output, is_observed))
}

fn observe(job: &Job<'_>, answer: &[u8], watch: &mut Watch) -> Result<(), Unsure> {
    let Job { session, call, .. } = job;
    let mut tested = BTreeSet::<PathBuf>::new();
    let mut landmarks = BTreeSet::<PathBuf>::new();
    let mut roots = BTreeSet::from(USUAL_ROOTS.map(PathBuf::from));
    roots.extend(ROOT_VARIABLES.into_iter().filter_map(env::var_os).map(PathBuf::from));
    let program = which::which(&call.words[0]).ok().and_then(|path| path.canonicalize().ok());
    roots.extend(program.iter().flat_map(|path| path.ancestors().nth(2)).map(PathBuf::from));

    let written = call.words.iter().skip_while(|word| *word != "-o").nth(1).map(Path::new);
    for (before, word) in call.words.iter().zip(&call.words[1..]) {
        if matches(word, &ROOT_OPTIONS) || before == "--sysroot" {
            roots.extend(possible_paths(word).map(PathBuf::from));
        } else if before == "-include" {
            tested.extend(["gch", "pch"].map(|it| Path::new(word).with_added_extension(it)));
        } else if let Some(folder) = value_of("-I", before, word) {
            // Clang can warn that it is missing.
            tested.insert(folder.into());
        } else if let Some(folder) = value_of("-B", before, word) {
            landmarks.insert(folder.into());
        } else if !matches(before, &["-o", "-MF", "-MT", "-MQ"]) {
            tested.extend(possible_paths(word).filter(|path| path.exists()).map(PathBuf::from));
        }
    }

    // The answer's words are in quotes. One with a quote in it is merely not found.
    for word in answer.split(|&byte| byte == b'"') {
        let path = path_of(word.strip_prefix(b"-L").unwrap_or(word));
        if path.is_absolute() && Some(path) != written && path.exists() {
            tested.insert(path.into());
            // Such as `/usr/lib/gcc/x86_64-linux-gnu`, which has a folder for each release.
            let is_gcc = |folder: &&Path| folder.parent().is_some_and(|it| it.ends_with("gcc"));
            landmarks.extend(path.ancestors().find(is_gcc).map(PathBuf::from));
            if path.extension().is_some_and(|it| it == "bc") {
                landmarks.extend(path.parent().map(PathBuf::from));
            }
        } else if let Some(tool) =
            path.to_str().filter(|name| name.starts_with("ld") || *name == "ptxas")
        {
            tested.extend(on_path(tool));
        }
    }
    tested.extend(
        ["ld", "ld.lld", "ld.mold", "ld.bfd", "lld", "ptxas"].into_iter().flat_map(on_path),
    );
    for root in &roots {
        // Users keep their own things in these two.
        let is_busy = |mark: &str| mark.is_empty() && (root == "/" || *root == session.folder);
        landmarks.extend(LANDMARKS.iter().filter(|it| !is_busy(it)).map(|mark| root.join(mark)));
    }

    for path in tested.iter().filter(|path| !path.starts_with(&session.scratch)) {
        watch.was_tested(path);
    }
    // What is in the scratch folder is a view of an installed toolkit.
    let lasting = |path: &PathBuf| match path.starts_with(&session.scratch) {
        true => path.canonicalize().ok().filter(|real| !real.starts_with(&session.scratch)),
        false => Some(path.clone()),
    };
    landmarks.iter().filter_map(lasting).try_for_each(|path| watch.must_stay(&path))
}

/// The value of `option`, if `word` is that or ends with it.
fn value_of<'a>(option: &str, before: &OsStr, word: &'a OsStr) -> Option<&'a Path> {
    let joined = word.as_bytes().strip_prefix(option.as_bytes()).filter(|it| !it.is_empty());
    if before == option { Some(word.as_ref()) } else { joined.map(path_of) }
}

fn on_path(tool: &str) -> Vec<PathBuf> {
    let folders = env::var_os("PATH").unwrap_or_default();
    env::split_paths(&folders).map(|folder| folder.join(tool)).collect()
}
