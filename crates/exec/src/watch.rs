//! Has the kernel report each path that a child looks up, through a seccomp filter.
//!
//! The child waits at each lookup until we have read the path. No privilege is needed.

#![expect(unsafe_code, reason = "seccomp and another process's memory have no safe interface")]

use std::ffi::{OsStr, OsString};
use std::io::{self, IoSlice, IoSliceMut};
use std::mem::{self, MaybeUninit, offset_of};
use std::net::Shutdown;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::panic::resume_unwind;
use std::path::PathBuf;
use std::process::{Child, Command};
use std::{env, thread};

use libc::{c_long, seccomp_data, seccomp_notif, sock_filter};
use rustix::event::{PollFd, PollFlags, poll};
use rustix::io::retry_on_intr;
use rustix::net::{
    RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer,
    SendAncillaryMessage, SendFlags, recvmsg, sendmsg,
};

use crate::process_group;

/// A path that a program has looked up, whether or not it exists.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Access {
    /// As the program has spelled it.
    pub path: PathBuf,
    /// What the program wanted.
    pub intent: Intent,
    /// Whether the path led anywhere at that moment.
    pub existed: bool,
}

impl Access {
    /// Whether it is the C library's lookup of the time zone. Clang causes that only to expand
    /// `__DATE__` and the like, however a source has put the name together.
    pub fn is_of_the_time_zone(&self) -> bool {
        let zone = env::var_os("TZ").map(OsString::into_vec);
        let name = match zone.as_deref() {
            None => LOCAL_ZONE.as_bytes(),
            Some([]) => b"Universal",
            // A colon alone causes no lookup. Every path ends with its empty name, which is the safe answer.
            Some([b':', name @ ..] | name) => name,
        };
        self.path == *LOCAL_ZONE || self.path.ends_with(OsStr::from_bytes(name))
    }
}

const LOCAL_ZONE: &str = "/etc/localtime";

/// Why a program looks a path up.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Intent {
    /// To learn whether it exists, or its attributes.
    Test,
    /// To read it.
    Read,
    /// To create it.
    Create,
}

/// Each system call that looks a path up, the place of the path among its arguments, and whether
/// it opens the file. The flags of one that does follow the path.
const LOOKUPS: &[(c_long, usize, bool)] = &[
    (libc::SYS_openat, 1, true),
    (libc::SYS_newfstatat, 1, false),
    (libc::SYS_statx, 1, false),
    (libc::SYS_faccessat, 1, false),
    (libc::SYS_faccessat2, 1, false),
    #[cfg(target_arch = "x86_64")]
    (libc::SYS_open, 0, true),
    #[cfg(target_arch = "x86_64")]
    (libc::SYS_stat, 0, false),
    #[cfg(target_arch = "x86_64")]
    (libc::SYS_lstat, 0, false),
    #[cfg(target_arch = "x86_64")]
    (libc::SYS_access, 0, false),
];

/// The C library makes this call when the loader has found the program's libraries.
const LOADED: c_long = libc::SYS_set_tid_address;

/// Starts `command` with the filter. There is no watch if the kernel has refused it.
pub(crate) fn spawn(command: &mut Command) -> io::Result<(Child, Option<Watch>)> {
    let (ours, theirs) = UnixStream::pair()?;
    let filter = filter();
    // SAFETY: the closure makes system calls only, and neither allocates nor takes a lock.
    unsafe { command.pre_exec(move || install(&filter, &theirs)) };
    // A preloaded library such as Bear's looks paths up before `exec`, for which this thread waits.
    thread::scope(|scope| {
        let watch = thread::Builder::new().spawn_scoped(scope, || Watch::during_start(&ours))?;
        let child = process_group::spawn(command);
        ours.shutdown(Shutdown::Read)?;
        Ok((child?, watch.join().unwrap_or_else(|panic| resume_unwind(panic))))
    })
}

