//! Writes a journal, in the program. It never blocks: after any error the process writes its own report.

use std::io::{self, IoSlice};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, OwnedFd};
use std::sync::atomic::{AtomicU64, Ordering};

use memmap2::MmapRaw;
use rustix::fs::{FallocateFlags, MemfdFlags};
use rustix::net::{
    self, AddressFamily, SendAncillaryBuffer, SendAncillaryMessage, SendFlags, SocketFlags, SocketType,
};
use rustix::process::{self, PidfdFlags};
use serde::Serialize;

use crate::job::{Job, trusted_peer};
use crate::{HEADER_BYTES, SEGMENT_BYTES};

/// A forked child must open its own, and not use its parent's.
pub struct Writer {
    job: Job,
    segment: MmapRaw,
    used: usize,
    line: Vec<u8>,
}

impl Writer {
    pub fn open(job: Job) -> io::Result<Writer> {
        Ok(Writer { segment: send_segment(&job, true)?, job, used: 0, line: Vec::new() })
    }

    /// A record is in the journal whole or not at all, whenever the process dies.
    pub fn append(&mut self, record: &impl Serialize) -> io::Result<()> {
        const ROOM: usize = SEGMENT_BYTES - HEADER_BYTES;
        self.line.clear();
        serde_json::to_writer(&mut self.line, record)?;
        self.line.push(b'\n');
        if self.line.len() > ROOM {
            return Err(io::ErrorKind::InvalidInput.into());
        }
        if self.used + self.line.len() > ROOM {
            (self.segment, self.used) = (send_segment(&self.job, false)?, 0);
        }
        let start = self.segment.as_mut_ptr();
        // SAFETY: the line fits in the mapping, which is aligned to a page and has no other writer.
        unsafe {
            start.add(HEADER_BYTES + self.used).copy_from_nonoverlapping(self.line.as_ptr(), self.line.len());
            self.used += self.line.len();
            AtomicU64::from_ptr(start.cast()).store(self.used as u64, Ordering::Release);
        }
        Ok(())
    }

    /// Whether what has been appended so far will be read.
    pub fn is_read(&self) -> bool {
        connect(&self.job).err().is_none_or(|error| error.kind() == io::ErrorKind::WouldBlock)
    }
}

fn connect(job: &Job) -> io::Result<OwnedFd> {
    let flags = SocketFlags::CLOEXEC | SocketFlags::NONBLOCK;
    let socket = net::socket_with(AddressFamily::UNIX, SocketType::STREAM, flags, None)?;
    net::connect(&socket, &job.address()?)?;
    trusted_peer(&socket).map(|_| socket)
}

fn send_segment(job: &Job, is_first: bool) -> io::Result<MmapRaw> {
    let socket = connect(job)?;
    // Growing a file past the limit raises SIGXFSZ.
    if process::getrlimit(process::Resource::Fsize).current.is_some_and(|most| most < SEGMENT_BYTES as u64) {
        return Err(io::ErrorKind::FileTooLarge.into());
    }
    let file = rustix::fs::memfd_create("hipshim-journal", MemfdFlags::CLOEXEC)?;
    // With its pages reserved, no write to the mapping can raise SIGBUS.
    rustix::fs::fallocate(&file, FallocateFlags::empty(), 0, SEGMENT_BYTES as u64)?;
    let segment = MmapRaw::map_raw(&file)?;

    // Opened here, since the process may be gone before the command could open it. It needs Linux 5.3.
    let pidfd = is_first.then(|| process::pidfd_open(process::getpid(), PidfdFlags::empty()).ok()).flatten();
    let descriptors: Vec<_> = [Some(&file), pidfd.as_ref()].into_iter().flatten().map(AsFd::as_fd).collect();
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(2))];
    let mut control = SendAncillaryBuffer::new(&mut space);
    control.push(SendAncillaryMessage::ScmRights(&descriptors));
    net::sendmsg(&socket, &[IoSlice::new(&[is_first.into()])], &mut control, SendFlags::NOSIGNAL)?;
    Ok(segment)
}
