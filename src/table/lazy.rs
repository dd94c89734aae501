//! `HIPSHIM_LAZY`: a deferred module reaches the device when a symbol that it has is first asked for.

use std::sync::Arc;

use super::Table;
use super::lookup::View;
use super::module::ModuleId;
use super::state::State;
use super::sync::{Gate, Patience};
use crate::diag::{self, Event, LoadCause, Message};
use crate::hip::{Error, Handle};
use crate::runtime::Runtime;

enum Progress {
    Placed(Handle),
    Placing(Arc<Gate>),
    /// This thread is to place it.
    Claimed(Arc<Gate>),
}

impl Table {
    /// The runtime's handle of a module that was deferred when `view` was taken. Its device must be current.
    #[cold]
    pub(super) fn place_deferred(&self, runtime: &impl Runtime, view: &View) -> Result<Handle, Error> {
        let mut patience = Patience::for_bytes(view.content.size);
        loop {
            match self.locked(|state| progress(state, view.id))? {
                None => return Ok(runtime.invalid_handle()),
                Some(Progress::Placed(real)) => return Ok(real),
                Some(Progress::Placing(gate)) if gate.wait(&mut patience) => {}
                Some(Progress::Placing(_)) => return self.place_now(runtime, view),
                Some(Progress::Claimed(gate)) => {
                    let _landing = scopeguard::guard((), |()| {
                        let _ = self.locked(|state| state.in_flight.deferred_loads.remove(&view.id));
                        gate.open();
                    });
                    return self.place_now(runtime, view);
                }
            }
        }
    }

    fn place_now(&self, runtime: &impl Runtime, view: &View) -> Result<Handle, Error> {
        let (content, started) = (&*view.content, diag::clock());
        let image = content.copy.as_deref().ok_or(Error::UNKNOWN)?;
        // It was deferred only because nothing else could go wrong.
        let diagnose = |code| self.diagnose_full(content.device, code);
        let real = self.load_for_real(runtime, content, image, diagnose).map_err(|(code, cause)| {
            if let LoadCause::DeviceFull { .. } = cause {
                diag::say(&Message::LoadFailed { origin: view.origin.clone(), cause });
            }
            diag::fail(Message::LazyLoadFailed { origin: view.origin.clone(), code });
            code
        })?;
        let placed = self.locked(|state| {
            let placed = state.place(view.id, real)?;
            state.counts.real_loads += 1;
            Some(placed)
        })?;
        let Some(placed) = placed else {
            // The program unloaded the handle on another thread during this very lookup.
            return runtime.unload(real).map(|()| runtime.invalid_handle());
        };
        diag::record(|| Event::RealLoad {
            module: content.subject(view.id),
            started,
            origin: &view.origin,
            bytes: content.size,
            is_slice: false,
            symbol: Some(&[]),
        });
        Ok(placed)
    }
}

fn progress(state: &mut State, id: ModuleId) -> Option<Progress> {
    if let Some(real) = state.module(id)?.real {
        return Some(Progress::Placed(real));
    }
    if let Some(gate) = state.in_flight.deferred_loads.get(&id) {
        return Some(Progress::Placing(Arc::clone(gate)));
    }
    let gate = Arc::new(Gate::default());
    state.in_flight.deferred_loads.insert(id, Arc::clone(&gate));
    Some(Progress::Claimed(gate))
}
