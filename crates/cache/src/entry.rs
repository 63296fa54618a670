//! From a key, through the facts that still hold, to a result.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use borsh::{BorshDeserialize, BorshSerialize};

use crate::fact::Disk;
use crate::key::digest_of;
use crate::stamp::Moment;
use crate::store::Reader;
use crate::{Digest, Fact, Key, Settings, Store, Watch};

/// How many states of its files a key remembers, as for the branches of a checkout.
const MOST_VARIANTS: usize = 8;

/// The lists of facts under which a key has a result, newest first.
type Manifest = Vec<Vec<Fact>>;

/// The cache, as one command sees it: each file is taken to stay as it was first found.
#[derive(Debug)]
pub struct Cache {
    store: Store,
    disk: Disk,
    launch: Moment,
}

/// A result: a note of the caller's making, and files.
pub struct Entry<N> {
    /// What it depends on besides its key.
    pub facts: Vec<Fact>,
    /// All of the result but its files.
    pub note: N,
    sizes: Vec<u64>,
    contents: Reader,
}

impl<N> Entry<N> {
    /// Writes its files, which have no names of their own, to `paths`. Returns the note.
    pub fn restore(mut self, paths: &[impl AsRef<Path>]) -> io::Result<N> {
        if paths.len() != self.sizes.len() {
            return Err(io::ErrorKind::InvalidData.into());
        }
        for (path, &size) in paths.iter().zip(&self.sizes) {
            if io::copy(&mut self.contents.by_ref().take(size), &mut File::create(path)?)? < size {
                return Err(io::ErrorKind::UnexpectedEof.into());
            }
        }
        Ok(self.note)
    }
}

impl Cache {
    /// Opens the store, or says why it cannot be used.
    pub fn open(settings: &Settings) -> io::Result<Self> {
        let launch = Moment::after_past_changes();
        Ok(Self { store: Store::open(settings)?, disk: Disk::default(), launch })
    }

    /// For values that depend on no file.
    pub fn store(&self) -> &Store {
        &self.store
    }

    /// Call this before the work starts.
    pub fn watch(&self) -> Watch {
        Watch::start(self.launch)
    }

    /// The newest result under `key` whose facts still hold.
    pub fn recall<N: BorshDeserialize>(&self, key: &Key) -> Option<Entry<N>> {
        let name = key.digest();
        self.store.get::<Manifest>(&name)?.into_iter().find_map(|facts| {
            self.check(&facts).ok()?;
            let mut contents = self.store.reader(&entry_name(&name, &facts))?;
            let (note, sizes) = BorshDeserialize::deserialize_reader(&mut contents).ok()?;
            Some(Entry { facts, note, sizes, contents })
        })
    }

    /// Whether `key` has had a result, under any facts.
    pub fn knows(&self, key: &Key) -> bool {
        self.store.reader(&key.digest()).is_some()
    }

    /// Keeps a result. Of two processes that do so at once, one may lose its result.
    pub fn record(
        &self,
        key: &Key,
        facts: Vec<Fact>,
        note: &impl BorshSerialize,
        files: &[impl AsRef<Path>],
    ) -> io::Result<()> {
        let name = key.digest();
        let sizes = files.iter().map(|path| Ok(path.as_ref().metadata()?.len()));
        let sizes: Vec<u64> = sizes.collect::<io::Result<_>>()?;
        self.store.write(&entry_name(&name, &facts), |out| {
            out.write_all(&borsh::to_vec(&(note, &sizes))?)?;
            for (path, &size) in files.iter().zip(&sizes) {
                if io::copy(&mut File::open(path)?, out)? != size {
                    return Err(io::Error::other("an output changed while it was stored"));
                }
            }
            Ok(())
        })?;
        let mut manifest: Manifest = self.store.get(&name).unwrap_or_default();
        manifest.retain(|known| *known != facts);
        manifest.insert(0, facts);
        manifest.truncate(MOST_VARIANTS);
        self.store.put(&name, &manifest)
    }

    /// Notes that `key` is the latest of the work that goes by the name `job`.
    pub fn leave_trail(&self, job: &Key, key: &Key) -> io::Result<()> {
        self.store.put(&job.digest(), key)
    }

    /// Why `key` has no result, going by the trail of `job`.
    pub fn explain_miss(&self, job: &Key, key: &Key) -> String {
        let by_facts = || match self.check(self.store.get::<Manifest>(&key.digest())?.first()?) {
            Ok(()) => Some("its entry is damaged or gone".into()),
            Err(change) => Some(change),
        };
        let by_key = || key.change_since(&self.store.get(&job.digest())?);
        by_facts().or_else(by_key).unwrap_or_else(|| "it is not in the cache".into())
    }

    fn check(&self, facts: &[Fact]) -> Result<(), String> {
        facts.iter().try_for_each(|fact| fact.check(&self.disk))
    }
}

fn entry_name(key: &Digest, facts: &[Fact]) -> Digest {
    digest_of(&(key, facts))
}
