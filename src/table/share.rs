//! How a load joins a module of equal bytes, waits for one, or becomes the one that others join.

use std::sync::Arc;

use super::content::{self, Content};
use super::load::{Load, Role};
use super::module::{Address, ModuleId};
use super::state::State;
use super::sync::{Gate, Patience};
use crate::hip::{Error, Handle};
use crate::module::{LoadOutcome, Unshared};
use crate::runtime::Runtime;

/// What a load finds at its address.
enum Standing {
    Module(ModuleId, Arc<Content>),
    Loading(Arc<Gate>),
    /// Nothing to join, so this load leads. The reason is given if a module there has closed its doors.
    Vacant(Arc<Gate>, Option<Unshared>),
}

impl<R: Runtime> Load<'_, R> {
    pub fn share(&self) -> Result<Handle, Error> {
        // A hit is confirmed byte for byte anyway, and that is quicker than hashing. So guess first.
        let (device, image) = (self.intake.device, self.upload.image());
        if let Some((id, content)) = self.table.locked(|state| state.guess(device, image.len()))?
            && content.image() == Some(image)
            && content.verdict_from(image).is_ok()
            && let Some(alias) = self.join(id, &content)?
        {
            return Ok(alias);
        }
        match self.upload.key() {
            Some(key) => self.join_or_lead(Address::new(device, key)),
            None => self.add(Role::Leader { displaces: None }, None),
        }
    }

    fn join_or_lead(&self, address: Address) -> Result<Handle, Error> {
        let image = self.upload.image();
        let mut patience = Patience::for_bytes(self.upload.size());
        loop {
            match self.table.locked(|state| standing(state, address))? {
                Standing::Module(id, content) => {
                    if content.image().is_some_and(|copy| copy != image) {
                        return self.add(Role::Alone(Unshared::Raced), None);
                    }
                    if let Err(why) = content.verdict_from(image) {
                        return self.add(Role::Alone(why), Some(content));
                    }
                    if let Some(alias) = self.join(id, &content)? {
                        return Ok(alias);
                    }
                }
                Standing::Loading(gate) => {
                    if let Err(why) = content::judge(image) {
                        return self.add(Role::Alone(why), None);
                    }
                    if !gate.wait(&mut patience) {
                        return self.add(Role::Alone(Unshared::Raced), None);
                    }
                }
                Standing::Vacant(gate, displaces) => {
                    let _landing = scopeguard::guard((), |()| {
                        let _ = self.table.locked(|state| state.in_flight.loads.remove(&address));
                        gate.open();
                    });
                    return self.add(Role::Leader { displaces }, None);
                }
            }
        }
    }

    /// `None` if the module went away, or closed its doors, while the bytes were compared.
    fn join(&self, id: ModuleId, content: &Content) -> Result<Option<Handle>, Error> {
        let joined = self.table.locked(|state| {
            state.module(id).filter(|module| module.unshared.is_none())?;
            let outcome = if state.kept.forget(id) { LoadOutcome::Reused } else { LoadOutcome::Shared };
            state.note_use(id, content);
            let alias = state.new_alias();
            state.hold(alias, id, self.origin);
            state.counts.loads += 1;
            state.counts.shared_loads += 1;
            state.counts.bytes_saved += content.size;
            Some((alias, outcome))
        })?;
        Ok(joined.map(|(alias, outcome)| {
            self.record(id, content, outcome, None);
            alias
        }))
    }
}

fn standing(state: &mut State, address: Address) -> Standing {
    let module = state.shareable.get(&address).and_then(|&id| state.module(id));
    let closed = module.and_then(|module| module.unshared);
    if let Some(module) = module.filter(|_| closed.is_none()) {
        return Standing::Module(module.id, Arc::clone(&module.content));
    }
    if let Some(gate) = state.in_flight.loads.get(&address) {
        return Standing::Loading(Arc::clone(gate));
    }
    let gate = Arc::new(Gate::default());
    state.in_flight.loads.insert(address, Arc::clone(&gate));
    Standing::Vacant(gate, closed)
}
