//! What `hipshim run` tells the processes that it starts.

use std::io;
use std::os::fd::{AsRawFd, OwnedFd, RawFd};
use std::path::Path;
use std::time::{Duration, SystemTime, UNIX_EPOCH};
use std::{fmt, process};

use rustix::net::SocketAddrUnix;

use crate::file::named_descriptor;

/// It displays as the value of [`Job::VARIABLE`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Job {
    started_ns: u64,
    pid: u32,
    /// The descriptors that the command keeps open, so that it can write results to them.
    pub descriptors: Vec<RawFd>,
}

impl Job {
    /// It is not a setting, so it does not start with `HIPSHIM_`.
    pub const VARIABLE: &str = "_HIPSHIM_JOB";

    pub fn new(descriptors: Vec<RawFd>) -> Job {
        let started_ns = UNIX_EPOCH.elapsed().unwrap_or_default().as_nanos() as u64;
        Job { started_ns, pid: process::id(), descriptors }
    }

    pub fn parse(text: &str) -> Option<Job> {
        let mut numbers = text.split(',');
        let (started_ns, pid) = (numbers.next()?.parse().ok()?, numbers.next()?.parse().ok()?);
        Some(Job { started_ns, pid, descriptors: numbers.map(|fd| fd.parse().ok()).collect::<Option<_>>()? })
    }

    pub fn started(&self) -> SystemTime {
        UNIX_EPOCH + Duration::from_nanos(self.started_ns)
    }

    /// Whether the command can write to `path` on a process's behalf.
    pub fn can_write(&self, path: &Path) -> bool {
        named_descriptor(path).is_none_or(|descriptor| self.descriptors.contains(&descriptor))
    }

    /// A library of another version finds no socket, and reports for itself.
    pub(crate) fn address(&self) -> io::Result<SocketAddrUnix> {
        let name = format!("hipshim-{}-{}-{}", env!("CARGO_PKG_VERSION"), self.pid, self.started_ns);
        Ok(SocketAddrUnix::new_abstract_name(name.as_bytes())?)
    }
}

impl fmt::Display for Job {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{},{}", self.started_ns, self.pid)?;
        self.descriptors.iter().try_for_each(|descriptor| write!(f, ",{descriptor}"))
    }
}

/// The process at the other end, if it is this user's. An abstract socket has no permissions of its own.
pub(crate) fn trusted_peer(socket: &OwnedFd) -> io::Result<i32> {
    // rustix's call cannot hold the pid of 0 that a peer outside this pid namespace has.
    let (mut peer, mut size) = (libc::ucred { pid: 0, uid: !0, gid: !0 }, size_of::<libc::ucred>() as _);
    // SAFETY: `peer` is writable for `size` bytes. A failure leaves a uid that nobody has.
    unsafe {
        libc::getsockopt(
            socket.as_raw_fd(),
            libc::SOL_SOCKET,
            libc::SO_PEERCRED,
            (&raw mut peer).cast(),
            &mut size,
        )
    };
    let is_ours = peer.uid == rustix::process::geteuid().as_raw();
    is_ours.then_some(peer.pid).ok_or(io::ErrorKind::PermissionDenied.into())
}
