//! What a request depends on besides its words.

use target::Processor;

/// Facts about the compiler and the machine. The default is that nothing is known, which is enough
/// to print the phases.
#[derive(Default, Clone, Copy)]
pub struct Facts<'a> {
    /// The release of the compiler.
    pub llvm_major: Option<u32>,
    /// Whether the compiler is upstream's clang, and not DPC++.
    pub is_upstream: bool,
    /// Asks which GPUs the machine has, which takes a process and is seldom needed.
    pub gpus: Option<&'a dyn Fn() -> Vec<Processor>>,
}

impl Facts<'_> {
    pub(crate) fn gpus(&self) -> Vec<Processor> {
        self.gpus.map(|ask| ask()).unwrap_or_default()
    }
}
