//! From a key, through the facts that still hold, to a result.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use borsh::{BorshDeserialize, BorshSerialize};

use crate::fact::Disk;
use crate::manifest::{Manifest, Variant, entry_name};
use crate::remote::Remote;
use crate::stamp::Moment;
use crate::store::{self, Reader};
use crate::{Digest, Fact, Key, Places, Settings, Store, Tally, Watch};

/// The most that an entry's files expand to.
const LARGEST_RESULT: u64 = 8 << 30;

/// The cache, as one command sees it: each file is taken to stay as it was first found.
pub struct Cache {
    store: Store,
    pub(crate) remote: Option<Remote>,
    disk: Disk,
    launch: Moment,
}

/// A way to keep and find results.
#[derive(Clone, Copy)]
pub struct Shelf<'a> {
    cache: &'a Cache,
    /// Set for results that are of use elsewhere, which the server gets too.
    places: Option<&'a Places>,
}

/// A result: a note of the caller's making, and files.
pub struct Entry<N> {
    /// What it depends on besides its key.
    pub facts: Vec<Fact>,
    /// All of the result but its files.
    pub note: N,
    /// Whether it has just come from the server.
    pub is_fetched: bool,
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
        let store = Store::open(settings)?;
        let remote = (settings.remote.as_ref())
            .map(|address| Remote::new(address, settings.is_remote_read_only, &store));
        Ok(Self { store, remote, disk: Disk::default(), launch })
    }

    /// For values that depend on no file.
    pub fn store(&self) -> &Store {
        &self.store
    }

    /// Whether a miss here is asked of a server.
    pub fn has_server(&self) -> bool {
        self.remote.is_some()
    }

    /// For results that serve only this machine.
    pub fn local(&self) -> Shelf<'_> {
        Shelf { cache: self, places: None }
    }

    /// For results that serve wherever their facts hold in `places`.
    pub fn shared<'a>(&'a self, places: &'a Places) -> Shelf<'a> {
        Shelf { cache: self, places: Some(places) }
    }

    /// Call this before the work starts.
    pub fn watch(&self) -> Watch {
        Watch::start(self.launch)
    }

    /// Ends a command's use of the cache. Returns a warning about the server, if it has failed.
    pub fn finish(&self, tally: Tally) -> Option<String> {
        let warning = self.remote.as_ref().and_then(|remote| remote.finish(&self.store));
        if let Err(error) = self.store.account(tally) {
            tracing::debug!(%error, "cannot update the cache's ledger");
        }
        warning
    }
}

impl Shelf<'_> {
    /// The newest result under `key` whose facts still hold. `N` is the type of its note.
    pub fn recall<N: BorshDeserialize>(self, key: &Key) -> Option<Entry<N>> {
        let (name, store) = (key.digest(), &self.cache.store);
        let find = |Manifest(variants)| variants.into_iter().find_map(|it| self.open(&name, it));
        store.get(&name).and_then(find).or_else(|| {
            let item = self.remote()?.fetch(&name, 0, store)?;
            let mut merged: Manifest = store.get(&name).unwrap_or_default();
            merged.add(store::decode(&item).inspect_err(|cause| self.blame(cause)).ok()?);
            store.put(&name, &merged).ok()?;
            find(merged)
        })
    }

    fn open<N: BorshDeserialize>(self, key: &Digest, variant: Variant) -> Option<Entry<N>> {
        let (name, store) = (entry_name(key, &variant.facts), &self.cache.store);
        let facts = self.checked(variant.facts).ok()?;
        let local = store.reader(&name);
        let is_fetched = local.is_none();
        let mut contents = local.or_else(|| {
            store.adopt(&name, &self.remote()?.fetch(&name, variant.size, store)?).ok()?;
            store.reader(&name)
        })?;
        let head = store::deserialize(&mut contents)
            .and_then(|(note, sizes): (N, Vec<u64>)| check_sizes(&sizes).map(|()| (note, sizes)));
        if is_fetched && let Err(cause) = &head {
            self.blame(cause);
        }
        let (note, sizes) = head.ok()?;
        Some(Entry { facts, note, is_fetched, sizes, contents })
    }

    /// Whether `key` has had a result, under any facts.
    pub fn knows(self, key: &Key) -> bool {
        self.cache.store.reader(&key.digest()).is_some()
    }

    /// Keeps a result. Of two processes that do so at once, one may lose its result.
    pub fn record(
        self,
        key: &Key,
        mut facts: Vec<Fact>,
        note: &impl BorshSerialize,
        files: &[impl AsRef<Path>],
    ) -> io::Result<()> {
        if let Some(places) = self.places {
            facts = facts.into_iter().map(|fact| fact.renamed(|it| places.hide(it))).collect();
        }
        let (name, store) = (key.digest(), &self.cache.store);
        let entry = entry_name(&name, &facts);
        let sizes = files.iter().map(|path| Ok(path.as_ref().metadata()?.len()));
        let sizes: Vec<u64> = sizes.collect::<io::Result<_>>()?;
        check_sizes(&sizes)?;
        let size = store.write(&entry, |out| {
            out.write_all(&store::serialize(&(note, &sizes))?)?;
            for (path, &size) in files.iter().zip(&sizes) {
                if io::copy(&mut File::open(path)?, out)? != size {
                    return Err(io::Error::other("an output changed while it was stored"));
                }
            }
            Ok(())
        })?;
        let mut manifest: Manifest = store.get(&name).unwrap_or_default();
        manifest.add(Manifest(vec![Variant { facts, size }]));
        store.put(&name, &manifest)?;
        self.remote().inspect(|remote| remote.send(&[entry, name], store));
        Ok(())
    }

    /// Notes that `key` is the latest of the work that goes by the name `job`.
    pub fn leave_trail(self, job: &Key, key: &Key) -> io::Result<()> {
        self.cache.store.put(&job.digest(), key)
    }

    /// Why `key` has no result, going by the trail of `job`.
    pub fn explain_miss(self, job: &Key, key: &Key) -> String {
        let store = &self.cache.store;
        let newest = store.get(&key.digest()).and_then(|Manifest(all)| all.into_iter().next());
        let by_facts = newest.map(|variant| self.checked(variant.facts).err());
        let by_key = || key.change_since(&store.get(&job.digest())?);
        match by_facts {
            Some(change) => change.unwrap_or_else(|| "its entry is damaged or gone".into()),
            None => by_key().unwrap_or_else(|| "it is not in the cache".into()),
        }
    }

    /// The facts as they read here, or else what has changed.
    fn checked(self, facts: Vec<Fact>) -> Result<Vec<Fact>, String> {
        let check = |fact: Fact| {
            let fact =
                self.places.iter().fold(fact, |fact, places| fact.renamed(|it| places.reveal(it)));
            fact.check(&self.cache.disk).map(|()| fact)
        };
        facts.into_iter().map(check).collect()
    }

    /// Only a limit shows that the server is at fault: another release may have other notes.
    fn blame(self, cause: &io::Error) {
        if let Some(remote) = self.remote().filter(|_| cause.kind() == io::ErrorKind::FileTooLarge)
        {
            remote.distrust(&cause.to_string(), &self.cache.store);
        }
    }

    fn remote(&self) -> Option<&Remote> {
        self.places.and(self.cache.remote.as_ref())
    }
}

fn check_sizes(sizes: &[u64]) -> io::Result<()> {
    store::check_size(sizes.iter().copied().fold(0, u64::saturating_add), LARGEST_RESULT)
}
