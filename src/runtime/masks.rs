//! Lists of visible devices that hide every GPU between them.

use super::binding::{SystemInfo, adopt, bound};
use super::find;
use crate::{config, diag};

/// Warns once if there are such lists, and HIP has tried to start.
pub fn check() {
    let has_tried = |system_info: SystemInfo| {
        const VERSION_MAJOR: u32 = 0;
        // SAFETY: that attribute is a `u16`. Before `hsa_init` the call only returns an error.
        unsafe { system_info(VERSION_MAJOR, &mut 0) == 0 }
    };
    if let Some((cause, remedy)) = hipshim_settings::clashing_masks()
        && let Some(system_info) =
            bound().or_else(|| find::mapped(None).map(adopt)).and_then(|it| it.hsa_system_get_info)
        && has_tried(system_info)
        && !config::settings().disable
        && diag::is_new(&cause)
    {
        diag::say(&diag::Message::GpusHidden { cause, remedy });
    }
}
