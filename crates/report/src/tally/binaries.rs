//! The report's table of libraries with compiled-in kernels.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use crate::merge::Merge;
use crate::model::{Cost, Library};
use crate::record::{Binary, FileIndex, Files};

/// A library that is reopened registers its binaries anew, so they can be without number.
const MOST_UNUSED: usize = 1 << 16;

#[derive(Clone, Default)]
pub struct Binaries {
    libraries: BTreeMap<FileIndex, Library>,
    /// By id: `None` if it is deferred, or what its registration took.
    unused: FxHashMap<u64, Option<u64>>,
    /// Those that the runtime has been given, and that are still unused.
    pub wasted: Cost,
}

impl Binaries {
    /// `None` if its first use will not be told from that of a binary registered before a `fork`.
    pub fn registered(&mut self, binary: Binary, deferred: bool, ns: u64) -> Option<()> {
        let bytes = binary.bytes;
        let (spared_binaries, spared_bytes) = if deferred { (1, bytes) } else { (0, 0) };
        let row = Library { binaries: 1, bytes, spared_binaries, spared_bytes, ns, ..Library::default() };
        self.libraries.entry(binary.library).or_default().merge(row);
        if !deferred {
            self.wasted.merge(Cost { loads: 1, bytes, ns, peak_bytes: 0 });
        }
        let has_room = self.unused.len() < MOST_UNUSED;
        has_room.then(|| _ = self.unused.insert(binary.id, (!deferred).then_some(ns)))
    }

    pub fn used(&mut self, binary: Binary, ns: u64) {
        let library = self.libraries.entry(binary.library).or_default();
        library.merge(Library { used_binaries: 1, used_bytes: binary.bytes, ns, ..Library::default() });
        match self.unused.remove(&binary.id) {
            Some(None) => {
                library.spared_binaries = library.spared_binaries.saturating_sub(1);
                library.spared_bytes = library.spared_bytes.saturating_sub(binary.bytes);
            }
            Some(Some(ns)) => {
                self.wasted.loads -= 1;
                self.wasted.bytes = self.wasted.bytes.saturating_sub(binary.bytes);
                self.wasted.ns = self.wasted.ns.saturating_sub(ns);
            }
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
