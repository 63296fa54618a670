//! The files of the cache, each written whole or not at all, and verified when it is read.
//!
//! An item is a checksum and then zstd data. The checksum is keyed by the item's name, so an item
//! under another name is damaged too. A blob is bare, and is named after its digest.

use std::fs::{self, DirBuilder, File};
use std::io::{self, BufReader, Read, Seek, Write};
use std::os::unix::fs::{DirBuilderExt, FileExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant, SystemTime};

use borsh::{BorshDeserialize, BorshSerialize};
use bytesize::ByteSize;
use tempfile::NamedTempFile;

use crate::{Digest, Settings};

/// Other versions keep to their own folders, and are left alone.
pub(crate) const FORMAT: u32 = 1;

/// Holds what is being written, and locks.
pub(crate) const DRAFTS: &str = "drafts";

/// How long a build waits for the ledger, which a stopped process may hold for ever.
const PATIENCE: Duration = Duration::from_secs(1);

const LEVEL: i32 = 1;

/// The most that a value, such as a manifest or an entry's note, expands to. Any server can give an
/// item its checksum, so that says nothing about its size.
const LARGEST_VALUE: u64 = 64 << 20;

/// The folder of this version of the format.
#[derive(Debug)]
pub struct Store {
    pub(crate) root: PathBuf,
    pub(crate) limit: u64,
    /// The bytes that this process has written.
    pub(crate) added: AtomicU64,
}

/// The verified contents of an item.
pub(crate) type Reader = BufReader<zstd::Decoder<'static, BufReader<File>>>;

