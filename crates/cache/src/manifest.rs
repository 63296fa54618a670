//! A manifest lists the results that are stored under one key, each with its dependencies.

use borsh::{BorshDeserialize, BorshSerialize};

use crate::key::digest_of;
use crate::{Dependency, Digest};

/// Enough for the branches of a checkout, or a few kinds of machine.
const MOST_VARIANTS: usize = 8;

/// Newest first.
#[derive(Default, BorshSerialize, BorshDeserialize)]
pub(crate) struct Manifest(pub(crate) Vec<Variant>);

#[derive(BorshSerialize, BorshDeserialize)]
pub(crate) struct Variant {
    /// In a shared view, their paths contain placeholders.
    pub(crate) dependencies: Vec<Dependency>,
    /// The entry's size, which sets the timeout for downloading it.
    pub(crate) size: u64,
}

impl Manifest {
    /// Adds the variants of `newer` at the front, and drops the oldest.
    pub(crate) fn add(&mut self, Self(newer): Self) {
        self.0.retain(|old| newer.iter().all(|new| new.dependencies != old.dependencies));
        self.0.splice(..0, newer);
        self.0.truncate(MOST_VARIANTS);
    }
}

/// The name includes the key, so a bad manifest cannot point at another job's result.
pub(crate) fn entry_name(key: &Digest, dependencies: &[Dependency]) -> Digest {
    digest_of(&(key, dependencies))
}
