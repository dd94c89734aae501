//! The names in an image, kept after its bytes are gone.

use hipshim_image::{Image, SymbolKind, Target};

use super::Map;
use crate::module::Wanted;

#[derive(Default)]
pub struct Symbols {
    kinds: Map<Box<[u8]>, Kinds>,
    /// The size of the shortest kernel's machine code.
    pub smallest_kernel: Option<u64>,
}

/// What a name stands for. It can be several things where several entries of a bundle fit the device.
#[derive(Clone, Copy, Default)]
struct Kinds {
    kernel: bool,
    function: bool,
    variable: bool,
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
                let kinds = symbols.kinds.entry(symbol.name.into()).or_default();
                kinds.kernel |= symbol.kind == SymbolKind::Kernel;
                kinds.function |= symbol.kind == SymbolKind::Function;
                kinds.variable |= symbol.kind == SymbolKind::Variable;
            }
        }
        Some(symbols)
    }

    /// `None` if it is a kernel in one entry and a plain function in another, so that asking may abort.
    #[inline]
    pub fn has_kernel(&self, name: &[u8]) -> Option<bool> {
        let Kinds { kernel, function, .. } = self.kinds_of(name);
        (!(kernel && function)).then_some(kernel)
    }

    /// Whether it is a device function that is a kernel in no entry.
    #[inline]
    pub fn is_plain_function(&self, name: &[u8]) -> bool {
        let kinds = self.kinds_of(name);
        kinds.function && !kinds.kernel
    }

    /// Whether an entry has it, and asking for it is safe.
    pub fn has(&self, wanted: Wanted, name: &[u8]) -> bool {
        self.kinds_of(name).offer(wanted)
    }

    pub fn names(&self, wanted: Wanted) -> impl Iterator<Item = &[u8]> {
        self.kinds.iter().filter(move |(_, kinds)| kinds.offer(wanted)).map(|(name, _)| &**name)
    }

    #[inline]
    fn kinds_of(&self, name: &[u8]) -> Kinds {
        self.kinds.get(name).copied().unwrap_or_default()
    }
}

impl Kinds {
    fn offer(self, wanted: Wanted) -> bool {
        match wanted {
            Wanted::Kernel => self.kernel && !self.function,
            Wanted::Variable => self.variable,
        }
    }
}
