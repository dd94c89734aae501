//! The streams that are being captured, on any thread. A graph holds its kernels without holding their module.

use std::sync::{Arc, Weak};

use super::sync::Patience;
use super::{Map, Table};
use crate::hip::{Device, Error, Status, Stream};
use crate::os::PerThread;

/// Dropped when its thread ends.
static THREAD: PerThread<Arc<()>> = PerThread::new();

/// Tells streams apart: `hipStreamPerThread` is one handle, but another stream on each thread and device.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum StreamId {
    Handle(Stream),
    PerThread { thread: u64, device: Device },
}

#[derive(Default)]
pub struct Captures {
    open: Map<StreamId, Capture>,
    begun: u64,
    /// Calls that may have begun a capture, but have not yet returned.
    beginning: usize,
}

struct Capture {
    serial: u64,
    device: Option<Device>,
    /// For a per-thread stream, which ends with its thread.
    thread: Option<Weak<()>>,
}

impl Capture {
    fn is_live(&self) -> bool {
        self.thread.as_ref().is_none_or(|thread| thread.strong_count() > 0)
    }
}

impl Captures {
    pub fn any(&self) -> bool {
        self.beginning > 0 || self.open.values().any(Capture::is_live)
    }
}

impl Table {
    /// Runs `begin`, which gives the stream's device. No module leaves the device once it has started.
    pub fn begin_capture(
        &self,
        stream: StreamId,
        begin: impl FnOnce() -> Result<Option<Device>, Error>,
    ) -> Status {
        let evictions = self.locked(|state| {
            state.captures.beginning += 1;
            state.in_flight.evictions.clone()
        })?;
        let _returned = scopeguard::guard((), |()| {
            let _ =
                self.locked(|state| state.captures.beginning = state.captures.beginning.saturating_sub(1));
        });
        let mut patience = Patience::for_bytes(0);
        for eviction in evictions {
            eviction.wait(&mut patience);
        }
        let device = begin()?;
        let is_per_thread = matches!(stream, StreamId::PerThread { .. });
        let thread = is_per_thread.then(|| THREAD.with(|thread| Arc::downgrade(thread))).flatten();
        self.locked(|state| {
            state.captures.open.retain(|_, capture| capture.is_live());
            state.captures.begun += 1;
            state.captures.open.insert(stream, Capture { serial: state.captures.begun, device, thread });
        })
    }

    /// Runs `end`. Most errors end the capture too.
    pub fn end_capture(&self, stream: StreamId, end: impl FnOnce() -> Status) -> Status {
        let goes_on = [Error::INVALID_VALUE, Error::CAPTURE_UNMATCHED, Error::CAPTURE_WRONG_THREAD];
        self.leave_capture(stream, end, |code| !goes_on.contains(&code))
    }

    pub fn destroy_stream(&self, stream: StreamId, destroy: impl FnOnce() -> Status) -> Status {
        self.leave_capture(stream, destroy, |_| false)
    }

    fn leave_capture(
        &self,
        stream: StreamId,
        call: impl FnOnce() -> Status,
        ends: impl Fn(Error) -> bool,
    ) -> Status {
        let Some(serial) = self.locked(|state| Some(state.captures.open.get(&stream)?.serial))? else {
            return call();
        };
        let outcome = call();
        if outcome.err().is_none_or(ends) {
            // Another thread may already have begun a new capture under the same handle.
            let _ = self.locked(|state| state.captures.open.retain(|_, open| open.serial != serial));
        }
        outcome
    }

    pub fn any_capture_is_open(&self) -> bool {
        self.locked(|state| state.captures.any()).unwrap_or(true)
    }

    /// A reset destroys the streams of one device, and leaves its modules loaded.
    pub fn forget_streams_of(&self, device: Device) {
        let survives = |capture: &Capture| capture.device.is_some_and(|home| home != device);
        let _ = self.locked(|state| state.captures.open.retain(|_, capture| survives(capture)));
    }
}
