//! Libraries that keep HIP's functions in global pointers of the same names, as Orochi does.
//!
//! The dynamic loader binds such a library's references to hipshim's function in place of its own variable, and
//! the library would crash as it stores to that.

use super::loader;
use crate::diag::{self, Name};
use crate::os::{self, link_map::LinkMap};

/// Gives the library at `caller` its variables back. It is about to fill one with the result of `dlsym`.
///
/// # Safety
/// `caller` is the return address of a call that is in progress.
pub unsafe fn rebind(caller: usize) {
    let Some((path, map)) = loader::describe(caller) else { return };
    // SAFETY: a library stays loaded while it makes a call.
    let library = unsafe { LinkMap::from_handle(map) };
    let mut variable = None;
    for reference in library.references_to_own_variables().filter(|it| it.slot.is_aligned()) {
        // SAFETY: the dynamic loader has written the slot, and would have written `own_address` without hipshim.
        unsafe {
            if reference.name.to_bytes().starts_with(b"hip") && loader::is_ours(reference.slot.read()) {
                os::overwrite(reference.slot, reference.own_address);
                variable = Some(Name(reference.name.to_bytes().into()));
            }
        }
    }
    if let Some(variable) = variable {
        diag::log_line!(
            NameClash,
            "{} has global variables with the names of HIP functions, such as {variable}, which hipshim's \
             functions displace; hipshim has given them back, but any other library that uses them will crash, \
             so build it with -fvisibility=hidden",
            diag::path_text(&path.unwrap_or_default())
        );
    }
}