fn filter() -> Vec<sock_filter> {
    let step = |code: u32, k: u32, jt: usize, jf: usize| sock_filter {
        code: code as u16,
        k,
        jt: jt as u8,
        jf: jf as u8,
    };
    let load = |offset: usize| step(libc::BPF_LD | libc::BPF_ABS, offset as u32, 0, 0);
    let skip_if =
        |value: u32, equal, other| step(libc::BPF_JMP | libc::BPF_JEQ, value, equal, other);
    let [report, allow] = [libc::SECCOMP_RET_USER_NOTIF, libc::SECCOMP_RET_ALLOW]
        .map(|action| step(libc::BPF_RET, action, 0, 0));

    let mut filter = vec![load(offset_of!(seccomp_data, nr)), skip_if(LOADED as u32, 0, 1), report];
    for &(call, place, _) in LOOKUPS {
        // With a descriptor in place of the current directory, it asks about a file that is open.
        let first = load(offset_of!(seccomp_data, args));
        let if_by_name = [first, skip_if(libc::AT_FDCWD as u32, 1, 0), allow, report];
        let steps = if place == 0 { &[report][..] } else { &if_by_name };
        filter.push(skip_if(call as u32, 0, steps.len()));
        filter.extend(steps);
    }
    filter.push(allow);
    filter
}

/// Runs in the child. If the kernel refuses the filter, nothing is sent and the child goes on.
fn install(filter: &[sock_filter], socket: &UnixStream) -> io::Result<()> {
    // `TSYNC_ESRCH` makes a kernel refuse that is too old to let a reported call continue.
    let flags = libc::SECCOMP_FILTER_FLAG_NEW_LISTENER
        | libc::SECCOMP_FILTER_FLAG_SPEC_ALLOW
        | libc::SECCOMP_FILTER_FLAG_TSYNC_ESRCH;
    let program = libc::sock_fprog { len: filter.len() as u16, filter: filter.as_ptr().cast_mut() };
    rustix::thread::set_no_new_privs(true).ok();
    // SAFETY: the kernel only reads `program` and the filter, which outlive the call.
    let listener =
        unsafe { libc::syscall(libc::SYS_seccomp, libc::SECCOMP_SET_MODE_FILTER, flags, &program) };
    if listener >= 0 {
        // SAFETY: the descriptor has just been opened, and is closed only by `exec`.
        let listeners = [unsafe { BorrowedFd::borrow_raw(listener as i32) }];
        let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
        let mut attached = SendAncillaryBuffer::new(&mut space);
        attached.push(SendAncillaryMessage::ScmRights(&listeners));
        sendmsg(socket, &[IoSlice::new(&[0])], &mut attached, SendFlags::empty())?;
    }
    Ok(())
}

/// Collects the lookups of a running child. Once it is dropped, they fail.
pub(crate) struct Watch {
    listener: OwnedFd,
    /// `None` while the child is being loaded.
    accesses: Option<Vec<Access>>,
    has_missed_one: bool,
    /// Whether the child may read `TZ` without a lookup. musl does so with `UTC` or `JST-9`, and glibc never.
    may_hide_the_zone: bool,
}

impl Watch {
    /// Takes the listener from `socket`, and answers the child until the socket is shut down.
    fn during_start(socket: &UnixStream) -> Option<Self> {
        let mut watch = Self::receive(socket)?;
        loop {
            let mut polled = [socket.as_fd(), watch.as_fd()]
                .map(|it| PollFd::from_borrowed_fd(it, PollFlags::IN));
            retry_on_intr(|| poll(&mut polled, None)).ok()?;
            match polled[0].revents().is_empty() && polled[1].revents().contains(PollFlags::IN) {
                true => watch.answer(),
                false => return Some(watch),
            }
        }
    }

    fn receive(socket: &UnixStream) -> Option<Self> {
        let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
        let mut attached = RecvAncillaryBuffer::new(&mut space);
        let flags = RecvFlags::CMSG_CLOEXEC;
        retry_on_intr(|| recvmsg(socket, &mut [IoSliceMut::new(&mut [0])], &mut attached, flags))
            .ok()?;
        let RecvAncillaryMessage::ScmRights(mut listeners) = attached.drain().next()? else {
            return None;
        };
        let listener = listeners.next()?;
        // SAFETY: it takes a number, which asks that the child and we take turns on one core.
        unsafe { libc::ioctl(listener.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_SET_FLAGS, 1_u64) };
        let may_hide_the_zone =
            env::var_os("TZ").is_some_and(|it| !it.as_bytes().starts_with(b":"));
        Some(Self { listener, accesses: None, has_missed_one: false, may_hide_the_zone })
    }

