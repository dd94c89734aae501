//! The little that lookups need to know of an image's names, in memory that does not grow with their number.

use std::hash::BuildHasher;

use hipshim_image::{Image, SymbolKind, Target};
use rustc_hash::{FxBuildHasher, FxHashSet};

const WORDS: usize = 8;

pub struct Outline {
    /// Each function's name sets one bit, so a clear bit proves that a name is absent.
    marks: [u64; WORDS],
    non_kernels: Box<[Box<[u8]>]>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Presence {
    /// Only the runtime can tell.
    Possible,
    Absent,
    /// A device function that is no kernel. The runtime aborts on those.
    NotAKernel,
}

impl Outline {
    /// For an image that was not read.
    pub fn blank() -> Self {
        Self { marks: [u64::MAX; WORDS], non_kernels: Box::default() }
    }

    /// It covers all code that `device` may get, so it holds whichever the runtime chose.
    pub fn read(image: &Image, device: Option<&Target>) -> Self {
        let mut is_complete = image.candidates_for(device).next().is_some();
        let mut symbols = Vec::new();
        for object in image.candidates_for(device) {
            let listed = object.symbols();
            // Older versions describe their kernels in other ways.
            is_complete &= listed.is_ok() && object.version() >= Some(4);
            symbols.extend(listed.unwrap_or_default());
        }
        let names = |kind| symbols.iter().filter(move |symbol| symbol.kind == kind).map(|symbol| symbol.name);
        let mut marks = [0; WORDS];
        for (word, bit) in names(SymbolKind::Kernel).chain(names(SymbolKind::Function)).map(mark) {
            marks.get_mut(word).into_iter().for_each(|word| *word |= bit);
        }
        let mut non_kernels: Vec<Box<[u8]>> = names(SymbolKind::Function).map(Box::from).collect();
        if !non_kernels.is_empty() {
            let kernels: FxHashSet<_> = names(SymbolKind::Kernel).collect();
            non_kernels.retain(|name| !kernels.contains(&**name));
        }
        non_kernels.sort_unstable();
        non_kernels.dedup();
        Self { marks: if is_complete { marks } else { Self::blank().marks }, non_kernels: non_kernels.into() }
    }

    #[inline]
    pub fn presence(&self, name: &[u8]) -> Presence {
        let (word, bit) = mark(name);
        if self.marks.get(word).is_some_and(|word| word & bit == 0) {
            Presence::Absent
        } else if self.non_kernels.binary_search_by(|other| (**other).cmp(name)).is_ok() {
            Presence::NotAKernel
        } else {
            Presence::Possible
        }
    }
}

#[inline]
fn mark(name: &[u8]) -> (usize, u64) {
    let hash = FxBuildHasher.hash_one(name) as usize;
    (hash / 64 % WORDS, 1 << (hash % 64))
}

#[cfg(test)]
mod tests {
    use hipshim_image::fixtures;

    use super::*;
    use crate::table::symbols::Symbols;

    #[test]
    fn no_kernel_is_absent_and_most_other_names_are() {
        let names: Vec<_> = (0..400).map(|number| format!("kernel_{number}")).collect();
        let (present, others) = names.split_at(100);
        let image = fixtures::elf(&present.iter().map(String::as_str).collect::<Vec<_>>(), 0);
        let outline = Outline::read(&Image::open(&image, None).unwrap(), None);
        let absent = |name: &&String| outline.presence(name.as_bytes()) == Presence::Absent;
        assert_eq!(present.iter().filter(absent).count(), 0);
        assert!(others.iter().filter(absent).count() > others.len() * 3 / 4);
    }

    #[test]
    fn a_kernel_of_one_candidate_is_not_refused_for_being_none_in_another() {
        let plain = fixtures::Spec { functions: &["helper"], ..fixtures::Spec::default() }.build();
        let kernel = fixtures::elf(&["helper"], 0);
        for (first, second) in [(&plain, &kernel), (&kernel, &plain)] {
            let bundle = fixtures::bundle(&[("gfx90a", first), ("gfx90a:xnack-", second)]);
            let image = Image::open(&bundle, None).unwrap();
            assert_eq!(Outline::read(&image, None).presence(b"helper"), Presence::Possible);
            let symbols = Symbols::read(&image, None).unwrap();
            assert!(!symbols.is_plain_function(b"helper"));
            assert_eq!(symbols.has_kernel(b"helper"), None);
        }
    }

    #[test]
    fn an_entry_that_cannot_be_read_may_have_any_name() {
        let code = fixtures::elf(&["kernel"], 0);
        let bundle = fixtures::bundle(&[("gfx90a", &code), ("amdgcnspirv", b"\x03\x02\x23\x07 and so on")]);
        assert_eq!(
            Outline::read(&Image::open(&bundle, None).unwrap(), None).presence(b"other"),
            Presence::Possible
        );
    }
}
