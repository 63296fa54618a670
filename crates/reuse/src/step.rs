//! The tools that read only the files that they are given: `ptxas`, and those of a device link.

use std::ffi::OsStr;
use std::path::Path;

use cache::{Unsure, Watch};
use exec::{Call, Leash};

use crate::contents;
use crate::job::{Done, Job, program_name};
use crate::portable::Folders;
use crate::words::{is_for_debugging, matches, possible_paths, refuse};

const LINKERS: [&str; 3] = ["nvlink", "lld", "ld.lld"];
const OTHER_TOOLS: [&str; 5] = ["ptxas", "opt", "llc", "llvm-link*", "llvm-spirv*"];

/// With any other option, a linker may search for files or write some that it is not told of.
#[rustfmt::skip]
const LINKER_OPTIONS: &[&str] = &[
    "--allow-multiple-definition", "--build-id*", "--compress-debug-sections=*", "--defsym*",
    "--discard-*", "--end-lib", "--export-dynamic*", "--fatal-warnings", "--gc-sections", "--icf=*",
    "--lto-CGO*", "--lto-O*", "--lto-emit-llvm", "--lto-partitions=*",
    "--no-*",
    "--start-lib", "--strip-*", "--threads=*", "--undefined*", "--unresolved-symbols=*",
    "--whole-archive", "--wrap*", "-O*", "-S", "-arch", "-flavor", "-g", "-m", "-mllvm*", "-o",
    "-plugin-opt=-*", "-plugin-opt=O*", "-plugin-opt=mcpu=*", "-plugin-opt=thinlto", "-s",
    "-shared", "-u", "-w", "-z",
];

const READING_OPTIONS: [&str; 3] = ["@*", "--options-file*", "-optf*"];

/// Fails unless `call` is such a step.
pub(crate) fn admit(call: &Call) -> Result<(), Unsure> {
    let name = program_name(call);
    let is_for_amd = |word| matches(word, &["elf64_amdgpu", "-plugin-opt=mcpu=gfx*"]);
    let links_for_a_cpu =
        matches(name, &["lld", "ld.lld"]) && !call.words.iter().any(|word| is_for_amd(word));
    let is_linker = matches(name, &LINKERS) && !links_for_a_cpu;
    if !(is_linker || matches(name, &OTHER_TOOLS))
        || call.outputs.is_empty()
        || call.stdout.is_some()
    {
        return Err(Unsure("it may read or write files that it is not given".into()));
    }
    refuse(&call.words[1..], |word| matches(word, &READING_OPTIONS) || is_for_debugging(word))?;
    // LLVM's own options have no list, and are judged as in a compile.
    let pairs = call.words.iter().zip(&call.words[1..]);
    let own = pairs.filter(|(before, _)| is_linker && *before != "-mllvm").map(|(_, word)| word);
    let is_idle = |word: &OsStr| matches(word, &["-plugin-opt=*"]) && links_only_machine_code(call);
    refuse(own, |word| matches(word, &["-*"]) && !matches(word, LINKER_OPTIONS) && !is_idle(word))
}

/// The linker's optimizer then does nothing, whatever it is told.
fn links_only_machine_code(call: &Call) -> bool {
    let named = call.words[1..].iter().filter(|word| !matches(word, &["-*"])).map(Path::new);
    let mut files = named.filter(|it| it.is_file() && !call.outputs.iter().any(|own| own == it));
    files.all(|file| contents::map(file).is_ok_and(|bytes| bytes.starts_with(b"\x7fELF")))
}

/// Those of the toolchain's libraries that it names.
pub(crate) fn folders(call: &Call) -> Folders {
    let is_own = |path: &Path| call.inputs.iter().chain(&call.outputs).any(|own| own == path);
    let named = call.words[1..].iter().flat_map(|word| possible_paths(word));
    Folders::new(named.filter(|path| !is_own(path)).filter_map(Path::parent))
}

pub(crate) fn run(job: &Job<'_>, watch: &mut Watch, leash: &Leash<'_>) -> Option<Done> {
    let output = leash.run(&job.call.words)?;
    let is_observed = job.observe_named(&job.call.words[1..], watch).and_then(|files| {
        files.into_iter().try_for_each(|file| match contents::map(file)?.contains(&0) {
            true => contents::is_self_contained(file),
            false => Err(Unsure::about(file, "may be a script that names other files")),
        })
    });
    Some(Done::new(output, is_observed))
}
