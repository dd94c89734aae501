//! Where an ELF file ends.

use std::borrow::Cow;
use std::ops::Range;

use object::{LittleEndian as LE, elf};

use super::{Elf, HEADER_BYTES, Section};
use crate::format::{Container, Extent, Opaque};

/// `head` has the file's header, and `read` gives any other range of it that is there.
pub(crate) fn extent<'a>(head: &[u8], mut read: impl FnMut(Range<u64>) -> Option<Cow<'a, [u8]>>) -> Extent {
    if head.len() < HEADER_BYTES {
        return Extent::AtLeast(HEADER_BYTES as u64);
    }
    let Some(header) = super::header(head) else { return Extent::Opaque(Opaque::ForeignElf) };
    let [sections, segments] = super::tables(header);
    let Some(sections) = read(sections.clone()) else { return Extent::AtLeast(sections.end) };
    let Some(segments) = read(segments.clone()) else { return Extent::AtLeast(segments.end) };
    let elf = Elf::with_tables(head, header, &sections, &segments);
    let (contents, runtime) = elf.ends();
    let len = contents.max(runtime);
    // A missing or overrun section table is plain damage, which is for `check` to report.
    if contents == runtime || elf.sections.is_empty() || elf.section_over_table().is_some() {
        Extent::Exact { container: Container::Elf, len }
    } else if read(len - 1..len).is_none() {
        Extent::AtLeast(len)
    } else {
        Extent::Opaque(Opaque::DisagreeingExtents)
    }
}

fn range(offset: u64, len: u64) -> Range<u64> {
    offset..offset.saturating_add(len)
}

fn file_range(section: &Section) -> Range<u64> {
    let stored = section.sh_type.get(LE) != elf::SHT_NOBITS;
    range(section.sh_offset.get(LE), if stored { section.sh_size.get(LE) } else { 0 })
}

impl Elf<'_> {
    fn section_table(&self) -> Range<u64> {
        range(self.header.e_shoff.get(LE), size_of_val(self.sections) as u64)
    }

    /// Where the contents really end, and where the runtime thinks that they do. It takes the end of the
    /// section, or of the section table, that starts last.
    pub(super) fn ends(&self) -> (u64, u64) {
        let mut contents = HEADER_BYTES as u64;
        let mut include =
            |part: &Range<u64>| contents = contents.max(if part.is_empty() { 0 } else { part.end });
        let mut last = self.section_table();
        include(&last);
        include(&range(self.header.e_phoff.get(LE), size_of_val(self.segments) as u64));
        for segment in self.segments {
            include(&range(segment.p_offset.get(LE), segment.p_filesz.get(LE)));
        }
        for section in self.sections.iter().map(file_range) {
            include(&section);
            if section.start > last.start {
                last = section;
            }
        }
        (contents, last.end)
    }

    /// The first section that reaches into the section table. Even an empty one that starts there
    /// makes the runtime truncate the table.
    pub(super) fn section_over_table(&self) -> Option<usize> {
        let table = self.section_table();
        self.sections.iter().map(file_range).position(|part| part.start < table.end && table.start < part.end)
    }
}
