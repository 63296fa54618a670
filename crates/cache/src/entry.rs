//! Looks results up and stores them.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;
use std::sync::Arc;

use borsh::{BorshDeserialize, BorshSerialize};

use crate::dependency::FileStates;
use crate::manifest::{Manifest, Variant, entry_name};
use crate::remote::Remote;
use crate::stamp::FileTime;
use crate::store::{self, Reader};
use crate::{Dependency, DependencyTracker, Digest, Key, PathMap, Settings, Statistics, Store};

/// The limit on the uncompressed size of an entry's files.
const LARGEST_RESULT: u64 = 8 << 30;

/// The cache for one command. Lookups assume that no file changes after it is first checked.
pub struct Cache {
    store: Arc<Store>,
    pub(crate) remote: Option<Remote>,
    files: FileStates,
    launch: FileTime,
}

/// Access to the cache, either local only or shared with the server.
#[derive(Clone, Copy)]
pub struct CacheView<'a> {
    cache: &'a Cache,
    /// Set for a shared view, whose results are valid on other machines and go to the server too.
    paths: Option<&'a PathMap>,
}

/// A cached result: output files, and a note whose type the caller chooses.
pub struct Entry<N> {
    /// Its dependencies.
    pub facts: Vec<Dependency>,
    /// The rest of the result, such as the job's messages.
    pub note: N,
    /// Whether it has just come from the server.
    pub is_fetched: bool,
    sizes: Vec<u64>,
    contents: Reader,
}

impl<N> Entry<N> {
    /// Writes the files to `paths`, in the order in which they were stored. Returns the note.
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
        let launch = FileTime::after_past_changes();
        let store = Arc::new(Store::open(settings)?);
        let remote = settings.remote.as_ref().map(|it| Remote::new(it, settings, store.clone()));
        Ok(Self { store, remote, files: FileStates::default(), launch })
    }

    /// The underlying store, for values that depend on no file.
    pub fn store(&self) -> &Store {
        &self.store
    }

    /// The same store, for a user that lives apart from this cache.
    #[doc(hidden)]
    pub fn shared_store(&self) -> Arc<Store> {
        Arc::clone(&self.store)
    }

    /// Whether a local miss is looked up on a server.
    pub fn has_server(&self) -> bool {
        self.remote.is_some()
    }

    /// A view for results that are valid only on this machine.
    pub fn local(&self) -> CacheView<'_> {
        CacheView { cache: self, paths: None }
    }

    /// A view for results that other machines can use. `paths` makes their dependencies portable.
    pub fn shared<'a>(&'a self, paths: &'a PathMap) -> CacheView<'a> {
        CacheView { cache: self, paths: Some(paths) }
    }

    /// Starts to track a job's dependencies. Call this before the job runs.
    pub fn track_dependencies(&self) -> DependencyTracker {
        DependencyTracker::start(self.launch)
    }

    /// Ends a command's use of the cache. Returns a warning about the server, if it has failed.
    pub fn finish(&self, statistics: Statistics) -> Option<String> {
        let warning = self.remote.as_ref().and_then(Remote::finish);
        if let Err(error) = self.store.update_ledger(statistics) {
            tracing::debug!(%error, "cannot update the cache's ledger");
        }
        warning
    }
}

