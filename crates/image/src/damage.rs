//! What is wrong with an image.

use std::fmt;

/// Why an image is truncated or inconsistent. Displays as one clause.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Damage {
    flaw: Flaw,
    bundle_entry: Option<usize>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Flaw {
    Truncated { needs: u64, has: u64 },
    NotElf,
    NotForGpu,
    FileType,
    SectionTable,
    SectionNames,
    Stripped,
    Section(usize, &'static str),
    Symbols,
    Relocations,
    Notes,
    Metadata,
    TooLarge,
}

impl Damage {
    /// Whether bytes are missing from the end, as opposed to being wrong.
    pub fn is_truncation(&self) -> bool {
        matches!(self.flaw, Flaw::Truncated { .. })
    }

    /// Whether it lies in one entry of a bundle whose own header is valid.
    pub fn is_in_bundle_entry(&self) -> bool {
        self.bundle_entry.is_some()
    }
}

impl Flaw {
    pub(crate) fn within(self, bundle_entry: Option<usize>) -> Damage {
        Damage { flaw: self, bundle_entry }
    }
}

impl From<Flaw> for Damage {
    fn from(flaw: Flaw) -> Self {
        flaw.within(None)
    }
}

impl fmt::Display for Damage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(index) = self.bundle_entry {
            write!(f, "in bundle entry {index}, ")?;
        }
        f.write_str(match self.flaw {
            Flaw::Truncated { needs, has } => {
                return write!(f, "the headers claim at least {needs} bytes but there are only {has}");
            }
            Flaw::Section(index, problem) => return write!(f, "section {index} {problem}"),
            Flaw::NotElf => "the code is not a 64-bit little-endian ELF file",
            Flaw::NotForGpu => "the ELF file is not for an AMD GPU",
            Flaw::FileType => "the ELF file type is unknown",
            Flaw::SectionTable => "the section table is missing or malformed",
            Flaw::SectionNames => "the section names are missing, as in a file that was only partly written",
            Flaw::Stripped => "there is no .strtab section, which HIP needs: do not strip code objects",
            Flaw::Symbols => "the symbol table is malformed",
            Flaw::Relocations => "the relocations are malformed",
            Flaw::Notes => "the notes overrun their section",
            Flaw::Metadata => "the kernel metadata is missing or malformed",
            Flaw::TooLarge => "the tables are too large for the memory that is free",
        })
    }
}

impl std::error::Error for Damage {}
