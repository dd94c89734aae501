//! The image of a load call: its bounds and its key.

use std::cell::OnceCell;
use std::io;
use std::path::Path;
use std::sync::Arc;

use hipshim_image::{Buffer, Container, ContentKey, Extent, Opaque, limits};

use crate::os::{self, Bytes};

/// The runtime reads an ELF header's worth of anything before it gives up on it.
const SNIFFED_BYTES: usize = 64;
/// The runtime reads this much of any bundle.
const BUNDLE_HEADER_BYTES: usize = 4096;
/// The most padding that a compressed bundle of version 1 gets.
const MOST_PADDING: u64 = 256 << 20;

/// Unless they are owned, the bytes are valid only during the load call.
pub struct ImageRef<'a> {
    bytes: Bytes<'a>,
    form: Form,
    key: OnceCell<ContentKey>,
}

#[derive(Clone)]
pub enum Form {
    Known {
        container: Container,
        len: usize,
    },
    /// Its end cannot be found.
    Opaque {
        why: Opaque,
        /// Up to [`SNIFFED_BYTES`] from its start.
        head: Vec<u8>,
        /// False if the runtime would read further than memory is readable, by a compressed bundle's header.
        is_in_bounds: bool,
    },
    TooLarge {
        len: u64,
    },
    Truncated {
        needs: u64,
    },
}

impl<'a> ImageRef<'a> {
    /// Finds the image's end, reading nothing that could fault.
    pub fn new(mut bytes: Bytes<'a>) -> Self {
        let form = os::catch_panic(|| measure(&mut bytes));
        let unknown = Form::Opaque { why: Opaque::UnknownFormat, head: Vec::new(), is_in_bounds: true };
        Self { bytes, form: form.unwrap_or(unknown), key: OnceCell::new() }
    }

    pub fn of_file(path: &Path) -> io::Result<Self> {
        Bytes::of_file(path, limits::IMAGE_BYTES).map(Self::new)
    }

    /// `None` if memory is short.
    pub fn copy_of(bytes: &[u8]) -> Option<Self> {
        Some(Self::new(Bytes::owning(Buffer::copy_of(bytes, 0)?, bytes.len())))
    }

    pub fn form(&self) -> &Form {
        &self.form
    }

    /// The image, or as much of it as was seen if its length is not known.
    pub fn bytes(&self) -> &[u8] {
        let visible = self.bytes.visible();
        match self.form {
            Form::Known { len, .. } => visible.get(..len).unwrap_or(visible),
            _ => visible,
        }
    }

    /// The size of its file, or the one that the caller gave.
    pub fn stated_size(&self) -> Option<u64> {
        self.bytes.size().map(|size| size as u64)
    }

    /// The image is hashed when this is first asked.
    pub fn key(&self) -> Option<ContentKey> {
        matches!(self.form, Form::Known { .. })
            .then(|| *self.key.get_or_init(|| ContentKey::of(self.bytes())))
    }

    /// What it counts for in statistics and against `HIPSHIM_KEEP`.
    pub fn decompressed_size(&self) -> u64 {
        match self.form {
            Form::Known { container: Container::Compressed { decompressed, .. }, len } => {
                decompressed.max(len as u64)
            }
            Form::Known { len, .. } => len as u64,
            Form::TooLarge { len } => len,
            Form::Opaque { .. } | Form::Truncated { .. } => self.stated_size().unwrap_or(0),
        }
    }

    /// The shim's own buffer, if it holds the image with all the padding that the runtime reads.
    pub fn padded_buffer(&self) -> Option<&Arc<Buffer>> {
        self.bytes.owner().filter(|buffer| buffer.len() >= self.runtime_reads())
    }

    /// The same image in a padded buffer of the shim's own, where it cannot change after it is hashed.
    /// `None` if it is in one already, or cannot be copied.
    pub fn to_padded_copy(&self) -> Option<ImageRef<'static>> {
        let bytes = match &self.form {
            _ if self.padded_buffer().is_some() => return None,
            Form::Opaque { head, .. } if head.len() < SNIFFED_BYTES && self.bytes.size().is_none() => head,
            Form::Known { .. } => self.bytes(),
            // Without its end, an image can be copied only where all that follows it has been seen.
            _ if self.bytes.size() == Some(self.bytes().len()) => self.bytes(),
            _ => return None,
        };
        Some(ImageRef::new(Bytes::owning(Buffer::copy_of(bytes, self.runtime_reads())?, bytes.len())))
    }

    /// A truncated image, with zeros in place of the rest.
    pub fn to_zero_extended(&self, len: u64) -> Option<ImageRef<'static>> {
        let len = Some(len).filter(|&len| len <= limits::IMAGE_BYTES)? as usize;
        Some(ImageRef::new(Bytes::owning(Buffer::copy_of(self.bytes(), len)?, len)))
    }

    fn runtime_reads(&self) -> usize {
        match &self.form {
            Form::Known { container: Container::Elf, .. } => 0,
            Form::Opaque { why: Opaque::CompressedV1, head, .. } => {
                (stored_size(head).min(MOST_PADDING) as usize).max(BUNDLE_HEADER_BYTES)
            }
            _ => BUNDLE_HEADER_BYTES,
        }
    }
}

/// What the runtime takes for the stored size of a compressed bundle, whatever its version.
fn stored_size(head: &[u8]) -> u64 {
    head.get(8..).and_then(<[u8]>::first_chunk).map_or(0, |&size| u32::from_le_bytes(size).into())
}

fn measure(bytes: &mut Bytes) -> Form {
    loop {
        let (needs, container) = match hipshim_image::extent(bytes.visible()) {
            Extent::AtLeast(needs) => (needs, None),
            Extent::Exact { container, len } => (len, Some(container)),
            Extent::Opaque(why) => return opaque(bytes, why),
        };
        if let Err(readable) = bytes.reach(needs) {
            // Elsewhere the claim may be noise, and what can be read may belong to anyone.
            if bytes.size().is_some() || container == Some(Container::Bundle) {
                let _ = bytes.reach(readable);
            }
            return Form::Truncated { needs };
        }
        if needs > limits::IMAGE_BYTES {
            return Form::TooLarge { len: needs };
        }
        if let Some(container) = container {
            return Form::Known { container, len: needs as usize };
        }
    }
}

fn opaque(bytes: &mut Bytes, why: Opaque) -> Form {
    if let Some(size) = bytes.size() {
        let _ = bytes.reach(size as u64);
    }
    let head = bytes.peek(SNIFFED_BYTES);
    let claimed = stored_size(&head);
    let is_in_bounds = match why {
        Opaque::CompressedV1 if bytes.size().is_some() => claimed <= MOST_PADDING,
        Opaque::CompressedV1 | Opaque::UnknownCompression => bytes.readable(claimed) as u64 == claimed,
        _ => true,
    };
    Form::Opaque { why, head, is_in_bounds }
}
