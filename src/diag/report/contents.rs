//! The report's table of modules: one row for each content, on all devices.

use hipshim_image::ContentKey;
use hipshim_report::Module;

use super::Map;
use crate::diag::Subject;
use crate::hip::Device;

const MOST_CONTENTS: usize = 16_384;

#[derive(Default)]
pub struct Contents(Map<Option<ContentKey>, Content>);

#[derive(Default)]
pub struct Content {
    pub row: Module,
    /// Whether a kept copy could serve the next load.
    pub is_keepable: bool,
    pub fastest_real_ns: Option<u64>,
    pub hits: u64,
    pub hit_ns: u64,
    /// Live handles on each device that has ever had it.
    pub handles: Map<Device, u64>,
}

impl Contents {
    /// `None` if the table is full.
    pub fn of(&mut self, module: Subject) -> Option<&mut Content> {
        let has_room = self.0.len() < MOST_CONTENTS || self.0.contains_key(&module.key);
        has_room.then(|| {
            self.0.entry(module.key).or_insert_with(|| {
                let (key, bytes) = module.key.map(|key| (key.to_string(), module.bytes)).unwrap_or_default();
                Content { row: Module { key, bytes, ..Module::default() }, ..Content::default() }
            })
        })
    }

    /// Makes no new row.
    pub fn get(&mut self, module: Subject) -> Option<&mut Content> {
        self.0.get_mut(&module.key)
    }

    pub fn time_saved_ns(&self) -> u64 {
        let saved = |content: &Content| {
            content.hits.saturating_mul(content.fastest_real_ns.unwrap_or(0)).saturating_sub(content.hit_ns)
        };
        self.0.values().map(saved).fold(0, u64::saturating_add)
    }

    pub fn into_rows(self) -> Vec<Module> {
        self.0.into_values().map(|content| content.row).collect()
    }
}
