//! What must hold for any input to our parsers.
//!
//! Each module is one fuzz target. Its `check` panics if an input breaks a property, and its `seeds`
//! are sound inputs that need no compiler. `cargo xtask fuzz` searches from those and from what real
//! compilers make, and `cargo test` tries a fixed set of mutations.
#![expect(clippy::unwrap_used, reason = "a panic is how a check reports")]

pub mod cache;
pub mod containers;
pub mod depfiles;
#[path = "../../../crates/driver/src/diagnostics.rs"]
mod diagnostics;
mod dump;
pub mod editor;
pub mod metadata;
pub mod options;
pub mod properties;
#[cfg(test)]
mod tests;

// Where offload-dump's modules look for each other.
use dump::{error, find, image, kernel, kind, span};

/// Defines a program that is the fuzzer when cargo-fuzz builds it. Otherwise it writes the seeds into
/// the directory that it is given.
#[macro_export]
macro_rules! target {
    ($module:ident) => {
        #[cfg(fuzzing)]
        libfuzzer_sys::fuzz_target!(|input: &[u8]| $crate::$module::check(input));

        #[cfg(not(fuzzing))]
        fn main() -> std::io::Result<()> {
            std::env::set_current_dir(std::env::args_os().nth(1).unwrap_or_default())?;
            let mut seeds = $crate::$module::seeds().into_iter().enumerate();
            seeds.try_for_each(|(number, seed)| std::fs::write(format!("seed-{number}"), seed))
        }
    };
}
