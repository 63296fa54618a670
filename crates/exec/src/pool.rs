//! Tells a user's drivers how many jobs the others are running, where no jobserver does.
//!
//! Each driver locks a byte for each of its jobs in one empty file. The kernel drops the locks of a
//! process however it ends, so there is no daemon and nothing to clean up.

use std::fs::{self, File};
use std::hash::{BuildHasher, DefaultHasher, Hash, Hasher, RandomState};
use std::ops::Range;
use std::os::fd::{AsRawFd, IntoRawFd};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::sync::OnceLock;
use std::time::Instant;
use std::{env, io};

use rustix::io::{FdFlags, fcntl_setfd};
use rustix::process::{geteuid, getpid};
use rustix::thread::sched_getaffinity;

/// The most jobs that one driver can show.
const PLACE_SIZE: i64 = 1 << 12;
/// Large enough that two drivers do not pick the same random place.
const REGION_SIZE: i64 = 1 << 46;
const REGIONS: u64 = 1 << 16;

/// This driver's membership. It counts as one job from the start, so that those that a build system
/// starts together have seen each other before any of them compiles.
#[derive(Debug)]
pub(crate) struct Pool {
    file: File,
    /// The bytes that are shared by drivers with the same home directory and CPU affinity.
    region: Range<i64>,
    place: i64,
    /// When we first found the pool too full to start anything.
    pub(crate) first_wait: OnceLock<Instant>,
}

/// Another driver.
pub(crate) struct Member {
    pub(crate) jobs: usize,
    process: i32,
}

impl Member {
    /// Whether it is suspended, as by Ctrl-Z, so that its jobs will not end soon.
    pub(crate) fn is_stopped(&self) -> bool {
        let status = fs::read_to_string(format!("/proc/{}/status", self.process));
        status.is_ok_and(|status| status.contains("\nState:\tT"))
    }
}

impl Pool {
    pub(crate) fn join() -> io::Result<Self> {
        let user = geteuid().as_raw();
        let mut options = File::options();
        options.read(true).write(true).create(true).mode(0o600).custom_flags(libc::O_NOFOLLOW);
        let file = options.open(format!("/dev/shm/offload-cc-jobs-{user}"))?;
        if file.metadata()?.uid() != user {
            return Err(io::Error::other("it belongs to another user"));
        }

        let mut company = DefaultHasher::new();
        (env::var_os("HOME"), sched_getaffinity(None)?).hash(&mut company);
        let start = (company.finish() % REGIONS) as i64 * REGION_SIZE;
        // Sandboxes repeat process IDs, so the ID alone would not do.
        let draw = RandomState::new().hash_one(getpid()) % (REGION_SIZE / PLACE_SIZE) as u64;
        let pool = Self {
            file,
            region: start..start + REGION_SIZE,
            place: start + draw as i64 * PLACE_SIZE,
            first_wait: OnceLock::new(),
        };
        pool.lock(libc::F_SETLK, libc::F_WRLCK, pool.place..pool.place + 1)?;
        Ok(pool)
    }

    /// Stays a member after this process has become another program.
    pub(crate) fn keep_across_exec(self) -> io::Result<()> {
        fcntl_setfd(&self.file, FdFlags::empty())?;
        let _open_for_ever = self.file.into_raw_fd();
        Ok(())
    }

    /// Shows the others how many jobs we run.
    pub(crate) fn show(&self, jobs: usize) {
        let end = self.place + (jobs as i64).clamp(1, PLACE_SIZE - 1);
        let shown = (self.lock(libc::F_SETLK, libc::F_UNLCK, end..self.place + PLACE_SIZE))
            .and_then(|_| self.lock(libc::F_SETLK, libc::F_WRLCK, self.place..end));
        if let Err(error) = shown {
            tracing::debug!(%error, "cannot show the other drivers our jobs");
        }
    }

    /// Searches the region piece by piece: the kernel reports one lock at a time, and never ours.
    pub(crate) fn others(&self) -> impl Iterator<Item = Member> {
        let mut unsearched = vec![self.region.clone()];
        std::iter::from_fn(move || {
            while let Some(range) = unsearched.pop() {
                let found = self.lock(libc::F_GETLK, libc::F_WRLCK, range.clone()).ok()?;
                if i32::from(found.l_type) != libc::F_UNLCK && found.l_len > 0 {
                    let rest = [range.start..found.l_start, found.l_start + found.l_len..range.end];
                    unsearched.extend(rest.into_iter().filter(|part| !part.is_empty()));
                    return Some(Member { jobs: found.l_len as usize, process: found.l_pid });
                }
            }
            None
        })
    }

    fn lock(&self, command: i32, kind: i32, bytes: Range<i64>) -> io::Result<libc::flock> {
        let mut lock = libc::flock {
            l_type: kind as i16,
            l_whence: libc::SEEK_SET as i16,
            l_start: bytes.start,
            l_len: bytes.end - bytes.start,
            l_pid: 0,
        };
        // SAFETY: the descriptor is open, and both commands take a pointer to one `flock`.
        #[expect(unsafe_code, reason = "rustix locks only whole files")]
        let status = unsafe { libc::fcntl(self.file.as_raw_fd(), command, &raw mut lock) };
        if status == -1 { Err(io::Error::last_os_error()) } else { Ok(lock) }
    }
}
