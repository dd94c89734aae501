//! Receives journals, in the command. Nothing here blocks.

use std::fs::File;
use std::io::{self, IoSliceMut};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::fs::FileExt;

use rustix::net::{
    self, AddressFamily, RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SocketFlags, SocketType,
};

use crate::job::{Job, trusted_peer};
use crate::{HEADER_BYTES, SEGMENT_BYTES};

/// The most segments that can wait to be read, which bounds their memory.
const BACKLOG: i32 = 1024;
const FLAGS: SocketFlags = SocketFlags::CLOEXEC.union(SocketFlags::NONBLOCK);

pub struct Listener(OwnedFd);

/// A connection delivers at most one segment.
pub struct Connection {
    socket: OwnedFd,
    pid: i32,
}

pub struct Delivery {
    pub pid: i32,
    /// If this is false, the segment follows the process's previous one, which is now complete.
    pub is_first: bool,
    pub segment: Segment,
    pub pidfd: Option<OwnedFd>,
}

pub struct Segment(File);

impl Listener {
    pub fn bind(job: &Job) -> io::Result<Listener> {
        let socket = net::socket_with(AddressFamily::UNIX, SocketType::STREAM, FLAGS, None)?;
        net::bind(&socket, &job.address()?)?;
        net::listen(&socket, BACKLOG)?;
        Ok(Listener(socket))
    }

    /// The next connection that is waiting, from a process of this user.
    pub fn accept(&self) -> Option<Connection> {
        let sockets = std::iter::from_fn(|| net::accept_with(&self.0, FLAGS).ok());
        sockets.filter_map(|socket| Some(Connection { pid: trusted_peer(&socket).ok()?, socket })).next()
    }

    /// Refuses new connections. Those that are waiting can still be accepted.
    pub fn close(&self) {
        let _ = net::shutdown(&self.0, net::Shutdown::Both);
    }
}

impl Connection {
    /// `WouldBlock` means that the segment is still to come.
    pub fn receive(&self) -> io::Result<Delivery> {
        let (mut is_first, mut space) = ([0], [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(2))]);
        let mut control = RecvAncillaryBuffer::new(&mut space);
        net::recvmsg(
            &self.socket,
            &mut [IoSliceMut::new(&mut is_first)],
            &mut control,
            RecvFlags::CMSG_CLOEXEC,
        )?;
        let Some(RecvAncillaryMessage::ScmRights(mut descriptors)) = control.drain().next() else {
            return Err(io::ErrorKind::UnexpectedEof.into());
        };
        let segment = Segment(descriptors.next().ok_or(io::ErrorKind::UnexpectedEof)?.into());
        Ok(Delivery { pid: self.pid, is_first: is_first != [0], segment, pidfd: descriptors.next() })
    }
}

impl Segment {
    /// The whole lines that it holds now.
    pub fn read(&self) -> io::Result<Vec<u8>> {
        let mut length = [0; HEADER_BYTES];
        self.0.read_exact_at(&mut length, 0)?;
        let mut lines = vec![0; (u64::from_ne_bytes(length) as usize).min(SEGMENT_BYTES - HEADER_BYTES)];
        self.0.read_exact_at(&mut lines, HEADER_BYTES as u64).map(|()| lines)
    }
}

impl AsFd for Listener {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}

impl AsFd for Connection {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.socket.as_fd()
    }
}
