//! Tells a file's format from its first bytes, and reads it.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use hipshim_image::{Extent, Limit, Opaque, Unreadable, extent, is_host_elf, limits, mistaken_file};
use memmap2::Mmap;

use super::kpack;
use super::problem::Fault;

/// Enough to tell the format, so that other files cost one small read.
const FIRST_READ: u64 = 64;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Format {
    /// What `hipModuleLoad` takes.
    Image,
    /// A program, a shared or static library, or an object file.
    Host,
    Kpack,
}

/// The first bytes of a file, and the format that they start.
pub struct FileHead {
    format: Format,
    bytes: Vec<u8>,
}

pub struct Opened {
    head: FileHead,
    /// Positioned after the head.
    file: File,
}

impl FileHead {
    pub fn read(file: impl Read, path: &Path) -> Result<Self, Fault> {
        let mut bytes = Vec::new();
        file.take(FIRST_READ).read_to_end(&mut bytes)?;
        let format = if bytes.is_empty() {
            return Err(Fault::empty());
        } else if let Some(what) = mistaken_file(&bytes) {
            return Err(Fault::mistaken(what, path));
        } else if is_host_elf(&bytes) || bytes.starts_with(&object::archive::MAGIC) {
            Format::Host
        } else if bytes.starts_with(kpack::MAGIC) {
            Format::Kpack
        } else if extent(&bytes) == Extent::Opaque(Opaque::UnknownFormat) {
            return Err(Unreadable::from(Opaque::UnknownFormat).into());
        } else {
            Format::Image
        };
        Ok(Self { format, bytes })
    }
}

impl Opened {
    pub fn at(path: &Path) -> Result<Self, Fault> {
        let file = File::open(path)?;
        Ok(Self { head: FileHead::read(&file, path)?, file })
    }

    /// Copies the stream that `head` came from into a file that has no name.
    pub fn spool(head: FileHead, rest: impl Read) -> io::Result<Self> {
        let mut file = tempfile::tempfile()?;
        let mut writer = io::BufWriter::with_capacity(1 << 20, &file);
        io::copy(&mut head.bytes.as_slice().chain(rest), &mut writer)?;
        writer.into_inner()?;
        io::Seek::seek(&mut file, io::SeekFrom::Start(head.bytes.len() as u64))?;
        Ok(Self { head, file })
    }

    pub fn format(&self) -> Format {
        self.head.format
    }

    /// Maps the file, so that only the pages that are looked at are read.
    pub fn map(&self) -> Result<Mmap, Fault> {
        if !self.file.metadata()?.is_file() {
            return Err(Fault::new("cannot-read", "it must be a regular file, not a pipe or a device"));
        }
        // SAFETY: only a file that shrinks meanwhile is a hazard, and its SIGBUS ends a command that writes
        // nothing.
        Ok(unsafe { Mmap::map(&self.file) }?)
    }

    /// Exactly the bytes of the image at the start of the file. It reads no more than the headers ask for.
    pub fn read_image(self) -> Result<Vec<u8>, Fault> {
        let Self { head: FileHead { mut bytes, .. }, file } = self;
        let metadata = file.metadata()?;
        loop {
            let needs = match extent(&bytes) {
                Extent::Exact { len, .. } if len <= bytes.len() as u64 => {
                    bytes.truncate(len as usize);
                    return Ok(bytes);
                }
                Extent::Exact { len, .. } | Extent::AtLeast(len) => len,
                Extent::Opaque(why) => return Err(Unreadable::from(why).into()),
            };
            if metadata.is_file() && needs > metadata.len() {
                return Err(Fault::truncated(needs, metadata.len()));
            }
            if needs > limits::IMAGE_BYTES {
                return Err(Unreadable::PastLimit(Limit::ImageBytes).into());
            }
            (&file).take(needs - bytes.len() as u64).read_to_end(&mut bytes)?;
            if (bytes.len() as u64) < needs {
                return Err(Fault::truncated(needs, bytes.len() as u64));
            }
        }
    }
}
