//! The calls that begin and end stream captures.

use std::ffi::c_int;

use super::entry::{Shim, intercepted};
use super::scratch;
use crate::hip::{Error, Status, Stream, returned, status};
use crate::last_error;
use crate::os;
use crate::runtime::Runtime;
use crate::runtime::functions::Opaque;
use crate::table::StreamId;

macro_rules! capture_calls {
    ($($step:ident $name:ident($stream:ident $(, $argument:ident: $type:ty)*) on $meant:expr;)*) => {$(
        pub unsafe extern "C-unwind" fn $name($stream: Stream $(, $argument: $type)*) -> c_int {
            intercepted!($name($stream $(, $argument)*), |shim, real| {
                // SAFETY: these are the program's own arguments.
                let outcome = $step(shim, $meant, || status(unsafe { real($stream $(, $argument)*) }));
                outcome.inspect_err(|&code| last_error::note(stringify!($name), code, None))
            })
        }
    )*};
}

capture_calls! {
    begin hipStreamBeginCapture(stream, mode: c_int) on stream;
    begin hipStreamBeginCapture_spt(stream, mode: c_int) on per_thread_by_default(stream);
    begin hipStreamBeginCaptureToGraph(stream, graph: Opaque, nodes: Opaque, edges: Opaque, count: usize, mode: c_int)
        on stream;
    end hipStreamEndCapture(stream, graph: Opaque) on stream;
    end hipStreamEndCapture_spt(stream, graph: Opaque) on per_thread_by_default(stream);
}

/// Arenas work when the shim is disabled, so they hear of this even when the call is only forwarded.
pub unsafe extern "C-unwind" fn hipStreamDestroy(stream: Stream) -> c_int {
    returned(scratch::destroying(stream, || {
        status(intercepted!(hipStreamDestroy(stream), |shim, real| {
            // SAFETY: this is the program's own argument.
            let outcome =
                shim.table.destroy_stream(StreamId::Handle(stream), || status(unsafe { real(stream) }));
            outcome.inspect_err(|&code| last_error::note("hipStreamDestroy", code, None))
        }))
    }))
}

pub unsafe extern "C-unwind" fn hipDeviceReset() -> c_int {
    intercepted!(hipDeviceReset(), |shim, real| {
        let device = shim.hip.current_device()?;
        // SAFETY: it takes no arguments.
        status(unsafe { real() })?;
        shim.table.forget_streams_of(device);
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
    shim.table.begin_capture(id, || {
        real().map(|()| match id {
            StreamId::PerThread { device, .. } => Some(device),
            StreamId::Handle(stream) => shim.hip.device_of(stream),
        })
    })
}

fn end(shim: &Shim, stream: Stream, real: impl FnOnce() -> Status) -> Status {
    shim.table.end_capture(identify(shim, stream)?, real)
}
