//! What a module has on the device: all of it, its working set, and slices that hold one kernel each.

use std::sync::Arc;

use hipshim_image::Buffer;
use rustc_hash::FxHashMap;

use crate::hip::Handle;
use crate::os::Latch;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PartName<'a> {
    Whole,
    WorkingSet,
    Slice(&'a [u8]),
}

/// The result of one real load.
#[derive(Clone)]
pub struct RealModule {
    pub handle: Handle,
    pub device_bytes: u64,
    /// What the runtime was given. Debuggers and profilers read it there.
    pub _image: Option<Arc<Buffer>>,
}

#[derive(Default)]
enum Part {
    #[default]
    NotLoaded,
    Loading(Arc<Latch>),
    Loaded(RealModule),
}

/// The answer to a thread that needs a part.
pub enum Claim {
    Loaded(Handle),
    /// Another thread is loading it.
    Wait(Arc<Latch>),
    /// This thread is to load it, then release the claim and open the latch.
    Load(Arc<Latch>),
}

#[derive(Default)]
pub struct Parts {
    whole: Part,
    working_set: Part,
    /// The runtime refused it, so it is not tried again.
    pub lacks_working_set: bool,
    slices: FxHashMap<Box<[u8]>, Part>,
    /// Of those that are loaded.
    count: usize,
    bytes: u64,
}

impl Parts {
    /// The part that supplies `kernel`. Once the whole is needed, or after `most_slices`, that is the whole.
    pub fn name_for<'a>(&self, kernel: &'a [u8], is_in_set: bool, most_slices: usize) -> PartName<'a> {
        match self.whole {
            _ if self.slices.contains_key(kernel) => PartName::Slice(kernel),
            Part::NotLoaded if is_in_set && !self.lacks_working_set => PartName::WorkingSet,
            Part::NotLoaded if self.slices.len() < most_slices => PartName::Slice(kernel),
            _ => PartName::Whole,
        }
    }

    fn part(&mut self, name: PartName) -> &mut Part {
        match name {
            PartName::Whole => &mut self.whole,
            PartName::WorkingSet => &mut self.working_set,
            PartName::Slice(kernel) => self.slices.entry(kernel.into()).or_default(),
        }
    }

    pub fn claim(&mut self, name: PartName) -> Claim {
        match self.part(name) {
            Part::Loaded(real) => Claim::Loaded(real.handle),
            Part::Loading(latch) => Claim::Wait(Arc::clone(latch)),
            part @ Part::NotLoaded => {
                let latch = Arc::new(Latch::default());
                *part = Part::Loading(Arc::clone(&latch));
                Claim::Load(latch)
            }
        }
    }

    pub fn release_claim(&mut self, name: PartName) {
        if let part @ Part::Loading(_) = self.part(name) {
            *part = Part::NotLoaded;
        }
    }

    /// False if another thread has loaded it first.
    pub fn set_loaded(&mut self, name: PartName, real: RealModule) -> bool {
        let (part, bytes) = (self.part(name), real.device_bytes);
        let is_first = !matches!(part, Part::Loaded(_));
        if is_first {
            *part = Part::Loaded(real);
            self.count += 1;
            self.bytes += bytes;
        }
        is_first
    }

    /// The threads that were loading are not in a forked child, and may have left their latches locked.
    pub fn release_claims_after_fork(&mut self) {
        for part in self.slices.values_mut().chain([&mut self.whole, &mut self.working_set]) {
            if matches!(part, Part::Loading(_)) {
                std::mem::forget(std::mem::take(part));
            }
        }
    }

    /// The runtime's handles.
    pub fn loaded(&self) -> impl Iterator<Item = Handle> {
        let parts = [&self.whole, &self.working_set].into_iter().chain(self.slices.values());
        parts.filter_map(|part| if let Part::Loaded(real) = part { Some(real.handle) } else { None })
    }

    pub fn is_any_loaded(&self) -> bool {
        self.count > 0
    }

    pub fn is_whole_loaded(&self) -> bool {
        matches!(self.whole, Part::Loaded(_))
    }

    pub fn bytes(&self) -> u64 {
        self.bytes
    }
}
