//! The one unload path. A module leaves the device with its last handle, unless a graph or the LRU holds it.

use hipshim_report::record::Record;

use super::context::Context;
use super::real;
use super::table::{NotLive, Release};
use crate::diag::{self, Message};
use crate::hip::{Error, Handle, Status};
use crate::runtime::Runtime;

const CALL: &str = "hipModuleUnload";

pub fn unload<R: Runtime>(context: Context<R>, handle: Handle) -> Status {
    let (Context { modules, runtime }, started) = (context, diag::clock());
    // It fails whenever a real unload would fail at its start. Otherwise it leaves the last error as a
    // successful unload would.
    runtime.current_device()?;
    let begun = modules.table.with(|table| table.begin_unload(handle, modules.any_capture_is_open()))?;
    let (entry, module, release) = match begun {
        Ok(begun) => begun,
        Err(why) => return not_live(runtime, handle, why),
    };
    let release = match release {
        // Without the `dlsym` hook there may be captures that the shim does not know of, and the runtime must be free to refuse.
        Release::Removed(it) => match real::unload_module(context, &it, modules.settings.dlsym, false) {
            Ok(()) => Release::Stays,
            Err(code) => {
                modules.table.with(|table| table.cancel_unload(handle, entry, it))?;
                diag::fail(Message::CallFailed { call: CALL, code });
                return Err(code);
            }
        },
        other => other,
    };
    let releases = modules.table.with(|table| {
        let in_capture = modules.any_capture_is_open();
        let mut releases = table.finish_unload(&entry, in_capture);
        if !in_capture {
            releases.extend(table.release_postponed());
        }
        releases
    })?;
    diag::record_timed(started, || Record::Unloaded(module));
    real::finish_releases(context, [release].into_iter().chain(releases));
    Ok(())
}

#[cold]
fn not_live(runtime: &impl Runtime, handle: Handle, why: NotLive) -> Status {
    let is_unloaded = why == NotLive::Unloaded;
    runtime.unload(if is_unloaded { runtime.invalid_handle() } else { handle }).inspect_err(|&code| {
        if is_unloaded || (code == Error::NOT_FOUND && handle != Handle::NULL) {
            diag::fail(Message::DoubleUnload { handle });
        } else {
            diag::fail(Message::CallFailed { call: CALL, code });
        }
    })
}
