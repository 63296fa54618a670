//! Incremental builds. Each must mean what an exact build does.

mod checks;
mod choice;
mod cut_off;
mod hazards;
mod languages;
mod pair_matrix;
pub(crate) mod pieces;

use std::collections::BTreeSet;

use super::compare::Build;
use super::incremental_command;
use crate::harness::{Case, Cmd, Scratch, images};

pub(crate) const TOPICS: [&[Case]; 6] = [
    languages::CASES,
    pair_matrix::CASES,
    hazards::CASES,
    choice::CASES,
    cut_off::CASES,
    checks::CASES,
];

const MADE: &str = "; made a preamble";
pub(super) const USED: &str = "; used a preamble";
const SAME_IR: &str = "; same IR, so no back end";

/// Runs a command without the cache and then with it. The order of definitions may differ.
#[track_caller]
fn alike<'a>(t: &'a Scratch, command: impl Fn() -> Cmd<'a>) -> Build {
    let plain = Build::run(t, 0, command().arg("--no-offload-cache"));
    let built = Build::explained(t, 0, command());
    // The count is given for the preamble and for the rest.
    let warnings = |build: &Build| {
        let lines = build.messages.lines().filter(|line| line.contains("warning: "));
        BTreeSet::from_iter(lines.map(|line| line.rsplit('/').next().unwrap().to_owned()))
    };
    assert_eq!(warnings(&built), warnings(&plain));
    assert!(!built.messages.contains("offload-preamble"), "{}", built.messages);
    assert_eq!(Vec::from_iter(built.files.keys()), Vec::from_iter(plain.files.keys()));
    for (name, contents) in built.files.iter().filter(|(name, it)| plain.files[*name] != **it) {
        assert_eq!(traits(t, name, contents), traits(t, name, &plain.files[name]), "in {name}");
    }
    built
}

/// Like [`alike`], for HIP, and with the driver's own comparison too.
#[track_caller]
fn verified(t: &Scratch, args: &str) -> Build {
    alike(t, || incremental_command(t, args).env("OFFLOAD_INCREMENTAL", "verify"))
}

/// A depfile's names, or an object's symbols, kernels and size of code.
fn traits(t: &Scratch, name: &str, contents: &[u8]) -> BTreeSet<String> {
    if name.ends_with(".d") {
        return String::from_utf8_lossy(contents).split_whitespace().map(String::from).collect();
    }
    t.write("compared", contents);
    let mut lines = t.ours("offload-dump --kernels compared").ok().stdout;
    let has_images = images::section_names(contents).contains(&".hip_fatbin");
    let devices = has_images.then(|| images::hip(contents)).into_iter().flatten();
    for (side, code) in devices.chain([("host".into(), contents.into())]) {
        t.write("compared", &code);
        // With a target, GNU's nm loads no plugin, and so starts ten times as fast as LLVM's.
        for symbol in t.run("nm --target=elf64-little --portability compared").ok().stdout.lines() {
            let mut fields = symbol.split_whitespace();
            let [name, kind, _address, size] = [(); 4].map(|()| fields.next().unwrap_or("0"));
            // These are numbered in their order.
            if !name.starts_with(".L")
                && !name.contains("_var_init")
                && !name.contains("except_table")
            {
                lines += &format!("{side} {name} {kind} {size}\n");
            }
        }
    }
    lines.lines().map(String::from).collect()
}

/// Writes a header with `text` that is large enough for a preamble to pay, and quick to parse.
fn write_padded(t: &Scratch, name: &str, text: &str) {
    t.write(name, &format!("{text}\n{}", format!("// {}\n", "padding ".repeat(12)).repeat(3000)));
}
