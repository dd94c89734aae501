//! Unpacking compressed bundles in place of comgr, HIP's compiler library.

use std::ptr;
use std::sync::atomic::{AtomicBool, Ordering};

use hipshim_image::{Buffer, Container, Extent};

use super::binding::Binding;
use super::load::Wrapper;
use super::quirks::DeviceCaps;
use crate::os::catch_panic;

/// A plain bundle that the runtime can read in place of a compressed one, with no temporary file. `None` if it
/// must get the image itself: that is not compressed, or it is for the runtime to say what is wrong with it.
pub fn unpack(image: &[u8], devices: &[&DeviceCaps]) -> Option<Buffer> {
    let Extent::Exact { container: container @ Container::Compressed { .. }, .. } =
        hipshim_image::extent(image)
    else {
        return None;
    };
    let targets = devices.iter().map(|caps| caps.target.as_ref().filter(|_| caps.knows(container)));
    let targets: Vec<_> = targets.collect::<Option<_>>()?;
    catch_panic(|| hipshim_image::unpack(image, &targets).ok()).ok()?
}

/// A compressed bundle with no entries. The lines are its header, a zstd frame's header, and the plain bundle.
static EMPTY_BUNDLE: &[u8; 65] = b"CCOB\x02\0\x01\0\x41\0\0\0\x20\0\0\0hipshim\0\
    \x28\xb5\x2f\xfd\x20\x20\x01\x01\0\
    __CLANG_OFFLOAD_BUNDLE__\0\0\0\0\0\0\0\0";

impl Binding {
    /// Call this wherever the started runtime is spared unpacking a bundle. comgr registers its destructors when it
    /// first unpacks one. If that came later than without hipshim, they could run before an exit handler of the program
    /// that still needs it. The last error stays as it is.
    pub fn start_unbundler(&self) {
        static HAS_STARTED: AtomicBool = AtomicBool::new(false);
        if let Some(register) = self.own.__hipRegisterFatBinary
            && !HAS_STARTED.swap(true, Ordering::Relaxed)
        {
            let wrapper = Wrapper::of_image(EMPTY_BUNDLE.as_ptr().expose_provenance());
            // SAFETY: the image is valid, and lasts for good.
            unsafe { register(ptr::from_ref(&wrapper).cast()) };
        }
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_empty_bundle_is_valid() {
        let image = hipshim_image::Image::open(super::EMPTY_BUNDLE, None).unwrap();
        assert_eq!((image.bytes().len(), image.objects().count()), (32, 0));
    }
}
