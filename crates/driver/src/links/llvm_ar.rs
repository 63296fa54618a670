//! `offload-llvm-ar`, for CMake.

mod link;

fn main() -> std::process::ExitCode {
    link::follow()
}
