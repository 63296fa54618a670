//! `offload-llvm-ranlib`, for CMake.

mod link;

use link::main;
