//! `offload-llvm-ranlib`, for CMake.

mod link;

fn main() -> std::process::ExitCode {
    link::follow()
}
