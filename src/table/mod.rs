//! The module table: equal stateless code is loaded once on a device, and every load gets its own handle.
//!
//! `state` is the bookkeeping, and `State::check` there spells out its invariants. The other files are the
//! operations. Each takes the lock for a moment, lets go, and only then calls the runtime or says anything.

#![forbid(unsafe_code)]

mod attributes;
mod capture;
mod content;
mod explain;
mod fallback;
mod keep;
mod lazy;
mod load;
mod lookup;
mod memo;
mod module;
mod outline;
mod share;
mod state;
mod symbols;
mod sync;
#[cfg(test)]
mod tests;
mod unload;
mod upload;

use hipshim_image::ContentKey;

pub use attributes::Attribute;
pub use capture::StreamId;
pub use content::Content;
pub use load::LoadCall;
pub use lookup::Query;
pub use upload::ImageRef;

use crate::hip::{Device, Error, Handle};
use crate::module::Unshared;
use crate::stats::Stats;
use memo::Memo;
use state::State;

type Map<K, V> = rustc_hash::FxHashMap<K, V>;

/// The settings that the table obeys.
#[derive(Clone, Copy, Debug)]
pub struct Policy {
    pub share: bool,
    pub keep_bytes: u64,
    pub lazy: bool,
    pub fallback: bool,
    /// Someone will read about modules after their bytes are gone, so examine each during its load.
    pub examine: bool,
}

pub struct Table {
    policy: Policy,
    memo: Memo,
    state: sync::Mutex<State>,
}

/// What is known of the module behind a handle.
pub struct Info {
    pub key: Option<ContentKey>,
    pub holders: u64,
    pub device: Device,
    /// `None` until its code has been examined.
    pub sharing: Option<Result<(), Unshared>>,
    pub is_on_device: bool,
    pub is_pinned: bool,
}

impl Table {
    pub fn new(policy: Policy) -> Self {
        let state = State::default();
        Self { policy, memo: Memo::new(state.era.clone()), state: sync::Mutex::new(state) }
    }

    #[inline]
    fn locked<T>(&self, work: impl FnOnce(&mut State) -> T) -> Result<T, Error> {
        crate::os::catch_panic(|| work(&mut self.state.lock()))
    }

    pub fn stats(&self) -> Stats {
        self.locked(|state| state.stats()).unwrap_or_default()
    }

    pub fn info(&self, handle: Handle) -> Result<Info, Error> {
        let found = self.locked(|state| {
            let module = state.module(state.holder(handle)?.module)?;
            let info = Info {
                key: module.content.key,
                holders: module.holders,
                device: module.content.device,
                sharing: module.unshared.map(Err),
                is_on_device: module.real.is_some(),
                is_pinned: module.is_pinned,
            };
            Some((info, module.content.clone()))
        })?;
        let (info, content) = found.ok_or(Error::NOT_FOUND)?;
        Ok(Info { sharing: info.sharing.or_else(|| content.verdict()), ..info })
    }
}

/// For the fork handlers, which hold the lock across `fork`.
#[cfg(not(all(test, feature = "loom")))]
impl Table {
    pub fn lock_for_fork(&self) -> &crate::os::Mutex<impl Inherit> {
        &self.state
    }
}

/// State that a forked child must trim before it goes on.
pub trait Inherit {
    fn inherit(&mut self);
}
