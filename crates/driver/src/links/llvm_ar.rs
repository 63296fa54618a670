//! `offload-llvm-ar`, for CMake.

mod link;

use link::main;
