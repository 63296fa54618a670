//! `offload-clang-scan-deps`, for CMake.

mod link;

fn main() -> std::process::ExitCode {
    link::follow()
}
