//! Standing in for clang in a real build, by topic.

mod cmake;
mod cmake_features;
mod cuda;
mod flags;
mod hipcc;
mod instrumentation;
mod link_matrix;
mod matrix;
mod messages;
mod side_files;
mod ways_in;
mod wrappers;

use crate::harness::Case;
pub(super) use link_matrix::assert_reserves_a_stack;

pub(super) const TOPICS: [&[Case]; 12] = [
    instrumentation::CASES,
    cmake_features::CASES,
    cmake::CASES,
    hipcc::CASES,
    wrappers::CASES,
    matrix::CASES,
    link_matrix::CASES,
    cuda::CASES,
    flags::CASES,
    messages::CASES,
    side_files::CASES,
    ways_in::CASES,
];
