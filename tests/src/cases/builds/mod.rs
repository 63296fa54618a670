//! Standing in for clang in a real build, by topic.

mod cmake;
mod cuda;
mod flags;
mod matrix;
mod messages;
mod side_files;
mod ways_in;

use crate::harness::Case;

pub(super) const TOPICS: [&[Case]; 7] = [
    cmake::CASES,
    matrix::CASES,
    cuda::CASES,
    flags::CASES,
    messages::CASES,
    side_files::CASES,
    ways_in::CASES,
];
