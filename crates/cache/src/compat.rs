//! Released names that have been replaced.
#![expect(missing_docs, reason = "each item names its replacement")]

use std::io;
use std::path::Path;

use borsh::{BorshDeserialize, BorshSerialize};

// A type alias would not name the constructor.
#[deprecated = "use `Uncacheable`"]
pub use crate::Uncacheable as Unsure;
use crate::{Cache, CacheView, Dependency, DependencyTracker, Entry, Key};

#[deprecated = "use `CacheView`"]
pub type Shelf<'a> = CacheView<'a>;
#[deprecated = "use `PathMap`"]
pub type Places = crate::PathMap;
#[deprecated = "use `Dependency`"]
pub type Fact = Dependency;
#[deprecated = "use `DependencyTracker`"]
pub type Watch = DependencyTracker;
#[deprecated = "use `Statistics`"]
pub type Tally = crate::Statistics;

impl Cache {
    #[deprecated = "use `track_dependencies`"]
    pub fn watch(&self) -> DependencyTracker {
        self.track_dependencies()
    }
}

impl CacheView<'_> {
    #[deprecated = "use `lookup`"]
    pub fn recall<N: BorshDeserialize>(self, key: &Key) -> Option<Entry<N>> {
        self.lookup(key)
    }

    #[deprecated = "use `store`"]
    pub fn record(
        self,
        key: &Key,
        dependencies: Vec<Dependency>,
        note: &impl BorshSerialize,
        files: &[impl AsRef<Path>],
    ) -> io::Result<()> {
        self.store(key, dependencies, note, files)
    }

    #[deprecated = "use `set_latest_key`"]
    pub fn leave_trail(self, job: &Key, key: &Key) -> io::Result<()> {
        self.set_latest_key(job, key)
    }
}

impl DependencyTracker {
    #[deprecated = "use `dependencies`"]
    pub fn facts(&self) -> Vec<Dependency> {
        self.dependencies()
    }
}

impl Key {
    #[deprecated = "use `with_arguments`"]
    #[must_use]
    pub fn with_words(self, arguments: impl IntoIterator<Item = Vec<u8>>) -> Self {
        self.with_arguments(arguments)
    }
}
