//! The report's table of libraries with compiled-in kernels.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use crate::merge::Merge;
use crate::model::Library;
use crate::record::{Binary, FileIndex, Files};

/// A library that is reopened registers its binaries anew, so there is no natural limit.
const MAX_UNUSED: usize = 1 << 16;

#[derive(Clone, Default)]
pub struct Binaries {
    libraries: BTreeMap<FileIndex, Library>,
    /// Whether each unused binary is held back, by its id.
    unused: FxHashMap<u64, bool>,
}

impl Binaries {
    /// `None` if there is no room to remember the binary. Its first use then counts it a second time.
    pub fn registered(&mut self, binary: Binary, held_back: bool, ns: u64) -> Option<()> {
        let bytes = binary.bytes;
        let (spared_binaries, spared_bytes) = if held_back { (1, bytes) } else { (0, 0) };
        let row = Library { binaries: 1, bytes, spared_binaries, spared_bytes, ns, ..Library::default() };
        self.libraries.entry(binary.library).or_default().merge(row);
        (self.unused.len() < MAX_UNUSED).then(|| _ = self.unused.insert(binary.id, held_back))
    }

    pub fn used(&mut self, binary: Binary, ns: u64) {
        let library = self.libraries.entry(binary.library).or_default();
        library.merge(Library { used_binaries: 1, used_bytes: binary.bytes, ns, ..Library::default() });
        match self.unused.remove(&binary.id) {
            Some(true) => {
                library.spared_binaries = library.spared_binaries.saturating_sub(1);
                library.spared_bytes = library.spared_bytes.saturating_sub(binary.bytes);
            }
            Some(false) => {}
            // It was registered before a `fork`, or before recording began.
            None => library.merge(Library { binaries: 1, bytes: binary.bytes, ..Library::default() }),
        }
    }

    pub fn into_rows(self, files: &Files) -> Vec<Library> {
        self.libraries
            .into_iter()
            .map(|(file, row)| Library { path: files.path(file).into(), ..row })
            .collect()
    }
}
