//! The image of a load call: its bounds, its key, and the copy that hipshim keeps of it.

use std::cell::OnceCell;
use std::io;
use std::path::Path;
use std::sync::Arc;

use hipshim_image::{Buffer, Container, ContentKey, Extent, Opaque, limits};
use xxhash_rust::xxh3::Xxh3Default;

use crate::os::{self, ProgramBytes, catch_panic};
use crate::runtime::Loadable;

/// The runtime reads an ELF header's worth of anything before it gives up on it.
const SNIFFED_BYTES: usize = 64;
/// The runtime reads this much of any bundle.
pub const BUNDLE_HEADER_BYTES: usize = 4096;
/// The most padding that a compressed bundle of version 1 gets.
const MOST_PADDING: u64 = 256 << 20;
/// The program's memory is hashed in copied pieces of this size, which stay in the processor's first cache.
const PIECE_BYTES: u64 = 16 << 10;

/// An image in the program's memory, in a buffer of hipshim's own, or partly in both.
#[derive(Clone)]
pub struct ImageRef<'a> {
    /// `None` once `buffer` has all that the runtime would read.
    in_program: Option<ProgramBytes<'a>>,
    buffer: Option<Arc<Buffer>>,
    /// The image's length, or if that is not known, how many bytes are sure to be the image's.
    len: usize,
    /// The size of its file, or the one that the caller gave.
    pub(super) stated_size: Option<u64>,
    form: Form,
    key: OnceCell<Option<ContentKey>>,
}

#[derive(Clone)]
pub enum Form {
    Known(Container),
    /// Its end cannot be found.
    Opaque {
        why: Opaque,
        /// Up to [`SNIFFED_BYTES`] from its start.
        head: Vec<u8>,
        /// False if the runtime would read further than memory is readable, by a compressed bundle's header.
        is_in_bounds: bool,
    },
    /// It is past the limit, or there is no memory for a copy.
    TooLarge {
        len: u64,
    },
    Truncated {
        needs: u64,
    },
}

impl<'a> ImageRef<'a> {
    /// Finds the image's end, reading nothing that could fault.
    pub fn in_program(bytes: ProgramBytes<'a>) -> Self {
        let unknown =
            |_| (Form::Opaque { why: Opaque::UnknownFormat, head: Vec::new(), is_in_bounds: true }, 0);
        let (form, len) = catch_panic(|| measure(&bytes)).unwrap_or_else(unknown);
        let stated_size = bytes.size().map(|size| size as u64);
        Self {
            in_program: Some(bytes),
            buffer: None,
            len: len as usize,
            stated_size,
            form,
            key: OnceCell::new(),
        }
    }

    pub fn of_file(path: &Path) -> io::Result<Self> {
        os::read_file(path, limits::IMAGE_BYTES).map(Self::owning)
    }

    pub fn owning(buffer: Buffer) -> Self {
        let size = buffer.len();
        Self::in_buffer(buffer, size)
    }

    /// `buffer` has padding after its first `size` bytes.
    fn in_buffer(buffer: Buffer, size: usize) -> Self {
        let ImageRef { len, stated_size, form, .. } =
            ImageRef::in_program(ProgramBytes::of(buffer.get(..size).unwrap_or(&buffer)));
        Self {
            in_program: None,
            buffer: Some(Arc::new(buffer)),
            len,
            stated_size,
            form,
            key: OnceCell::new(),
        }
    }

    pub fn form(&self) -> &Form {
        &self.form
    }

    pub fn len(&self) -> usize {
        self.len
    }

    /// The image, or as much as is sure to be part of it. It is empty until it is [`Self::copied`].
    pub fn bytes(&self) -> &[u8] {
        self.buffer.as_ref().and_then(|buffer| buffer.get(..self.len)).unwrap_or_default()
    }

    /// A copy of up to `len` first bytes.
    pub(super) fn head(&self, len: usize) -> Vec<u8> {
        let (in_buffer, mut head) = (ProgramBytes::of(self.bytes()), Vec::new());
        self.in_program.as_ref().unwrap_or(&in_buffer).append_to(0..len.min(self.len) as u64, &mut head);
        head
    }

    /// The image is hashed when this is first asked.
    pub fn key(&self) -> Option<ContentKey> {
        *self.key.get_or_init(|| match (&self.form, &self.in_program) {
            (Form::Known(_), Some(bytes)) => hash_in_pieces(bytes, self.len as u64),
            (Form::Known(_), None) => Some(ContentKey::of(self.bytes())),
            _ => None,
        })
    }

    pub fn equals(&self, other: &[u8]) -> bool {
        self.len == other.len()
            && self.in_program.as_ref().map_or_else(|| self.bytes() == other, |it| it.starts_with(other))
    }

    /// What it counts for in statistics and against `HIPSHIM_KEEP`.
    pub fn decompressed_size(&self) -> u64 {
        match self.form {
            Form::Known(Container::Compressed { decompressed, .. }) => decompressed.max(self.len as u64),
            Form::Known(_) => self.len as u64,
            Form::TooLarge { len } => len,
            Form::Opaque { .. } | Form::Truncated { .. } => self.stated_size.unwrap_or(0),
        }
    }

