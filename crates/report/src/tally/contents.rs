//! The report's table of modules: one row for all loads of equal bytes, on all devices.

use rustc_hash::FxHashMap;

use crate::model::Module;
use crate::record::ModuleCopy;

const MAX_CONTENTS: usize = 16_384;

#[derive(Clone, Default)]
pub struct Contents(FxHashMap<Option<u128>, Content>);

#[derive(Clone, Default)]
pub struct Content {
    pub row: Module,
    /// Whether a kept copy could serve the next load.
    pub is_keepable: bool,
    /// Live handles on each device that has ever had it.
    pub handles: FxHashMap<i32, u64>,
}

impl Contents {
    /// `None` if the table is full.
    pub fn get_or_add(&mut self, module: ModuleCopy) -> Option<&mut Content> {
        let has_room = self.0.len() < MAX_CONTENTS || self.0.contains_key(&module.key);
        has_room.then(|| {
            self.0.entry(module.key).or_insert_with(|| {
                let (key, bytes) = module.key_text().map(|key| (key, module.bytes)).unwrap_or_default();
                Content { row: Module { key, bytes, ..Module::default() }, ..Content::default() }
            })
        })
    }

    pub fn get(&mut self, module: ModuleCopy) -> Option<&mut Content> {
        self.0.get_mut(&module.key)
    }

    pub fn into_rows(self) -> Vec<Module> {
        self.0.into_values().map(|content| content.row).collect()
    }
}
