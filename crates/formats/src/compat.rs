//! Names from the first release.

// Unlike a type alias, this lets `use Kind::Ptx` work.
#[deprecated(note = "renamed to `EntryKind`")]
pub use crate::fatbin::EntryKind as Kind;
