//! The README and the manual say what the product does.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use xtask::workspace::root;

use crate::harness::{Scratch, assert_has, binaries_dir, cases};

cases! {
    the_readmes_examples_run: [LLVM_19, HIP, CUDA];
    the_manuals_examples_run: [LLVM_19, HIP, CUDA, DPCPP];
    links_lead_somewhere: [];
    the_picture_is_of_the_real_graph: [];
}

fn manual() -> BTreeSet<PathBuf> {
    let files = fs::read_dir(root().join("docs")).unwrap().map(|entry| entry.unwrap().path());
    files.filter(|path| path.extension().is_some_and(|it| it == "md")).collect()
}

/// Runs each `$` line of a page's `console` blocks, and looks for the lines after it in its output.
/// Returns how many there were.
fn run_examples(t: &Scratch, page: &Path) -> usize {
    let text = fs::read_to_string(page).unwrap();
    let blocks = text.split("```console").skip(1).filter_map(|rest| rest.split("```").next());
    let examples = Vec::from_iter(blocks.flat_map(|block| block.split("\n$ ").skip(1)));
    // A reader may start at any page.
    run_line(t, "offload-cache clear");
    for example in &examples {
        let mut lines = example.lines();
        let printed = run_line(t, lines.next().unwrap());
        assert_has(&printed, &Vec::from_iter(lines));
    }
    examples.len()
}

/// Runs `[NAME=VALUE]... PROGRAM [ARG]...`, with our programs on `PATH`.
fn run_line(t: &Scratch, line: &str) -> String {
    let path = std::env::join_paths([binaries_dir(), "/usr/bin".into()]).unwrap();
    let output = t.run("/usr/bin/env").args(line).env("PATH", path).ok();
    output.stdout + &output.stderr
}

fn the_readmes_examples_run(t: &Scratch) {
    assert!(run_examples(t, &root().join("README.md")) > 0);
}

fn the_manuals_examples_run(t: &Scratch) {
    assert!(manual().iter().map(|page| run_examples(t, page)).sum::<usize>() > 0);
}

fn links_lead_somewhere(_: &Scratch) {
    for page in manual().into_iter().chain([root().join("README.md")]) {
        let text = fs::read_to_string(&page).unwrap();
        for link in text.split("](").skip(1).filter_map(|rest| rest.split(')').next()) {
            let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() { page.clone() } else { page.with_file_name(file) };
            let is_there = fs::read_to_string(target)
                .is_ok_and(|text| anchor.is_empty() || anchors(&text).any(|it| it == anchor));
            assert!(is_there, "'{link}' in {} leads nowhere", page.display());
        }
    }
}

fn anchors(page: &str) -> impl Iterator<Item = String> {
    page.lines().filter(|line| line.starts_with('#')).map(|heading| {
        let words = heading.trim_start_matches(['#', ' ']).to_lowercase().replace(' ', "-");
        words.replace(|c: char| !c.is_alphanumeric() && c != '-', "")
    })
}

fn the_picture_is_of_the_real_graph(t: &Scratch) {
    let picture = fs::read_to_string(root().join("docs/action-graph.svg")).unwrap();
    let picture = picture.replace("&#45;", "-").replace("&gt;", ">");
    let plan = "offload-cc -c saxpy.hip --offload-arch=gfx906,gfx90a -ccc-print-phases";
    let graph = t.ours(plan).arg("--offload-graph=-").ok().stdout;

    let mut parts = 0;
    for line in graph.lines().filter(|line| line.ends_with(']')) {
        let texts = match line.split('"').nth(1) {
            Some(label) => label.split("\\l").map(|text| format!(">{text}<")).collect(),
            None => vec![format!(">{}<", line.replace([' ', '[', ']'], ""))],
        };
        assert_has(&picture, &Vec::from_iter(texts.iter().map(String::as_str)));
        parts += 1;
    }
    assert_eq!(
        picture.matches("class=\"node\"").chain(picture.matches("class=\"edge\"")).count(),
        parts
    );
}
