//! Edits the device code in finished files, for `offload-edit`.
//!
//! A *unit* is a set of images that a runtime or a link chooses from. `file` finds the host files in
//! an input, `host` finds their units and makes room for the edited ones, and `unit` edits one. The
//! result is a [`Rope`], most of which is still the mapped input.
#![doc(hidden)]

mod archive;
mod elf;
mod file;
mod findings;
mod host;
mod input;
mod request;
mod rope;
mod strip;
mod unit;
mod wheel;

pub use file::{check, edit, edit_collected};
pub use findings::Findings;
pub use input::{Change, Edited};
pub use request::{Packing, Request};
pub use rope::Rope;
pub use unit::Label;
