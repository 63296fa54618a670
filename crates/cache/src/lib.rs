//! Results of work, kept under what the work depended on.
//!
//! A [`Key`] holds what is known before the work starts. What it turned out to read is a list of
//! [`Fact`]s about files, gathered by a [`Watch`]. A key leads to a manifest of such lists, and the
//! first list that still holds leads to an [`Entry`].

mod address;
mod entry;
mod fact;
#[cfg(feature = "fuzzing")]
#[doc(hidden)]
pub mod fuzzing;
mod handovers;
mod key;
mod ledger;
mod manifest;
mod places;
mod remote;
mod route;
mod settings;
mod stamp;
mod store;
#[cfg(test)]
mod tests;
mod watch;

pub use entry::{Cache, Entry, Shelf};
pub use fact::{Fact, Unsure};
pub use key::Key;
pub use ledger::{Tally, Usage};
pub use places::Places;
pub use settings::{Error, Settings, switch};
pub use stamp::Stamp;
pub use store::{Lock, Store};
pub use watch::Watch;

/// A BLAKE3 hash.
pub type Digest = [u8; 32];

/// The digest of some bytes.
pub fn digest(bytes: &[u8]) -> Digest {
    blake3::hash(bytes).into()
}

/// The digest of a file, which is read and not mapped, since an editor may cut it short.
pub fn digest_of_file(path: &std::path::Path) -> std::io::Result<Digest> {
    Ok(blake3::Hasher::new().update_reader(std::fs::File::open(path)?)?.finalize().into())
}
