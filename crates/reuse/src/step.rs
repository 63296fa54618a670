//! The tools that read only the files that they are given: `ptxas`, and those of a device link.

use std::path::Path;

use cache::{Unsure, Watch};
use exec::{Call, Leash};

use crate::contents;
use crate::job::{Done, Job, program_name};
use crate::portable::Folders;
use crate::words::{is_for_debugging, matches, possible_paths, refuse};

const TOOLS: [&str; 7] = ["ptxas", "nvlink", "lld", "ld.lld", "llvm-link*", "llvm-spirv*", "opt"];

/// These make a linker search for files, or write some that it is not told the names of.
const SEARCHING: [&str; 14] = [
    "-l*",
    "-L*",
    "--library*",
    "-T*",
    "--script*",
    "@*",
    "-R*",
    "--reproduce*",
    "--thinlto-*",
    "-plugin-opt=thinlto-*",
    "-Map*",
    "--Map*",
    "--options-file*",
    "-optf*",
];

/// Fails unless `call` is such a step.
pub(crate) fn admit(call: &Call) -> Result<(), Unsure> {
    let name = program_name(call);
    let is_for_amd = |word| matches(word, &["elf64_amdgpu", "-plugin-opt=mcpu=gfx*"]);
    let links_for_a_cpu =
        matches(name, &["lld", "ld.lld"]) && !call.words.iter().any(|word| is_for_amd(word));
    if !matches(name, &TOOLS) || links_for_a_cpu || call.outputs.is_empty() || call.stdout.is_some()
    {
        return Err(Unsure("it may read or write files that it is not given".into()));
    }
    refuse(&call.words[1..], |word| {
        (matches(word, &SEARCHING) && word != "-lineinfo") || is_for_debugging(word)
    })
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
