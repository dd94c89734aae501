//! The report's table of the programs and libraries that load modules.

use hipshim_report::Caller;

use super::{Map, text};
use crate::module::Origin;

const MOST_CALL_SITES: usize = 1024;

#[derive(Default)]
pub struct Callers {
    pub rows: Vec<Caller>,
    /// Each call site is named once, and at once, since its library may be gone by the exit.
    row_of_site: Map<usize, usize>,
}

impl Callers {
    /// The row for a load's caller. Rows with one path are joined at the end.
    pub fn index_of(&mut self, origin: &Origin) -> Option<usize> {
        if let Some(&index) = self.row_of_site.get(&origin.caller) {
            return Some(index);
        }
        let index = Some(self.rows.len()).filter(|&index| index < MOST_CALL_SITES)?;
        let path = origin.library().map_or_else(|| "(unknown)".into(), |path| text(&path));
        self.rows.push(Caller { path, ..Caller::default() });
        self.row_of_site.insert(origin.caller, index);
        Some(index)
    }
}
