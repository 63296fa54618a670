//! offload-dump, by topic, and how the cases read its default view.

mod analysis;
mod bad_input;
mod containers;
mod corpus;
mod diff;
mod extract;
pub(super) mod handmade;
mod hosts;
pub(super) mod inputs;
mod kernels;
mod large;
mod output;
mod report;
mod runs_on;

use crate::harness::{Case, Cmd, Scratch};

pub(super) const TOPICS: [&[Case]; 11] = [
    large::CASES,
    corpus::CASES,
    containers::CASES,
    hosts::CASES,
    output::CASES,
    kernels::CASES,
    analysis::CASES,
    diff::CASES,
    extract::CASES,
    runs_on::CASES,
    bad_input::CASES,
];

/// The processors of `BARE_TWO`.
const TWO: [&str; 2] = ["gfx906", "gfx90a"];

pub(super) fn dump(t: &Scratch, args: impl AsRef<str>) -> Cmd<'_> {
    t.ours("offload-dump").args(args)
}

/// One field of each block of a listing, in order.
fn field<'a>(listing: &'a str, name: &str) -> Vec<&'a str> {
    let label = format!("{name:16}");
    listing.lines().filter_map(|line| line.strip_prefix(&label)).collect()
}

/// One field of each image that the default view lists, sorted. It must succeed.
#[track_caller]
fn listed(t: &Scratch, args: impl AsRef<str>, name: &str) -> Vec<String> {
    sorted(field(&dump(t, args).ok().stdout, name).into_iter().map(str::to_owned))
}

#[track_caller]
pub(super) fn arches(t: &Scratch, args: impl AsRef<str>) -> Vec<String> {
    listed(t, args, "arch")
}

/// The contents of the files that `--extract` writes, sorted.
#[track_caller]
pub(super) fn extracted(t: &Scratch, args: impl AsRef<str>) -> Vec<Vec<u8>> {
    dump(t, args).args("--extract extracted").ok();
    take_files(t, "extracted")
}

/// The contents of the files below a directory, sorted. Removes the directory.
pub(super) fn take_files(t: &Scratch, directory: &str) -> Vec<Vec<u8>> {
    let contents = sorted(t.files_below(directory).iter().map(|file| t.read(file)));
    std::fs::remove_dir_all(t.path(directory)).unwrap();
    contents
}

/// Like `assert_eq!` on sorted images, but does not print their bytes.
#[track_caller]
pub(super) fn assert_same_images(ours: &[Vec<u8>], expected: impl IntoIterator<Item = Vec<u8>>) {
    let expected = sorted(expected);
    assert!(!expected.is_empty(), "there is nothing to compare with");
    let [our_sizes, sizes] = [ours, &expected].map(|images| sorted(images.iter().map(Vec::len)));
    assert_eq!(our_sizes, sizes, "the images' sizes differ");
    assert!(ours == expected, "the images' bytes differ");
}

fn sorted<T: Ord>(items: impl IntoIterator<Item = T>) -> Vec<T> {
    let mut items: Vec<_> = items.into_iter().collect();
    items.sort();
    items
}
