//! The calls that begin and end stream captures.
//!
//! Call path: the stub in `exports`, the handler here, and `modules::capture`, which makes the real call.

use std::ffi::c_int;

use super::entry::{Shim, intercepted};
use super::scratch;
use crate::hip::{Error, Graph, Status, Stream, returned, status};
use crate::modules::{StreamId, capture};
use crate::os;
use crate::runtime::functions::Opaque;
use crate::runtime::{Runtime, last_error};

macro_rules! capture_calls {
    ($($name:ident($stream:ident $(, $argument:ident: $type:ty)*) => $step:ident($($input:expr),*);)*) => {$(
        pub unsafe extern "C-unwind" fn $name($stream: Stream $(, $argument: $type)*) -> c_int {
            intercepted!($name($stream $(, $argument)*), |shim, real| {
                // SAFETY: these are the program's own arguments.
                let outcome = $step(shim, $($input,)* || status(unsafe { real($stream $(, $argument)*) }));
                outcome.inspect_err(|&code| last_error::note(stringify!($name), code, None))
            })
        }
    )*};
}

capture_calls! {
    hipStreamBeginCapture(stream, mode: c_int) => begin(stream);
    hipStreamBeginCapture_spt(stream, mode: c_int) => begin(per_thread_by_default(stream));
    hipStreamBeginCaptureToGraph(stream, graph: Opaque, nodes: Opaque, edges: Opaque, count: usize, mode: c_int)
        => begin(stream);
    hipStreamEndCapture(stream, graph: Opaque) => end(stream, graph);
    hipStreamEndCapture_spt(stream, graph: Opaque) => end(per_thread_by_default(stream), graph);
}

/// Arenas work when the shim is disabled, so they hear of this even when the call is only forwarded.
pub unsafe extern "C-unwind" fn hipStreamDestroy(stream: Stream) -> c_int {
    returned(scratch::destroying(stream, || {
        status(intercepted!(hipStreamDestroy(stream), |shim, real| {
            // SAFETY: this is the program's own argument.
            let destroy = || status(unsafe { real(stream) });
            let outcome = capture::destroy_stream(shim.context(), StreamId::Handle(stream), destroy);
            outcome.inspect_err(|&code| last_error::note("hipStreamDestroy", code, None))
        }))
    }))
}

pub unsafe extern "C-unwind" fn hipDeviceReset() -> c_int {
    intercepted!(hipDeviceReset(), |shim, real| {
        let device = shim.hip.current_device()?;
        // SAFETY: it takes no arguments.
        status(unsafe { real() })?;
        capture::device_was_reset(shim.context(), device);
        Ok(())
    })
}

fn per_thread_by_default(stream: Stream) -> Stream {
    if stream == Stream::NULL || stream == Stream::LEGACY { Stream::PER_THREAD } else { stream }
}

fn identify(shim: &Shim, stream: Stream) -> Result<StreamId, Error> {
    Ok(match stream {
        Stream::PER_THREAD => {
            StreamId::PerThread { thread: os::thread_number(), device: shim.hip.current_device()? }
        }
        _ => StreamId::Handle(stream),
    })
}

fn begin(shim: &Shim, stream: Stream, real: impl FnOnce() -> Status) -> Status {
    let id = identify(shim, stream)?;
    real()?;
    let device = match id {
        StreamId::PerThread { device, .. } => Some(device),
        StreamId::Handle(stream) => shim.hip.device_of(stream),
    };
    capture::begun(shim.modules, id, device)
}

fn end(shim: &Shim, stream: Stream, graph: Opaque, real: impl FnOnce() -> Status) -> Status {
    // SAFETY: after a success, `graph` is null or points to the graph, which the program has yet to get.
    let kernels = || unsafe {
        let graph = *graph.cast::<Opaque>().as_ref()?;
        let kernels = shim.hip.without_side_effects(|| shim.hip.kernels_in(graph)).ok();
        Some((Graph(graph.addr()), kernels))
    };
    capture::end(shim.context(), identify(shim, stream)?, real, kernels)
}
