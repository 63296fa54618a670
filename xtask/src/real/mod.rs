//! Code that we did not write, built in sid by clang and by us: ggml's GPU back end, and Kokkos.

mod bundles;
mod compare;
mod compile;
mod ggml;
mod library;
mod site;

pub use compare::{Comparison, Pair, Verdict, compare};
pub use compile::Compile;
pub use ggml::{Build, PROCESSOR, Way};
pub use library::Library;
pub use site::Site;

use crate::sdk::{GGML, KOKKOS, LLVM_21, Sdk};

/// The SDKs that a [`Site`] needs.
pub const SDKS: &[&Sdk] = &[&LLVM_21, &GGML, &KOKKOS];
