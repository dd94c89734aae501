//! Stream captures. A module that loses a handle during one stays until all have ended. If one of their graphs has
//! a kernel of it, it stays for as long as that graph, or any graph that is made from it.

use hipshim_report::record::Record;

use super::context::{Context, Modules};
use super::open_captures::StreamId;
use super::real;
use crate::diag;
use crate::hip::{Device, Error, Function, Graph, Status};
use crate::runtime::Runtime;

/// Notes a capture that this thread has just begun.
pub fn begun(modules: &Modules, stream: StreamId, device: Option<Device>) -> Status {
    modules.captures.with(|captures| captures.begin(stream, device))
}

/// Runs `end`. After a success, `captured` gives the graph if there is one, and its kernels if they can be listed.
pub fn end<R: Runtime>(
    context: Context<R>,
    stream: StreamId,
    end: impl FnOnce() -> Status,
    captured: impl FnOnce() -> Option<(Graph, Option<Vec<Function>>)>,
) -> Status {
    let modules = context.modules;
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
            diag::record(|| Record::Pinned(module));
            diag::log_line!(
                UnloadInCapture,
                "{origin} was unloaded during a stream capture; it stays on the device for as long as the graph"
            );
        }
    }
    modules.captures.with(|captures| captures.end(capture))?;
    // After a failure, a real unload could erase the last error. The postponed modules then wait for the next unload.
    outcome.map(|()| release_postponed(context))
}

pub fn destroy_stream<R: Runtime>(
    context: Context<R>,
    stream: StreamId,
    destroy: impl FnOnce() -> Status,
) -> Status {
    let Some(capture) = context.modules.captures.with(|captures| captures.on(stream))? else {
        return destroy();
    };
    destroy()?;
    context.modules.captures.with(|captures| captures.end(capture))?;
    release_postponed(context);
    Ok(())
}

/// Notes that the nodes of `from` were copied into `graph`.
pub fn nodes_were_added<R: Runtime>(context: Context<R>, graph: Graph, from: Graph) -> Status {
    context.modules.table.with(|table| table.copy_holds(graph, from))
}

/// Notes that the nodes of `graph` now have the kernels of `from`.
pub fn nodes_were_replaced<R: Runtime>(context: Context<R>, graph: Graph, from: Graph) -> Status {
    context.modules.table.with(|table| {
        let earlier = table.take_holds(graph);
        table.copy_holds(graph, from);
        table.end_holds(earlier);
    })?;
    release_postponed(context);
    Ok(())
}

pub fn destroy_graph<R: Runtime>(
    context: Context<R>,
    graph: Graph,
    destroy: impl FnOnce() -> Status,
) -> Status {
    let table = &context.modules.table;
    // Another thread may get the same address for a new graph as soon as this one is gone.
    let holds = table.with(|table| table.take_holds(graph))?;
    if holds.is_empty() {
        return destroy();
    }
    let outcome = destroy();
    table.with(
        |table| if outcome.is_ok() { table.end_holds(holds) } else { table.restore_holds(graph, holds) },
    )?;
    outcome.map(|()| release_postponed(context))
}

pub fn device_was_reset<R: Runtime>(context: Context<R>, device: Device) {
    let _ = context.modules.captures.with(|captures| captures.end_all_on(device));
    release_postponed(context);
}

fn release_postponed<R: Runtime>(context: Context<R>) {
    let modules = context.modules;
    let released = modules.table.with(|table| {
        (table.has_postponed() && !modules.any_capture_is_open()).then(|| table.release_postponed())
    });
    if let Ok(Some(releases)) = released {
        real::finish_releases(context, releases);
    }
}
