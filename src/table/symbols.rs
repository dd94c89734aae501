//! The names in an image, kept after its bytes are gone.

use hipshim_image::{Image, SymbolKind, Target};

use super::Map;
use crate::diag::Wanted;

#[derive(Default)]
pub struct Symbols {
    kinds: Map<Box<[u8]>, SymbolKind>,
    /// The size of the shortest kernel's machine code.
    pub smallest_kernel: Option<u64>,
}

impl Symbols {
    /// Those in the code that `device` may get. `None` if some of it cannot be read.
    pub fn read(image: &Image, device: Option<&Target>) -> Option<Self> {
        let mut symbols = Self::default();
        for object in image.candidates_for(device) {
            for symbol in
                object.symbols().ok()?.into_iter().filter(|symbol| symbol.kind != SymbolKind::Descriptor)
            {
                if symbol.kind == SymbolKind::Kernel {
                    symbols.smallest_kernel =
                        Some(symbol.size.min(symbols.smallest_kernel.unwrap_or(u64::MAX)));
                }
                let kind = symbols.kinds.entry(symbol.name.into()).or_insert(symbol.kind);
                // Where candidates differ, the runtime may have chosen the one with the kernel.
                if symbol.kind == SymbolKind::Kernel {
                    *kind = SymbolKind::Kernel;
                }
            }
        }
        Some(symbols)
    }

    #[inline]
    pub fn kind_of(&self, name: &[u8]) -> Option<SymbolKind> {
        self.kinds.get(name).copied()
    }

    pub fn has(&self, wanted: Wanted, name: &[u8]) -> bool {
        self.kind_of(name) == Some(kind(wanted))
    }

    pub fn names(&self, wanted: Wanted) -> impl Iterator<Item = &[u8]> {
        self.kinds.iter().filter(move |&(_, &found)| found == kind(wanted)).map(|(name, _)| &**name)
    }
}

fn kind(wanted: Wanted) -> SymbolKind {
    match wanted {
        Wanted::Kernel => SymbolKind::Kernel,
        Wanted::Variable => SymbolKind::Variable,
    }
}
