//! Precompiles a source's leading includes into a *preamble*, once a second compile shares them.
//!
//! Clang's precompiled headers are not exact: they lose which device variables host code uses, and
//! they reorder definitions. So the first compile saves its source and IR as a *baseline*, and a
//! preamble is used only after it has compiled that source to equivalent IR.

mod check;
mod choice;
mod precompiled;

pub(super) use choice::Preambles;
pub(super) use precompiled::Preamble;
