//! Finds the compiler and LLVM's runtimes. Each vendor finds its own SDK.
//!
//! What the user names, or clang finds by itself, stands. The rest is looked for where distributions
//! and vendors install it, and last among what `cargo xtask sdk` has set up.

mod compiler;
mod environment;
mod identity;
mod openmp;
mod probe;

pub use compiler::Compiler;
pub use environment::Environment;
pub(crate) use environment::library_dirs_of;
pub(crate) use openmp::OpenMp;
pub use probe::ConfigProbe;
