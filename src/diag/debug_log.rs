//! A record as a line of `HIPSHIM_LOG=debug`.

use std::path::Path;
use std::sync::Arc;

use hipshim_image::Escaped;
use hipshim_report::record::{Call, ModuleCopy, Outcome, Part, Record};

use super::text::{Name, path_text};

/// `None` for a record that only reports need. `files` gives each file index its path.
pub(super) fn describe(record: &Record, files: &[Arc<Path>]) -> Option<String> {
    let quoted = |text: &str| Name(text.into());
    let named = |module: &ModuleCopy| {
        let key = module.key.map_or(String::new(), |key| format!(", key {key:032x}"));
        format!("module {} ({} bytes, device {}{key})", module.id, module.bytes, module.device)
    };
    let origin = |call: &Call| {
        let image = Escaped(call.path.as_deref().unwrap_or("an image in memory").as_bytes());
        let caller =
            call.caller.and_then(|index| files.get(index)).map_or(Path::new("unknown code"), Arc::as_ref);
        format!("{image} (from {})", path_text(caller))
    };
    Some(match record {
        Record::RealLoad { module, bytes, part: Part::Slice, symbol: Some(name), .. } => {
            format!("real load of {} ({bytes} bytes) from {}", quoted(name), named(module))
        }
        Record::RealLoad { module, bytes, part: Part::WorkingSet { kernels }, .. } => {
            format!("real load of a working set of {kernels} ({bytes} bytes) from {}", named(module))
        }
        Record::RealLoad { module, symbol: Some(_), .. } => format!("late real load of {}", named(module)),
        Record::RealLoad { module, .. } => format!("real load of {}", named(module)),
        Record::Loaded { module, call, outcome, unshared, .. } => {
            let how = match outcome {
                Outcome::Loaded => "loaded",
                Outcome::Lazy => "left for a lookup",
                Outcome::Shared => "shared",
                Outcome::Reused => "reused",
            };
            let unshared = unshared.as_ref().map_or(String::new(), |why| format!(" (not shared: {why})"));
            format!("{} {how} as {}{unshared}", origin(call), named(module))
        }
        Record::LoadFailed { call, error } => {
            format!("{} failed with {} ({})", origin(call), error.name, error.code)
        }
        Record::Found { module, name } => format!("{} found in {}", quoted(name), named(module)),
        Record::Missed { name } => format!("{} missed", quoted(name)),
        Record::Fallback => "a lookup was answered from another module".into(),
        Record::CacheLookup { hit } => format!("disk cache {}", if *hit { "hit" } else { "miss" }),
        Record::Reserve { device, bytes } => format!("a reserve of {bytes} bytes on device {device}"),
        Record::Unloaded(module) => format!("a handle of {} was unloaded", named(module)),
        Record::Kept(module) => format!("{} kept", named(module)),
        Record::Pinned(module) => format!("{} pinned", named(module)),
        Record::Removed { module, evicted } => {
            format!("{} {}", named(module), if *evicted { "evicted" } else { "removed" })
        }
        Record::Sticky { error, left_by } => {
            format!("{} left by {}", error.name, left_by.as_deref().unwrap_or("an unseen call"))
        }
        Record::BinaryRegistered { binary, held_back } => {
            let how = if *held_back { "held back" } else { "registered" };
            format!("fat binary {} ({} bytes) {how}", binary.id, binary.bytes)
        }
        Record::BinaryUsed { binary, symbol, .. } => {
            format!("first use of fat binary {}, for {}", binary.id, quoted(symbol))
        }
        Record::BinaryPart { binary, part, bytes } => {
            let what = match part {
                Part::Whole => "the whole",
                Part::Slice => "a slice",
                Part::WorkingSet { .. } => "the library's working set",
            };
            format!("{what} ({bytes} bytes) registered for fat binary {binary}")
        }
        Record::File(_)
        | Record::Runtime(_)
        | Record::Target(_)
        | Record::Problem { .. }
        | Record::Began { .. }
        | Record::Finished
        | Record::Exit => {
            return None;
        }
    })
}
