//! The report's table of modules: one row for each content, on all devices.

use rustc_hash::FxHashMap;

use crate::model::Module;
use crate::record::ModuleCopy;

const MOST_CONTENTS: usize = 16_384;
const LONGEST_WARM_UP_NS: u64 = 2_000_000;

#[derive(Clone, Default)]
pub struct Contents(FxHashMap<Option<u128>, Content>);

#[derive(Clone, Default)]
pub struct Content {
    pub row: Module,
    /// Whether a kept copy could serve the next load.
    pub is_keepable: bool,
    /// What one more real load would probably take.
    repeat_ns: Option<u64>,
    pub hits: u64,
    pub hit_ns: u64,
    /// Live handles on each device that has ever had it.
    pub handles: FxHashMap<i32, u64>,
}

impl Content {
    /// The first real load of a process also warms the runtime up, which a repeat would not pay for.
    /// That makes a small one about six times slower.
    pub fn timed(&mut self, real_ns: u64, is_first_of_process: bool) {
        let warm_up = if is_first_of_process { (real_ns / 6 * 5).min(LONGEST_WARM_UP_NS) } else { 0 };
        self.repeat_ns = Some(self.repeat_ns.unwrap_or(u64::MAX).min(real_ns - warm_up));
    }
}

impl Contents {
    /// `None` if the table is full.
    pub fn of(&mut self, module: ModuleCopy) -> Option<&mut Content> {
        let has_room = self.0.len() < MOST_CONTENTS || self.0.contains_key(&module.key);
        has_room.then(|| {
            self.0.entry(module.key).or_insert_with(|| {
                let (key, bytes) = module.key_text().map(|key| (key, module.bytes)).unwrap_or_default();
                Content { row: Module { key, bytes, ..Module::default() }, ..Content::default() }
            })
        })
    }

    /// Makes no new row.
    pub fn get(&mut self, module: ModuleCopy) -> Option<&mut Content> {
        self.0.get_mut(&module.key)
    }

    pub fn time_saved_ns(&self) -> u64 {
        let saved = |content: &Content| {
            content.hits.saturating_mul(content.repeat_ns.unwrap_or(0)).saturating_sub(content.hit_ns)
        };
        self.0.values().map(saved).fold(0, u64::saturating_add)
    }

    pub fn into_rows(self) -> Vec<Module> {
        self.0.into_values().map(|content| content.row).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn saved_by_ten_hits(real_loads_us: &[u64]) -> u64 {
        let mut content = Content { hits: 10, hit_ns: 10_000, ..Content::default() };
        for (index, us) in real_loads_us.iter().enumerate() {
            content.timed(us * 1000, index == 0);
        }
        Contents(FxHashMap::from_iter([(None, content)])).time_saved_ns() / 1000
    }

    #[test]
    fn time_saved_leaves_out_the_warm_up_and_the_hits_own_time() {
        assert_eq!(saved_by_ten_hits(&[1200]), 1990);
        assert_eq!(saved_by_ten_hits(&[1200, 150, 900]), 1490);
        assert_eq!(saved_by_ten_hits(&[50_000]), 479_990);
        assert_eq!(saved_by_ten_hits(&[]), 0);
    }
}
