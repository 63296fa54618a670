//! `offload-clang-scan-deps`, for CMake.

mod link;

use link::main;
