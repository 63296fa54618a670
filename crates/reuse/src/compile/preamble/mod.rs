//! Precompiles the includes that sources begin with, when a second one begins alike.
//!
//! Clang's precompiled headers are not exact: they lose which device variables host code uses, and
//! they reorder definitions. So the first compile leaves a *sample*, and a preamble is used only
//! once it has compiled that sample to the same IR.

mod check;
mod choice;
mod precompiled;

pub(super) use choice::Preambles;
pub(super) use precompiled::Preamble;