    /// Records the call that the child is waiting in, and lets it go on. The watch must be readable.
    pub(crate) fn answer(&mut self) {
        let listener = self.listener.as_raw_fd();
        // SAFETY: it holds only numbers, and the kernel wants them zeroed.
        let mut call: seccomp_notif = unsafe { mem::zeroed() };
        // SAFETY: the request writes one value of this type. It fails if the call was interrupted.
        if unsafe { libc::ioctl(listener, libc::SECCOMP_IOCTL_NOTIF_RECV, &raw mut call) } != 0 {
            return;
        }
        if c_long::from(call.data.nr) == LOADED {
            self.accesses.get_or_insert_default();
        } else if let Some(accesses) = &mut self.accesses {
            let access = access_of(&call);
            self.has_missed_one |= access.is_none();
            accesses.extend(access);
        } else if self.may_hide_the_zone {
            let is_glibc = |it: Access| it.existed && it.path.ends_with("libc.so.6");
            self.may_hide_the_zone = !access_of(&call).is_some_and(is_glibc);
        }
        let flags = libc::SECCOMP_USER_NOTIF_FLAG_CONTINUE as u32;
        let reply = libc::seccomp_notif_resp { id: call.id, val: 0, error: 0, flags };
        // SAFETY: the request reads one value of this type. It fails if the child has died.
        unsafe { libc::ioctl(listener, libc::SECCOMP_IOCTL_NOTIF_SEND, &raw const reply) };
    }

    /// All that the child has looked up since it was loaded, if all is known. The time zone counts as
    /// looked up where its use cannot be seen.
    pub(crate) fn finish(self) -> Option<Vec<Access>> {
        let mut accesses = self.accesses.filter(|_| !self.has_missed_one)?;
        if self.may_hide_the_zone {
            let path = PathBuf::from(LOCAL_ZONE);
            accesses.push(Access { existed: path.exists(), path, intent: Intent::Test });
        }
        Some(accesses)
    }
}

impl AsFd for Watch {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.listener.as_fd()
    }
}

fn access_of(call: &seccomp_notif) -> Option<Access> {
    let &(_, place, opens) = LOOKUPS.iter().find(|row| row.0 == c_long::from(call.data.nr))?;
    let intent = match call.data.args[place + 1] as i32 & libc::O_CREAT {
        _ if !opens => Intent::Test,
        0 => Intent::Read,
        _ => Intent::Create,
    };
    let path = path_at(call.pid, call.data.args[place] as usize)?;
    Some(Access { existed: path.exists(), path, intent })
}

/// The C string at `address` in another process.
fn path_at(process: u32, address: usize) -> Option<PathBuf> {
    // A read must not cross into a page that may be unmapped.
    const STEP: usize = 512;
    let mut path = Vec::new();
    while path.len() < libc::PATH_MAX as usize {
        let (start, mut buffer) = (address + path.len(), [0_u8; STEP]);
        let iov_len = STEP - start % STEP;
        let ours = libc::iovec { iov_base: buffer.as_mut_ptr().cast(), iov_len };
        let theirs = libc::iovec { iov_base: start as *mut _, iov_len };
        // SAFETY: the kernel writes at most `iov_len` bytes, to `buffer`.
        let count = unsafe { libc::process_vm_readv(process as i32, &ours, 1, &theirs, 1, 0) };
        let read = &buffer[..usize::try_from(count).ok().filter(|&it| it > 0)?];
        path.extend(read.iter().take_while(|&&byte| byte != 0));
        if read.contains(&0) {
            return Some(OsString::from_vec(path).into());
        }
    }
    None
}
