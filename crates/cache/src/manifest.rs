//! The states of its files under which a key has a result.

use borsh::{BorshDeserialize, BorshSerialize};

use crate::key::digest_of;
use crate::{Digest, Fact};

/// Enough for the branches of a checkout, or a few kinds of machine.
const MOST_VARIANTS: usize = 8;

/// Newest first.
#[derive(Default, BorshSerialize, BorshDeserialize)]
pub(crate) struct Manifest(pub(crate) Vec<Variant>);

#[derive(BorshSerialize, BorshDeserialize)]
pub(crate) struct Variant {
    /// With stand-ins for the places that they are in.
    pub(crate) facts: Vec<Fact>,
    /// That of its entry, which says how long to wait for it.
    pub(crate) size: u64,
}

impl Manifest {
    /// Puts those of `newer` first.
    pub(crate) fn add(&mut self, Self(newer): Self) {
        self.0.retain(|old| newer.iter().all(|new| new.facts != old.facts));
        self.0.splice(..0, newer);
        self.0.truncate(MOST_VARIANTS);
    }
}

/// An entry's name ties it to its key, so no manifest can lead to another job's result.
pub(crate) fn entry_name(key: &Digest, facts: &[Fact]) -> Digest {
    digest_of(&(key, facts))
}