    /// hipshim's own buffer, if that has all that the runtime would read.
    pub(super) fn whole_buffer(&self) -> Option<&Arc<Buffer>> {
        self.buffer
            .as_ref()
            .filter(|buffer| self.in_program.is_none() && buffer.len() >= self.runtime_reads())
    }

    /// The program's own pointer, for an image that could not be copied.
    pub fn as_given(&self) -> Option<Loadable<'a>> {
        self.in_program.as_ref().and_then(Loadable::as_given)
    }

    /// The same image in a padded buffer, where it cannot change after it is hashed or checked. If its end is not
    /// known, only a part may be copied.
    pub fn copied(&self) -> Self {
        let copy = match (&self.in_program, &self.form) {
            _ if self.whole_buffer().is_some() => return self.clone(),
            (Some(_), Form::Opaque { head, .. })
                if self.stated_size.is_none() && head.len() < SNIFFED_BYTES =>
            {
                Buffer::copy_of(head, self.runtime_reads()).map(|copy| (copy, true))
            }
            (Some(bytes), Form::Opaque { .. }) if self.stated_size.is_none() => {
                bytes.copy(self.len, 0).map(|part| (part, false))
            }
            (Some(bytes), _) => bytes.copy(self.len, self.runtime_reads()).map(|copy| (copy, true)),
            (None, _) => Buffer::copy_of(self.bytes(), self.runtime_reads()).map(|copy| (copy, true)),
        };
        match (copy, &self.form) {
            (_, Form::TooLarge { .. }) => self.clone(),
            // It is measured again, since the program's bytes may have changed.
            (Some((copy, _)), Form::Known(_)) => {
                Self { stated_size: self.stated_size, ..Self::in_buffer(copy, self.len) }
            }
            (Some((copy, is_whole)), _) => {
                let in_program = self.in_program.clone().filter(|_| !is_whole);
                Self { in_program, buffer: Some(Arc::new(copy)), ..self.clone() }
            }
            (None, Form::Known(_)) => {
                Self { form: Form::TooLarge { len: self.len as u64 }, key: OnceCell::new(), ..self.clone() }
            }
            (None, _) => self.clone(),
        }
    }

    fn runtime_reads(&self) -> usize {
        match &self.form {
            Form::Known(Container::Elf) => 0,
            Form::Opaque { why: Opaque::CompressedV1, head, .. } => {
                (stored_size(head).min(MOST_PADDING) as usize).max(BUNDLE_HEADER_BYTES)
            }
            _ => BUNDLE_HEADER_BYTES,
        }
    }
}

fn hash_in_pieces(bytes: &ProgramBytes, len: u64) -> Option<ContentKey> {
    let mut piece = Vec::new();
    if len <= PIECE_BYTES {
        return bytes.append_to(0..len, &mut piece).map(|()| ContentKey::of(&piece));
    }
    let mut hasher = Xxh3Default::new();
    for start in (0..len).step_by(PIECE_BYTES as usize) {
        piece.clear();
        bytes.append_to(start..len.min(start + PIECE_BYTES), &mut piece)?;
        hasher.update(&piece);
    }
    Some(ContentKey { hash: hasher.digest128(), len })
}

/// What the runtime takes for the stored size of a compressed bundle, whatever its version.
fn stored_size(head: &[u8]) -> u64 {
    head.get(8..).and_then(<[u8]>::first_chunk).map_or(0, |&size| u32::from_le_bytes(size).into())
}

/// The image's form, and how many bytes are sure to be part of it.
fn measure(bytes: &ProgramBytes) -> (Form, u64) {
    let mut seen = 0;
    let extent = hipshim_image::extent_by_copying(|range, buffer| {
        let end = Some(range.end).filter(|&end| end <= limits::IMAGE_BYTES)?;
        bytes.append_to(range, buffer).map(|()| seen = seen.max(end))
    });
    let stated_or_seen = || bytes.size().map_or(seen, |size| bytes.readable(size as u64));
    let (needs, container) = match extent {
        Extent::AtLeast(needs) => (needs, None),
        Extent::Exact { container, len } => (len, Some(container)),
        Extent::Opaque(why) => return (opaque(bytes, why), stated_or_seen()),
    };
    match (bytes.readable(needs), container) {
        (readable, Some(container)) if readable == needs && needs <= limits::IMAGE_BYTES => {
            (Form::Known(container), needs)
        }
        (readable, _) if readable == needs => (Form::TooLarge { len: needs }, 0),
        (readable, Some(Container::Bundle)) => (Form::Truncated { needs }, readable),
        // Elsewhere the claim may be noise, and what can be read may belong to anyone.
        _ => (Form::Truncated { needs }, stated_or_seen()),
    }
}

fn opaque(bytes: &ProgramBytes, why: Opaque) -> Form {
    let head = bytes.peek(SNIFFED_BYTES);
    let claimed = stored_size(&head);
    let is_in_bounds = match why {
        Opaque::CompressedV1 if bytes.size().is_some() => claimed <= MOST_PADDING,
        Opaque::CompressedV1 | Opaque::UnknownCompression => bytes.readable(claimed) == claimed,
        _ => true,
    };
    Form::Opaque { why, head, is_in_bounds }
}