/// Tells other processes that some work is being done. It ends with its process at the latest.
#[derive(Debug)]
pub struct Lock(PathBuf, #[expect(dead_code, reason = "closing it unlocks")] File);

impl Drop for Lock {
    fn drop(&mut self) {
        fs::remove_file(&self.0).ok();
    }
}

impl Store {
    /// Makes the folder if need be. One that others can write to is refused, since its entries
    /// become the user's programs.
    pub fn open(settings: &Settings) -> io::Result<Self> {
        let root = std::path::absolute(settings.folder.join(format!("v{FORMAT}")))?;
        let found =
            root.metadata().or_else(|_| make_private(&root).and_then(|()| root.metadata()))?;
        if found.uid() != rustix::process::geteuid().as_raw() || found.mode() & 0o022 != 0 {
            return Err(io::Error::other("other users can write to it"));
        }
        Ok(Self { root, limit: settings.limit, added: AtomicU64::new(0) })
    }

    /// The most bytes that it keeps.
    pub fn limit(&self) -> u64 {
        self.limit
    }

    pub(crate) fn path(&self, name: &Digest) -> PathBuf {
        let hex = blake3::Hash::from(*name).to_hex();
        self.root.join(&hex[..2]).join(&hex[2..])
    }

    pub(crate) fn reader(&self, name: &Digest) -> Option<Reader> {
        let mut file = File::open(self.path(name)).ok()?;
        verify(name, &mut file).inspect_err(|error| tracing::debug!(%error, "bad item")).ok()?;
        mark_used(&file);
        zstd::Decoder::new(file).ok().map(BufReader::new)
    }

    /// The value that was [put](Self::put) under `name`.
    pub fn get<T: BorshDeserialize>(&self, name: &Digest) -> Option<T> {
        let (mut file, mut item) = (File::open(self.path(name)).ok()?, Vec::new());
        file.read_to_end(&mut item).ok().filter(|_| is_whole(name, &item))?;
        mark_used(&file);
        decode(&item).ok()
    }

    /// Keeps a value, in place of any other under that name.
    pub fn put(&self, name: &Digest, value: &impl BorshSerialize) -> io::Result<()> {
        let data = zstd::bulk::compress(&serialize(value)?, LEVEL)?;
        self.adopt(name, &[blake3::keyed_hash(name, &data).as_bytes(), &data[..]].concat())
    }

    /// Keeps an item that is complete, such as one from another store.
    pub(crate) fn adopt(&self, name: &Digest, item: &[u8]) -> io::Result<()> {
        let mut draft = self.draft()?;
        draft.write_all(item)?;
        self.publish(draft, name).map(drop)
    }

    /// Returns the size of the item.
    pub(crate) fn write(
        &self,
        name: &Digest,
        contents: impl FnOnce(&mut dyn Write) -> io::Result<()>,
    ) -> io::Result<u64> {
        let mut draft = self.draft()?;
        draft.write_all(&Digest::default())?;
        let mut encoder = zstd::Encoder::new(draft.as_file_mut(), LEVEL)?;
        contents(&mut encoder)?;
        let file = encoder.finish()?;
        let sum = checksum(name, file)?;
        file.write_all_at(&sum, 0)?;
        self.publish(draft, name)
    }

    /// Keeps a copy of a file that programs are to read in place.
    pub fn put_blob(&self, path: &Path) -> io::Result<Digest> {
        let mut draft = self.draft()?;
        io::copy(&mut File::open(path)?, draft.as_file_mut())?;
        let name = crate::digest_of_file(path)?;
        self.publish(draft, &name).map(|_| name)
    }

    /// Where a blob is, if it is whole. A trim may take it away at any time.
    pub fn blob(&self, name: &Digest) -> Option<PathBuf> {
        let path = self.path(name);
        mark_used(&File::open(&path).ok()?);
        (blake3::Hasher::new().update_mmap(&path).ok()?.finalize() == *name).then_some(path)
    }

    /// Where a file is that always has this name and text. No trim takes it away.
    #[doc(hidden)]
    pub fn fixed_file(&self, name: &str, text: &str) -> io::Result<PathBuf> {
        let path = self.root.join(name);
        if !path.exists() {
            let mut draft = self.draft()?;
            draft.write_all(text.as_bytes())?;
            draft.persist(&path)?;
        }
        Ok(path)
    }

    /// Takes the lock of that name. `None` if another process has it.
    pub fn lock(&self, name: &Digest) -> io::Result<Option<Lock>> {
        let folder = self.root.join(DRAFTS);
        let path = folder.join(&*blake3::Hash::from(*name).to_hex());
        let file = in_folder(&folder, || File::create(&path))?;
        Ok(try_lock(&file).then(|| Lock(path, file)))
    }

    /// Opens one of the files that every command may edit, and locks it.
    pub(crate) fn open_alone(&self, name: &str) -> io::Result<File> {
        let path = self.root.join(name);
        let file =
            File::options().read(true).write(true).create(true).truncate(false).open(path)?;
        let since = Instant::now();
        while !try_lock(&file) {
            if since.elapsed() > PATIENCE {
                return Err(io::ErrorKind::WouldBlock.into());
            }
            std::thread::sleep(Duration::from_millis(1));
        }
        Ok(file)
    }

    fn draft(&self) -> io::Result<NamedTempFile> {
        let folder = self.root.join(DRAFTS);
        in_folder(&folder, || NamedTempFile::new_in(&folder))
    }

    fn publish(&self, draft: NamedTempFile, name: &Digest) -> io::Result<u64> {
        let (path, size) = (self.path(name), draft.as_file().metadata()?.len());
        in_folder(path.parent().unwrap_or(&self.root), || fs::rename(draft.path(), &path))?;
        draft.into_temp_path().disable_cleanup(true);
        self.added.fetch_add(size, Ordering::Relaxed);
        Ok(size)
    }
}

/// Whether to go ahead. Some file systems, such as Lustre, have no locks. Ours only spare work and
/// keep counts exact, so we do without them there.
fn try_lock(file: &File) -> bool {
    !matches!(file.try_lock(), Err(fs::TryLockError::WouldBlock))
}

pub(crate) fn is_whole(name: &Digest, item: &[u8]) -> bool {
    item.split_first_chunk()
        .is_some_and(|(sum, data): (&Digest, _)| blake3::keyed_hash(name, data) == *sum)
}

/// The value in an item that is whole.
pub(crate) fn decode<T: BorshDeserialize>(item: &[u8]) -> io::Result<T> {
    let data = item.get(size_of::<Digest>()..).unwrap_or_default();
    let mut value = Vec::new();
    zstd::Decoder::with_buffer(data)?.take(LARGEST_VALUE + 1).read_to_end(&mut value)?;
    check_size(value.len() as u64, LARGEST_VALUE)?;
    borsh::from_slice(&value)
}

pub(crate) fn serialize(value: &impl BorshSerialize) -> io::Result<Vec<u8>> {
    let bytes = borsh::to_vec(value)?;
    check_size(bytes.len() as u64, LARGEST_VALUE).map(|()| bytes)
}

/// The value that `contents` start with.
pub(crate) fn deserialize<T: BorshDeserialize>(contents: &mut Reader) -> io::Result<T> {
    let mut start = contents.take(LARGEST_VALUE + 1);
    let value = T::deserialize_reader(&mut start);
    check_size(LARGEST_VALUE + 1 - start.limit(), LARGEST_VALUE).and(value)
}

pub(crate) fn check_size(size: u64, limit: u64) -> io::Result<()> {
    let message = || format!("an entry is over the limit of {}", ByteSize(limit));
    if size <= limit { Ok(()) } else { Err(io::Error::new(io::ErrorKind::FileTooLarge, message())) }
}

/// Leaves the file at the start of its data.
fn verify(name: &Digest, file: &mut File) -> io::Result<()> {
    let (found, mut stated) = (checksum(name, file)?, Digest::default());
    file.rewind()?;
    file.read_exact(&mut stated)?;
    if found == stated { Ok(()) } else { Err(io::Error::other("an entry is damaged")) }
}

fn checksum(name: &Digest, file: &mut File) -> io::Result<Digest> {
    file.seek(io::SeekFrom::Start(size_of::<Digest>() as u64))?;
    Ok(blake3::Hasher::new_keyed(name).update_reader(file)?.finalize().into())
}

/// Trimming goes by this time. A read-only store is still of use.
fn mark_used(file: &File) {
    file.set_modified(SystemTime::now()).ok();
}

fn in_folder<T>(folder: &Path, create: impl Fn() -> io::Result<T>) -> io::Result<T> {
    create().or_else(|_| make_private(folder).and_then(|()| create()))
}

fn make_private(folder: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(folder)
}