impl CacheView<'_> {
    /// The newest result under `key` whose dependencies are unchanged. `N` is its note's type.
    pub fn lookup<N: BorshDeserialize>(self, key: &Key) -> Option<Entry<N>> {
        let (name, store) = (key.digest(), &self.cache.store);
        let find = |Manifest(variants)| variants.into_iter().find_map(|it| self.open(&name, it));
        store.get(&name).and_then(find).or_else(|| {
            let fetched = self.download(key, 0)?;
            let mut merged: Manifest = store.get(&name).unwrap_or_default();
            merged.add(fetched);
            store.put(&name, &merged).ok()?;
            find(merged)
        })
    }

    fn open<N: BorshDeserialize>(self, key: &Digest, variant: Variant) -> Option<Entry<N>> {
        let (name, store) = (entry_name(key, &variant.dependencies), &self.cache.store);
        let dependencies = self.checked(variant.dependencies).ok()?;
        let local = store.reader(&name);
        let is_fetched = local.is_none();
        let mut contents = local.or_else(|| {
            store.put_encoded(&name, &self.remote()?.fetch(&name, variant.size)?).ok()?;
            store.reader(&name)
        })?;
        let head = store::deserialize(&mut contents)
            .and_then(|(note, sizes): (N, Vec<u64>)| check_sizes(&sizes).map(|()| (note, sizes)));
        if is_fetched && let Err(cause) = &head {
            self.check_server(cause);
        }
        let (note, sizes) = head.ok()?;
        Some(Entry { facts: dependencies, note, is_fetched, sizes, contents })
    }

    /// Whether any result is stored under `key`, even an outdated one.
    pub fn knows(self, key: &Key) -> bool {
        self.cache.store.reader(&key.digest()).is_some()
    }

    /// Stores a result. If two processes store under one key at once, one result may be lost.
    pub fn store(
        self,
        key: &Key,
        mut dependencies: Vec<Dependency>,
        note: &impl BorshSerialize,
        files: &[impl AsRef<Path>],
    ) -> io::Result<()> {
        if let Some(paths) = self.paths {
            let portable = |it: Dependency| it.map_paths(|path| paths.hide(path));
            dependencies = dependencies.into_iter().map(portable).collect();
        }
        let (name, store) = (key.digest(), &self.cache.store);
        let entry = entry_name(&name, &dependencies);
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
        manifest.add(Manifest(vec![Variant { dependencies, size }]));
        store.put(&name, &manifest)?;
        self.remote().inspect(|remote| remote.send(&[entry, name]));
        Ok(())
    }

    /// The server's value for `key`, of about `size` bytes, whatever the local store has.
    #[doc(hidden)]
    pub fn download<T: BorshDeserialize>(self, key: &Key, size: u64) -> Option<T> {
        let item = self.remote()?.fetch(&key.digest(), size)?;
        store::decode(&item).inspect_err(|cause| self.check_server(cause)).ok()
    }

    /// Replaces the server's value for `key`, if there is a server.
    #[doc(hidden)]
    pub fn upload(self, key: &Key, value: &impl BorshSerialize) -> io::Result<()> {
        let (Some(remote), name) = (self.remote(), key.digest()) else { return Ok(()) };
        self.cache.store.put(&name, value).map(|()| remote.send(&[name]))
    }

    /// Remembers `key` as the latest key of `job`, for [`Self::explain_miss`].
    pub fn set_latest_key(self, job: &Key, key: &Key) -> io::Result<()> {
        self.cache.store.put(&job.digest(), key)
    }

    /// Why `key` missed: a dependency changed, or it differs from the latest key of `job`.
    pub fn explain_miss(self, job: &Key, key: &Key) -> String {
        let store = &self.cache.store;
        let newest = store.get(&key.digest()).and_then(|Manifest(all)| all.into_iter().next());
        let by_dependencies = newest.map(|variant| self.checked(variant.dependencies).err());
        let by_key = || key.change_since(&store.get(&job.digest())?);
        match by_dependencies {
            Some(change) => change.unwrap_or_else(|| "its entry is damaged or gone".into()),
            None => by_key().unwrap_or_else(|| "it is not in the cache".into()),
        }
    }

    /// Maps the dependencies to local paths and checks them. The error says what has changed.
    fn checked(self, dependencies: Vec<Dependency>) -> Result<Vec<Dependency>, String> {
        let check = |mut dependency: Dependency| {
            if let Some(paths) = self.paths {
                dependency = dependency.map_paths(|it| paths.reveal(it));
            }
            dependency.check(&self.cache.files).map(|()| dependency)
        };
        dependencies.into_iter().map(check).collect()
    }

    /// Stops reading from the server if its item is over a size limit. Other decoding errors are
    /// ignored, because another release may have written a different type of note.
    fn check_server(self, cause: &io::Error) {
        if let (Some(remote), io::ErrorKind::FileTooLarge) = (self.remote(), cause.kind()) {
            remote.suspend_reads(&cause.to_string());
        }
    }

    fn remote(&self) -> Option<&Remote> {
        self.paths.and(self.cache.remote.as_ref())
    }
}

fn check_sizes(sizes: &[u64]) -> io::Result<()> {
    store::check_size(sizes.iter().copied().fold(0, u64::saturating_add), LARGEST_RESULT)
}
