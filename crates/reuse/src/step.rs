//! The tools that read only the files that they are given: an assembler, and those of a device link.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use cache::{DependencyTracker, Uncacheable};
use job::ProgramKind;

use crate::cached_job::{CachedJob, Context, Done, Resolved, refuse};
use crate::contents;
use crate::portable::Folders;
use toolchain::arguments::{is_for_debugging, matches, possible_paths};

/// With any other option, a linker may search for files or write some that it is not told of.
#[rustfmt::skip]
const LINKER_OPTIONS: &[&str] = &[
    "--allow-multiple-definition", "--build-id*", "--compress-debug-sections=*", "--defsym*",
    "--discard-*", "--end-lib", "--export-dynamic*", "--fatal-warnings", "--gc-sections", "--icf=*",
    "--lto-CGO*", "--lto-O*", "--lto-emit-llvm", "--lto-partitions=*",
    "--no-*",
    "--start-lib", "--strip-*", "--threads=*", "--undefined*", "--unresolved-symbols=*",
    "--whole-archive", "--wrap*", "-O*", "-S", "-g", "-m", "-mllvm*", "-o",
    "-plugin-opt=-*", "-plugin-opt=O*", "-plugin-opt=mcpu=*", "-plugin-opt=thinlto", "-s",
    "-shared", "-u", "-w", "-z",
];

/// Fails unless `call` is such a step.
pub(crate) fn admit(call: &Resolved<'_>) -> Result<(), Uncacheable> {
    let (is_linker, own_options) = match call.program.kind {
        ProgramKind::Converter if !call.outputs.is_empty() => (false, &[][..]),
        ProgramKind::GpuLinker { own_options } if !call.outputs.is_empty() => (true, own_options),
        _ => return Err(Uncacheable("it may read or write files that it is not given".into())),
    };
    let options = call.program.response_file_options.iter().chain(&["@"]);
    let names_more =
        |word: &OsStr| options.clone().any(|it| word.as_bytes().starts_with(it.as_bytes()));
    refuse(&call.words[1..], |word| names_more(word) || is_for_debugging(word))?;
    // LLVM's own options have no list, and are judged as in a compile.
    let pairs = call.words.iter().zip(&call.words[1..]);
    let own = pairs.filter(|(before, _)| is_linker && *before != "-mllvm").map(|(_, word)| word);
    let is_idle = |word: &OsStr| matches(word, &["-plugin-opt=*"]) && links_only_machine_code(call);
    refuse(own, |word| {
        matches(word, &["-*"])
            && !matches(word, LINKER_OPTIONS)
            && !matches(word, own_options)
            && !is_idle(word)
    })
}

/// The linker's optimizer then does nothing, whatever it is told.
fn links_only_machine_code(call: &Resolved<'_>) -> bool {
    let named = call.words[1..].iter().filter(|word| !matches(word, &["-*"])).map(Path::new);
    let mut files = named.filter(|it| it.is_file() && !call.outputs.iter().any(|own| own == it));
    files.all(|file| contents::map(file).is_ok_and(|bytes| bytes.starts_with(b"\x7fELF")))
}

/// Those of the toolchain's libraries that it names.
pub(crate) fn folders(call: &Resolved<'_>) -> Folders {
    let is_own = |path: &Path| call.inputs.iter().chain(&call.outputs).any(|own| own == path);
    let named = call.words[1..].iter().flat_map(|word| possible_paths(word));
    Folders::new(named.filter(|path| !is_own(path)).filter_map(Path::parent))
}

pub(crate) fn run(
    job: &CachedJob<'_>,
    watch: &mut DependencyTracker,
    context: &Context<'_>,
) -> Option<Done> {
    let output = job.call.run(context)?;
    let is_observed = job.observe_named(&job.call.words[1..], watch).and_then(|files| {
        files.into_iter().try_for_each(|file| match contents::map(file)?.contains(&0) {
            true => contents::is_self_contained(file),
            false => Err(Uncacheable::about(file, "may be a script that names other files")),
        })
    });
    Some(Done::new(output, is_observed))
}
