//! Function attributes. Holders of one module share them, so a module whose attributes were set takes no more.

use std::fmt;

use super::Table;
use super::state::State;
use crate::diag::{self, Message, Name};
use crate::hip::Function;
use crate::module::Unshared;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Attribute {
    /// A `hipFuncAttribute`. The settable `hipFunction_attribute`s have the same numbers.
    Numbered(i32),
    CacheConfig,
    SharedMemoryConfig,
}

pub struct Setting {
    function: Function,
    attribute: Attribute,
    value: i32,
}

impl Table {
    /// Notes a change that the runtime has accepted.
    pub fn note_attribute(&self, function: Function, attribute: Attribute, value: i32) {
        if let Ok(Some(conflict)) = self.locked(|state| apply(state, Setting { function, attribute, value }))
        {
            diag::say(&conflict);
        }
    }
}

fn apply(state: &mut State, new: Setting) -> Option<Message> {
    let module = state.module_mut(*state.owners.get(&new.function)?)?;
    module.unshared.get_or_insert(Unshared::AttributesChanged);
    let is_same = |old: &&mut Setting| (old.function, old.attribute) == (new.function, new.attribute);
    let Some(setting) = module.extras().settings.iter_mut().find(is_same) else {
        module.extras().settings.push(new);
        return None;
    };
    let old = std::mem::replace(&mut setting.value, new.value);
    // All holders have the same `hipFunction_t`, so there is no telling which of them is calling.
    (old != new.value && module.holders > 1).then(|| {
        let name = module.functions.iter().find(|&(_, &function)| function == new.function);
        let kernel = Name(name.map_or(b"an enumerated kernel".as_slice(), |(name, _)| name).to_vec());
        let attribute = new.attribute.to_string();
        Message::AttributeConflict { kernel, attribute, old, new: new.value, holders: module.holders }
    })
}

impl fmt::Display for Attribute {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Numbered(8) => f.write_str("the dynamic shared memory limit"),
            Self::Numbered(9) => f.write_str("the shared memory carveout"),
            Self::Numbered(number) => write!(f, "attribute {number}"),
            Self::CacheConfig => f.write_str("the cache configuration"),
            Self::SharedMemoryConfig => f.write_str("the shared memory bank size"),
        }
    }
}
