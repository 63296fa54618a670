//! The cache's files on disk. Each is written atomically, and verified when it is read.
//!
//! An item is a checksum followed by zstd data. The checksum is keyed by the item's name, so a
//! renamed item fails it. A blob is an uncompressed file that is named after its digest.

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

/// The format's version. Each version has its own directory, and never touches another's.
pub(crate) const FORMAT: u32 = 1;

/// The directory for files that are still being written, and for locks.
pub(crate) const TEMPORARIES: &str = "drafts";

/// How long to wait for a file's lock, which a stopped process could hold for ever.
const LOCK_TIMEOUT: Duration = Duration::from_secs(1);

const LEVEL: i32 = 1;

/// The limit on the uncompressed size of a value, such as a manifest or a note. A valid checksum
/// does not make the size safe, because any server can compute one.
const LARGEST_VALUE: u64 = 64 << 20;

/// The cache directory for this version of the format.
#[derive(Debug)]
pub struct Store {
    pub(crate) root: PathBuf,
    pub(crate) limit: u64,
    /// The bytes that this process has written.
    pub(crate) added: AtomicU64,
}

/// The verified contents of an item.
pub(crate) type Reader = BufReader<zstd::Decoder<'static, BufReader<File>>>;

/// Tells other processes that some work is in progress. Released on drop, or if the process dies.
#[derive(Debug)]
pub struct Lock(PathBuf, #[expect(dead_code, reason = "closing it unlocks")] File);

impl Drop for Lock {
    fn drop(&mut self) {
        fs::remove_file(&self.0).ok();
    }
}

impl Store {
    /// Opens the store, creating it if needed. Refuses a directory that other users can write to,
    /// because its entries end up in the user's programs.
    pub fn open(settings: &Settings) -> io::Result<Self> {
        let root = std::path::absolute(settings.folder.join(format!("v{FORMAT}")))?;
        let found =
            root.metadata().or_else(|_| make_private(&root).and_then(|()| root.metadata()))?;
        if found.uid() != rustix::process::geteuid().as_raw() || found.mode() & 0o022 != 0 {
            return Err(io::Error::other("other users can write to it"));
        }
        Ok(Self { root, limit: settings.limit, added: AtomicU64::new(0) })
    }

    /// The size limit in bytes.
    pub fn limit(&self) -> u64 {
        self.limit
    }

    /// The directory that holds the entries.
    #[doc(hidden)]
    pub fn dir(&self) -> &Path {
        &self.root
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
        file.read_to_end(&mut item).ok().filter(|_| is_intact(name, &item))?;
        mark_used(&file);
        decode(&item).ok()
    }

    /// Stores a value, replacing any other of that name.
    pub fn put(&self, name: &Digest, value: &impl BorshSerialize) -> io::Result<()> {
        let data = zstd::bulk::compress(&serialize(value)?, LEVEL)?;
        self.put_encoded(name, &[blake3::keyed_hash(name, &data).as_bytes(), &data[..]].concat())
    }

    /// Stores an item that is already encoded, such as one from the server.
    pub(crate) fn put_encoded(&self, name: &Digest, item: &[u8]) -> io::Result<()> {
        self.publish(self.temporary(item)?, name).map(drop)
    }

    /// Compresses and stores what `contents` writes. Returns the size of the item.
    pub(crate) fn write(
        &self,
        name: &Digest,
        contents: impl FnOnce(&mut dyn Write) -> io::Result<()>,
    ) -> io::Result<u64> {
        let mut temporary = self.temporary(&Digest::default())?;
        let mut encoder = zstd::Encoder::new(temporary.as_file_mut(), LEVEL)?;
        contents(&mut encoder)?;
        let file = encoder.finish()?;
        let sum = checksum(name, file)?;
        file.write_all_at(&sum, 0)?;
        self.publish(temporary, name)
    }

    /// Stores an uncompressed copy of a file, so that tools can read it in place.
    pub fn put_blob(&self, path: &Path) -> io::Result<Digest> {
        let mut temporary = self.temporary(&[])?;
        io::copy(&mut File::open(path)?, temporary.as_file_mut())?;
        let name = crate::digest_of_file(path)?;
        self.publish(temporary, &name).map(|_| name)
    }

    /// The path of a blob, if it is intact. A trim may remove it at any time.
    pub fn blob(&self, name: &Digest) -> Option<PathBuf> {
        let path = self.path(name);
        mark_used(&File::open(&path).ok()?);
        (blake3::Hasher::new().update_mmap(&path).ok()?.finalize() == *name).then_some(path)
    }

    /// The path of a file with this name and text, created on first use. No trim removes it.
    #[doc(hidden)]
    pub fn fixed_file(&self, name: &str, text: &str) -> io::Result<PathBuf> {
        let path = self.root.join(name);
        if !path.exists() {
            self.temporary(text.as_bytes())?.persist(&path)?;
        }
        Ok(path)
    }

    /// Takes the lock of that name. `None` if another process has it.
    pub fn lock(&self, name: &Digest) -> io::Result<Option<Lock>> {
        let directory = self.root.join(TEMPORARIES);
        let path = directory.join(&*blake3::Hash::from(*name).to_hex());
        let file = in_directory(&directory, || File::create(&path))?;
        Ok(try_lock(&file).then(|| Lock(path, file)))
    }

    /// Opens and locks a file that all commands update, such as the ledger.
    pub(crate) fn open_locked(&self, name: &str) -> io::Result<File> {
        let path = self.root.join(name);
        let file =
            File::options().read(true).write(true).create(true).truncate(false).open(path)?;
        let since = Instant::now();
        while !try_lock(&file) {
            if since.elapsed() > LOCK_TIMEOUT {
                return Err(io::ErrorKind::WouldBlock.into());
            }
            std::thread::sleep(Duration::from_millis(1));
        }
        Ok(file)
    }

    /// A new file that starts with `bytes`.
    pub(crate) fn temporary(&self, bytes: &[u8]) -> io::Result<NamedTempFile> {
        let directory = self.root.join(TEMPORARIES);
        let mut file = in_directory(&directory, || NamedTempFile::new_in(&directory))?;
        file.write_all(bytes).map(|()| file)
    }

    fn publish(&self, temporary: NamedTempFile, name: &Digest) -> io::Result<u64> {
        let (path, size) = (self.path(name), temporary.as_file().metadata()?.len());
        in_directory(path.parent().unwrap_or(&self.root), || fs::rename(temporary.path(), &path))?;
        temporary.into_temp_path().disable_cleanup(true);
        self.added.fetch_add(size, Ordering::Relaxed);
        Ok(size)
    }
}

/// False only if another process holds the lock. Some file systems, such as Lustre, have no locks.
/// We go on without them there, since ours only avoid repeated work and keep counts exact.
fn try_lock(file: &File) -> bool {
    !matches!(file.try_lock(), Err(fs::TryLockError::WouldBlock))
}

pub(crate) fn is_intact(name: &Digest, item: &[u8]) -> bool {
    item.split_first_chunk()
        .is_some_and(|(sum, data): (&Digest, _)| blake3::keyed_hash(name, data) == *sum)
}

/// Decodes an item whose checksum has been verified.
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

/// Reads one value from the start of `contents`.
pub(crate) fn deserialize<T: BorshDeserialize>(contents: &mut Reader) -> io::Result<T> {
    let mut start = contents.take(LARGEST_VALUE + 1);
    let value = T::deserialize_reader(&mut start);
    check_size(LARGEST_VALUE + 1 - start.limit(), LARGEST_VALUE).and(value)
}

pub(crate) fn check_size(size: u64, limit: u64) -> io::Result<()> {
    let message = || format!("an entry is over the limit of {}", ByteSize(limit));
    if size <= limit { Ok(()) } else { Err(io::Error::new(io::ErrorKind::FileTooLarge, message())) }
}

/// Verifies the checksum, and leaves the file positioned at the start of its data.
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

/// Sets the time by which a trim orders entries. Errors are ignored, so a read-only store works.
fn mark_used(file: &File) {
    file.set_modified(SystemTime::now()).ok();
}

fn in_directory<T>(directory: &Path, create: impl Fn() -> io::Result<T>) -> io::Result<T> {
    create().or_else(|_| make_private(directory).and_then(|()| create()))
}

fn make_private(directory: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(directory)
}
