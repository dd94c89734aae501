//! Stream captures. A module that loses a handle during one stays until all have ended. If one of their graphs has
//! a kernel of it, it stays for as long as that graph, or any graph that is made from it.

use super::modules::{Modules, Ops};
use super::real;
use crate::captures::StreamId;
use crate::diag::{self, Event, Message};
use crate::hip::{Device, Error, Function, Graph, Status};
use crate::runtime::Runtime;

/// Notes a capture that this thread has just begun.
pub fn begun(modules: &Modules, stream: StreamId, device: Option<Device>) -> Status {
    modules.captures.with(|captures| captures.begin(stream, device))
}

/// Runs `end`. After a success, `captured` gives the graph if there is one, and its kernels if they can be listed.
pub fn end<R: Runtime>(
    ops: Ops<R>,
    stream: StreamId,
    end: impl FnOnce() -> Status,
    captured: impl FnOnce() -> Option<(Graph, Option<Vec<Function>>)>,
) -> Status {
    let modules = ops.modules;
    let Some(capture) = modules.captures.with(|captures| captures.on(stream))? else { return end() };
    let outcome = end();
    if let Err(Error::INVALID_VALUE | Error::CAPTURE_UNMATCHED | Error::CAPTURE_WRONG_THREAD) = outcome {
        return outcome;
    }
    if outcome.is_ok()
        && modules.table.with(|table| table.has_postponed())?
        && let Some((graph, kernels)) = captured()
    {
        for (module, origin) in modules.table.with(|table| table.hold_postponed(graph, kernels.as_deref()))? {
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

/// Notes that the nodes of `from` were copied into `graph`.
pub fn nodes_were_added<R: Runtime>(ops: Ops<R>, graph: Graph, from: Graph) -> Status {
    ops.modules.table.with(|table| table.copy_holds(graph, from))
}

/// Notes that the nodes of `graph` now have the kernels of `from`.
pub fn nodes_were_replaced<R: Runtime>(ops: Ops<R>, graph: Graph, from: Graph) -> Status {
    ops.modules.table.with(|table| {
        let earlier = table.take_holds(graph);
        table.copy_holds(graph, from);
        table.end_holds(earlier);
    })?;
    release_postponed(ops);
    Ok(())
}

pub fn destroy_graph<R: Runtime>(ops: Ops<R>, graph: Graph, destroy: impl FnOnce() -> Status) -> Status {
    let table = &ops.modules.table;
    // Another thread may get the same address for a new graph as soon as this one is gone.
    let holds = table.with(|table| table.take_holds(graph))?;
    if holds.is_empty() {
        return destroy();
    }
    let outcome = destroy();
    table.with(
        |table| if outcome.is_ok() { table.end_holds(holds) } else { table.restore_holds(graph, holds) },
    )?;
    outcome.map(|()| release_postponed(ops))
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
