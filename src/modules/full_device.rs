//! What is on a device that has no room for valid code.

use std::collections::BTreeMap;
use std::path::Path;

use super::table::Table;
use crate::code::ERRORS_OF_A_FULL_DEVICE;
use crate::diag::{Cause, path_text};
use crate::hip::{Device, Error};
use crate::os::{self, Locked};

/// `None` if `code` is not what a full device gives.
pub fn full_device(table: &Locked<Table>, device: Device, code: Error) -> Option<Cause> {
    let on_device = |table: &mut Table| -> Vec<_> {
        let modules =
            table.modules().filter(|module| module.is_on_device() && module.info().device == device);
        modules.map(|module| (module.origin().caller, module.device_bytes())).collect()
    };
    let modules = table.with(on_device).ok().filter(|_| ERRORS_OF_A_FULL_DEVICE.contains(&code))?;
    let (mut by_caller, mut by_library) = (BTreeMap::<usize, u64>::new(), BTreeMap::<String, u64>::new());
    modules.iter().for_each(|&(caller, _)| *by_caller.entry(caller).or_default() += 1);
    for (caller, count) in by_caller {
        let library = os::file_mapped_at(caller);
        let name = library.as_deref().and_then(Path::file_name).map_or(Path::new("unknown code"), Path::new);
        *by_library.entry(path_text(name).to_string()).or_default() += count;
    }
    let mut loaders = Vec::from_iter(by_library);
    loaders.sort_by_key(|&(_, count)| std::cmp::Reverse(count));
    let loaders = loaders.iter().map(|(name, count)| format!("{count} from {name}")).collect();
    let bytes = modules.iter().map(|&(_, bytes)| bytes).sum();
    Some(Cause::DeviceFull { code, device, modules: modules.len() as u64, bytes, loaders })
}
