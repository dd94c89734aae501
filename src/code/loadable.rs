//! What the runtime is given: a whole module, some of its kernels, a reserve, or a stand-in for a module that was refused.

#![allow(unsafe_code, reason = "this is where an image is vouched for")]

use std::sync::Arc;

use hipshim_image::{WorkingSet, is_compressed, trial};

use super::image_ref::ImageRef;
use super::stored::{Code, Storage};
use crate::runtime::{DeviceCaps, Loadable, Quirk};

impl Code {
    /// `None` if the image could not be copied. A lazy load decompresses it here, since the runtime's temporary
    /// directory may be gone by then, and the bare lookup does not need that.
    pub fn whole(&self, caps: &DeviceCaps) -> Option<Loadable<'static>> {
        let Storage::Owned(copy) = &self.bytes else { return None };
        let unpacked = self.is_unpacked_here().then(|| self.unpacked(caps)).flatten();
        if unpacked.is_none() && self.sliced.is_some() && self.is_compressed() {
            // Only a lack of memory can have stopped it, and the runtime would abort on that.
            return None;
        }
        // SAFETY: `prepare` has checked the copy, and what hipshim decompresses it to. If its format is unknown,
        // `prepare` has made sure that the runtime follows no offset out of it.
        Some(unsafe { Loadable::checked(Arc::clone(unpacked.unwrap_or(copy))) })
    }
}

/// `set` must have a member.
pub fn kernels_of(set: &WorkingSet) -> Loadable<'static> {
    // SAFETY: hipshim made this ELF file, now or for its cache, whose entries have checksums.
    unsafe { Loadable::checked(Arc::clone(set.object())) }
}

/// A code object that does nothing but take up `bytes` on the device.
pub fn reserve_image(bytes: u64, caps: &DeviceCaps) -> Option<Loadable<'static>> {
    let object = trial::empty_module(caps.target.as_ref()?, bytes)?;
    // SAFETY: hipshim has just made this ELF file.
    Some(unsafe { Loadable::checked(Arc::new(object.into())) })
}

/// Bytes to load in place of a refused image, which get the runtime's own code and last error for such a one.
pub fn stand_in(image: &ImageRef, caps: &DeviceCaps) -> Loadable<'static> {
    static JUNK: [u8; 8192] = [b'x'; 8192];
    let image = image.copied();
    let is_bad_entry = |target| {
        let is_plain = !is_compressed(image.bytes());
        is_plain && hipshim_image::check(image.bytes(), Some(target)).is_err_and(|it| it.is_in_bundle_entry())
    };
    let target = caps.target.as_ref().filter(|to| caps.has(Quirk::TellsBadEntries) && is_bad_entry(to));
    let bundle = target.and_then(|target| hipshim_image::pack(&[(target, &JUNK)]));
    // SAFETY: the runtime follows no offset in these bytes but the one entry's, which lies within them.
    unsafe { Loadable::checked(Arc::new(bundle.unwrap_or_else(|| JUNK.to_vec().into()))) }
}
