//! An image on its way in: its bounds, its key, and the checks that keep it from crashing the runtime.

use std::cell::OnceCell;
use std::sync::Arc;

use hipshim_image::{Container, ContentKey, Extent, Image, Limit, Opaque, Unreadable, limits};

use super::content::{self, COPY_UP_TO, Content, Depth};
use crate::diag::{self, Event, LoadCause, Message};
use crate::hip::Device;
use crate::module::{Origin, Unshared};
use crate::os::{self, Bytes};
use crate::runtime::DeviceCaps;

/// The runtime reads an ELF header's worth of anything before it gives up on it.
const RUNTIME_SNIFFS: u64 = 64;

/// The caller's bytes, which are valid only during the load call.
pub struct ImageRef<'a> {
    bytes: Bytes<'a>,
    pub(super) form: Form,
    key: OnceCell<ContentKey>,
}

#[derive(Clone, Copy)]
pub(super) enum Form {
    Known { container: Container, len: usize },
    Opaque(Opaque),
    TooLarge { len: u64 },
    Truncated { needs: u64, has: u64 },
}

impl<'a> ImageRef<'a> {
    /// Finds the image's end, reading nothing that could fault.
    pub fn measure(mut bytes: Bytes<'a>) -> Self {
        let form =
            crate::os::catch_panic(|| measure(&mut bytes)).unwrap_or(Form::Opaque(Opaque::UnknownFormat));
        Self { bytes, form, key: OnceCell::new() }
    }

    /// The image is hashed when this is first asked.
    pub fn key(&self) -> Option<ContentKey> {
        matches!(self.form, Form::Known { .. })
            .then(|| *self.key.get_or_init(|| ContentKey::of(self.image())))
    }

    /// The image, or as much of it as was seen if its length is not known.
    pub(super) fn image(&self) -> &[u8] {
        let visible = self.bytes.visible();
        match self.form {
            Form::Known { len, .. } => visible.get(..len).unwrap_or(visible),
            _ => visible,
        }
    }

    pub(super) fn mapping(&self) -> Option<Arc<os::Mapping>> {
        self.bytes.mapping()
    }

    pub(super) fn size(&self) -> u64 {
        match self.form {
            Form::Known { container, len } => content::size_of_code(container, len as u64),
            Form::TooLarge { len } => len,
            Form::Opaque(_) | Form::Truncated { .. } => self.bytes.size().unwrap_or(0) as u64,
        }
    }

    /// Makes the table's record of this image, or says why the runtime must not see it.
    pub(super) fn admit(&self, origin: &Origin, intake: Intake) -> Result<Arc<Content>, LoadCause> {
        diag::record(|| Event::NewImage { image: self.image(), key: self.key() });
        let mut content = Content::new(self.key(), self.size(), intake.device, intake.machine);
        match crate::os::catch_panic(|| self.examine(&mut content, intake)).unwrap_or(Ok(())) {
            Ok(()) => {}
            Err(Stop::Refuse(cause)) => return Err(cause),
            Err(Stop::Forward(why)) => {
                if content.settle(Err(content::unreadable(why))) == Err(Unshared::PastLimit) {
                    diag::say(&Message::PastLimit { origin: origin.clone(), why: why.to_string() });
                }
            }
        }
        content.is_rotated = intake.is_rotated;
        content.can_defer &= !intake.is_rotated;
        if self.wants_copy(intake.may_defer && content.can_defer) {
            content.copy = os::Buffer::copy_of(self.image(), self.runtime_reads_at_least());
        }
        Ok(Arc::new(content))
    }

    /// The runtime reads a page of any bundle, and takes the inflated size of the first compressed format
    /// for the stored one.
    fn runtime_reads_at_least(&self) -> usize {
        const PAGE: usize = 4096;
        const PLAUSIBLE: usize = 256 << 20;
        match (self.form, self.image().get(8..).and_then(<[u8]>::first_chunk)) {
            (Form::Opaque(Opaque::CompressedV1), Some(&inflated)) => {
                (u32::from_le_bytes(inflated) as usize).clamp(PAGE, PLAUSIBLE)
            }
            (Form::Known { container: Container::Elf, .. }, _) => 0,
            _ => PAGE,
        }
    }

    fn wants_copy(&self, will_defer: bool) -> bool {
        let seen = self.image().len() as u64;
        match self.form {
            Form::Known { .. } => seen <= COPY_UP_TO || will_defer,
            // Without its end, an image can be copied only where all that follows it has been seen.
            _ => {
                seen <= COPY_UP_TO && (self.bytes.size() == Some(self.image().len()) || seen < RUNTIME_SNIFFS)
            }
        }
    }

    fn examine(
        &self,
        content: &mut Content,
        Intake { device, machine, depth, .. }: Intake,
    ) -> Result<(), Stop> {
        let bytes = self.image();
        if let Form::Truncated { needs, has } = self.form {
            return Err(Stop::Refuse(LoadCause::Truncated { needs, has }));
        }
        if machine.mistakes_for_elf(bytes) {
            let is_compressed = bytes.starts_with(b"CCOB");
            return Err(Stop::Refuse(LoadCause::Misleading { is_compressed, runtime: machine.version }));
        }
        let container = match self.form {
            Form::Known { container, .. } => container,
            Form::Opaque(why) => return Err(Unreadable::from(why).into()),
            _ => return Err(Unreadable::PastLimit(Limit::ImageBytes).into()),
        };
        hipshim_image::check(bytes, None).map_err(Unreadable::Damaged)?;

        let is_compressed = matches!(container, Container::Compressed { .. });
        if depth == Depth::Outline && is_compressed {
            return Ok(());
        }
        let image = Image::open(bytes, None)?;
        if let Some(target) = &machine.target
            && machine.has(crate::runtime::Quirk::AbortsOnForeignBundle)
            && image.aborts_hip5(target)
        {
            return Err(Stop::Refuse(super::explain::wrong_arch(&image, device, target, true)));
        }
        // A small image is copied, so what no setting needs now can be learnt later.
        if depth > Depth::Outline || bytes.len() as u64 > COPY_UP_TO {
            content.learn(&image, depth);
        }
        Ok(())
    }
}

/// Where an image is going, and how closely to look at it.
#[derive(Clone, Copy)]
pub(super) struct Intake {
    pub device: Device,
    pub machine: &'static DeviceCaps,
    pub depth: Depth,
    pub may_defer: bool,
    pub is_rotated: bool,
}

/// Why an examination ended early.
enum Stop {
    Refuse(LoadCause),
    Forward(Unreadable),
}

impl From<Unreadable> for Stop {
    fn from(why: Unreadable) -> Self {
        match why {
            Unreadable::Damaged(damage) => Stop::Refuse(LoadCause::Damaged(damage)),
            _ => Stop::Forward(why),
        }
    }
}

fn measure(bytes: &mut Bytes) -> Form {
    loop {
        let (needs, container) = match hipshim_image::extent(bytes.visible()) {
            Extent::AtLeast(needs) => (needs, None),
            Extent::Exact { container, len } => (len, Some(container)),
            Extent::Opaque(why) => {
                // Falling short here is no fault: it only shows that there is nothing more to copy.
                let _ = bytes.reach(bytes.size().map_or(RUNTIME_SNIFFS, |size| COPY_UP_TO.min(size as u64)));
                return Form::Opaque(why);
            }
        };
        if let Err(has) = bytes.reach(needs) {
            return Form::Truncated { needs, has };
        }
        if needs > limits::IMAGE_BYTES {
            return Form::TooLarge { len: needs };
        }
        if let Some(container) = container {
            return Form::Known { container, len: needs as usize };
        }
    }
}
