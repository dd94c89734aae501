//! The streams that are being captured, on any thread. A graph holds its kernels without holding their module.

use std::sync::{Arc, Weak};

use rustc_hash::FxHashMap;

use crate::hip::{Device, Stream};
use crate::os::PerThread;

/// Dropped when its thread ends.
static THREAD: PerThread<Arc<()>> = PerThread::new();

/// Tells streams apart: `hipStreamPerThread` is one handle, but another stream on each thread and device.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum StreamId {
    Handle(Stream),
    PerThread { thread: u64, device: Device },
}

/// Never reused: another thread may begin a new capture on a stream the moment that the last one ends.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct CaptureId(u64);

#[derive(Default)]
pub struct Captures {
    open: FxHashMap<StreamId, Capture>,
    begun: u64,
}

struct Capture {
    id: CaptureId,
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
        self.open.values().any(Capture::is_live)
    }

    /// Call this on the thread that began the capture.
    pub fn begin(&mut self, stream: StreamId, device: Option<Device>) {
        let is_per_thread = matches!(stream, StreamId::PerThread { .. });
        let thread = is_per_thread.then(|| THREAD.with(|thread| Arc::downgrade(thread))).flatten();
        self.begun += 1;
        self.open.retain(|_, capture| capture.is_live());
        self.open.insert(stream, Capture { id: CaptureId(self.begun), device, thread });
    }

    pub fn on(&self, stream: StreamId) -> Option<CaptureId> {
        Some(self.open.get(&stream)?.id)
    }

    pub fn end(&mut self, id: CaptureId) {
        self.open.retain(|_, capture| capture.id != id);
    }

    /// A reset destroys the streams of one device, and leaves its modules loaded.
    pub fn end_all_on(&mut self, device: Device) {
        self.open.retain(|_, capture| capture.device.is_some_and(|home| home != device));
    }
}
