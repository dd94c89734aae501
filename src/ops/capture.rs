//! Stream captures. A module that loses a handle during one stays until all have ended, and for good if one
//! of their graphs holds a kernel of it.

use super::modules::{Modules, Ops};
use super::real;
use crate::captures::StreamId;
use crate::diag::{self, Event, Message};
use crate::hip::{Device, Error, Function, Status};
use crate::runtime::Runtime;

/// Notes a capture that this thread has just begun.
pub fn begun(modules: &Modules, stream: StreamId, device: Option<Device>) -> Status {
    modules.captures.with(|captures| captures.begin(stream, device))
}

/// Runs `end`. After a success, `kernels` lists those in the graph, or gives `None` if it cannot.
pub fn end<R: Runtime>(
    ops: Ops<R>,
    stream: StreamId,
    end: impl FnOnce() -> Status,
    kernels: impl FnOnce() -> Option<Vec<Function>>,
) -> Status {
    let modules = ops.modules;
    let Some(capture) = modules.captures.with(|captures| captures.on(stream))? else { return end() };
    let outcome = end();
    if let Err(Error::INVALID_VALUE | Error::CAPTURE_UNMATCHED | Error::CAPTURE_WRONG_THREAD) = outcome {
        return outcome;
    }
    if outcome.is_ok() && modules.table.with(|table| table.has_postponed())? {
        let kernels = kernels();
        for (module, origin) in modules.table.with(|table| table.pin_postponed(kernels.as_deref()))? {
            diag::record(|| Event::Pinned { module });
            diag::say(&Message::UnloadInCapture { origin });
        }
    }
    modules.captures.with(|captures| captures.end(capture))?;
    // After a failure, a real unload could erase the last error, so those wait for the program's next.
    outcome.map(|()| release_postponed(ops))
}

pub fn destroy_stream<R: Runtime>(ops: Ops<R>, stream: StreamId, destroy: impl FnOnce() -> Status) -> Status {
    let Some(capture) = ops.modules.captures.with(|captures| captures.on(stream))? else { return destroy() };
    destroy()?;
    ops.modules.captures.with(|captures| captures.end(capture))?;
    release_postponed(ops);
    Ok(())
}

pub fn device_was_reset<R: Runtime>(ops: Ops<R>, device: Device) {
    let _ = ops.modules.captures.with(|captures| captures.end_all_on(device));
    release_postponed(ops);
}

fn release_postponed<R: Runtime>(ops: Ops<R>) {
    let modules = ops.modules;
    let released = modules.table.with(|table| {
        (table.has_postponed() && !modules.any_capture_is_open()).then(|| table.release_postponed())
    });
    if let Ok(Some(releases)) = released {
        real::finish_releases(ops, releases);
    }
}
