//! Lists of visible devices that hide every GPU between them.

use super::binding::{Binding, adopt, bound};
use super::calls::Hip;
use super::{Runtime, find};
use crate::{config, diag};

/// Warns once if there are such lists, and HIP has found no GPU.
pub fn check() {
    if let Some((cause, remedy)) = hipshim_settings::clashing_masks()
        && !config::provisional_settings().disable
        && bound().or_else(|| find::mapped(None).map(adopt)).is_some_and(has_found_no_gpu)
        && diag::is_new(&cause)
    {
        diag::say(&diag::Message::GpusHidden { cause, remedy });
    }
}

/// A launcher may set the lists after HIP has started, for its children. Asking must not be what starts HIP.
fn has_found_no_gpu(binding: &'static Binding) -> bool {
    const VERSION_MAJOR: u32 = 0;
    // SAFETY: that attribute is a `u16`. Before `hsa_init` the call only returns an error.
    let has_started =
        binding.hsa_system_get_info.is_some_and(|ask| unsafe { ask(VERSION_MAJOR, &mut 0) } == 0);
    let hip = Hip::new(binding);
    has_started && !hip.has_seen_a_device() && hip.device_count().unwrap_or(0) == 0
}
