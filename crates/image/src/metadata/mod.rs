//! The kernel metadata in a code object's notes.

mod check;
mod msgpack;

pub(crate) use self::check::check;
use self::msgpack::{Reader, Token};
use crate::checked::try_push;
use crate::damage::Flaw;
use crate::elf::{Elf, NOTE_OWNER, NT_AMDGPU_METADATA};

const KERNELS: &[u8] = b"amdhsa.kernels";
const MAX_WORKGROUP_SIZE: u64 = 1024;

/// What a kernel needs of the device, or zero where its metadata does not say. `hipshim inspect --json`
/// prints it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize)]
pub struct Resources {
    pub vgprs: u64,
    pub agprs: u64,
    pub sgprs: u64,
    pub vgpr_spills: u64,
    pub sgpr_spills: u64,
    /// Static LDS for each workgroup.
    #[serde(rename = "lds_size")]
    pub lds_bytes: u64,
    /// Private memory for each work-item.
    #[serde(rename = "scratch_size")]
    pub scratch_bytes: u64,
    pub wavefront_size: u64,
    pub max_workgroup_size: u64,
}

/// What the symbol index, sharing, lazy loading and slicing need of the metadata, read in one pass.
pub(crate) struct Metadata<'a> {
    pub kernels: Vec<KernelMetadata<'a>>,
    pub has_init_or_fini: bool,
    /// Whether the documents and every kernel are as all runtimes expect.
    pub is_usual: bool,
}

pub(crate) struct KernelMetadata<'a> {
    pub name: &'a [u8],
    /// The name of its descriptor.
    pub symbol: &'a [u8],
    /// The kernel's own bytes in the document. The next two are the bytes before and after the list of kernels.
    pub record: &'a [u8],
    pub before_list: &'a [u8],
    pub after_list: &'a [u8],
}

impl<'a> Metadata<'a> {
    pub fn read(elf: &Elf<'a>) -> Result<Self, Flaw> {
        let mut summary = Self { kernels: Vec::new(), has_init_or_fini: false, is_usual: true };
        for_each_document(elf, |document| summary.add(document))?;
        Ok(summary)
    }

    fn add(&mut self, document: &'a [u8]) -> Result<(), Flaw> {
        let (mut lists, mut has_version) = (0, false);
        Reader(document).map(|key, reader| {
            if key == KERNELS {
                lists += 1;
                return self.add_list(reader.read_since(document), reader);
            }
            let value = reader.value()?;
            has_version |= key == b"amdhsa.version" && value == Token::Array(2);
            // The runtime parses these format strings during the load.
            self.is_usual &= key != b"amdhsa.printf";
            Ok(())
        })?;
        self.is_usual &= lists == 1 && has_version;
        Ok(())
    }

    fn add_list(&mut self, before_list: &'a [u8], reader: &mut Reader<'a>) -> Result<(), Flaw> {
        let first = self.kernels.len();
        reader.array(|reader| {
            let start = reader.0;
            let kernel = KernelRecord::read(reader)?;
            self.has_init_or_fini |= kernel.is_init_or_fini;
            self.is_usual &= kernel.is_usual();
            let (name, symbol, record) = (kernel.name, kernel.symbol, reader.read_since(start));
            try_push(&mut self.kernels, KernelMetadata { name, symbol, record, before_list, after_list: &[] })
        })?;
        self.kernels.iter_mut().skip(first).for_each(|kernel| kernel.after_list = reader.0);
        Ok(())
    }
}

#[derive(Default)]
pub(crate) struct KernelRecord<'a> {
    pub name: &'a [u8],
    /// The name of its descriptor.
    pub symbol: &'a [u8],
    pub is_init_or_fini: bool,
    pub resources: Resources,
    pub kernarg_size: u64,
    is_enqueued_by_device: bool,
    arguments: Option<Reader<'a>>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Argument {
    /// Empty unless the compiler kept it.
    pub name: Vec<u8>,
    /// Such as `global_buffer`, `by_value` or `hidden_block_count_x`.
    pub kind: Vec<u8>,
    pub offset: u64,
    pub size: u64,
}

/// Visits each metadata document: a linker keeps one from every input. Having none is a flaw.
pub(crate) fn for_each_document<'a>(
    elf: &Elf<'a>,
    mut visit: impl FnMut(&'a [u8]) -> Result<(), Flaw>,
) -> Result<(), Flaw> {
    let mut found = Err(Flaw::Metadata);
    elf.for_each_note(|owner, kind, document| {
        if is_metadata(owner, kind) {
            visit(document)?;
            found = Ok(());
        }
        Ok(())
    })?;
    found
}

fn is_metadata(owner: &[u8], kind: u32) -> bool {
    owner == NOTE_OWNER && kind == NT_AMDGPU_METADATA
}

impl<'a> KernelRecord<'a> {
    /// All the fields of a kernel, which [`Metadata`] does not keep.
    pub fn of(kernel: &KernelMetadata<'a>) -> Result<Self, Flaw> {
        Self::read(&mut Reader(kernel.record))
    }

    fn read(reader: &mut Reader<'a>) -> Result<Self, Flaw> {
        let mut kernel = Self::default();
        reader.map(|key, reader| {
            if key == b".args" {
                kernel.arguments = Some(*reader);
            }
            kernel.set(key, reader.value()?);
            Ok(())
        })?;
        Ok(kernel)
    }

    /// Whether it has the fields that a load requires, and is not a kernel that the device enqueues.
    pub fn is_usual(&self) -> bool {
        let workgroup_size = self.resources.max_workgroup_size;
        !self.name.is_empty()
            && (1..=MAX_WORKGROUP_SIZE).contains(&workgroup_size)
            && !self.is_enqueued_by_device
    }

    fn set(&mut self, key: &[u8], value: Token<'a>) {
        let resources = &mut self.resources;
        match (key, value) {
            (b".name", Token::Text(name)) => self.name = name,
            (b".symbol", Token::Text(symbol)) => self.symbol = symbol,
            (b".kind", Token::Text(kind)) => self.is_init_or_fini |= matches!(kind, b"init" | b"fini"),
            (b".device_enqueue_symbol", _) => self.is_enqueued_by_device = true,
            (b".kernarg_segment_size", Token::Unsigned(n)) => self.kernarg_size = n,
            (b".vgpr_count", Token::Unsigned(n)) => resources.vgprs = n,
            (b".agpr_count", Token::Unsigned(n)) => resources.agprs = n,
            (b".sgpr_count", Token::Unsigned(n)) => resources.sgprs = n,
            (b".vgpr_spill_count", Token::Unsigned(n)) => resources.vgpr_spills = n,
            (b".sgpr_spill_count", Token::Unsigned(n)) => resources.sgpr_spills = n,
            (b".group_segment_fixed_size", Token::Unsigned(n)) => resources.lds_bytes = n,
            (b".private_segment_fixed_size", Token::Unsigned(n)) => resources.scratch_bytes = n,
            (b".wavefront_size", Token::Unsigned(n)) => resources.wavefront_size = n,
            (b".max_flat_workgroup_size", Token::Unsigned(n)) => resources.max_workgroup_size = n,
            _ => {}
        }
    }

    pub fn arguments(&self) -> Result<Vec<Argument>, Flaw> {
        let mut list = Vec::new();
        if let Some(mut reader) = self.arguments {
            reader.array(|reader| try_push(&mut list, Argument::read(reader)?))?;
        }
        Ok(list)
    }
}

impl Argument {
    pub fn is_implicit(&self) -> bool {
        self.kind.starts_with(b"hidden_")
    }

    fn read(reader: &mut Reader) -> Result<Self, Flaw> {
        let mut argument = Self::default();
        reader.map(|key, reader| {
            match (key, reader.value()?) {
                (b".name", Token::Text(name)) => argument.name = name.to_vec(),
                (b".value_kind", Token::Text(kind)) => argument.kind = kind.to_vec(),
                (b".offset", Token::Unsigned(offset)) => argument.offset = offset,
                (b".size", Token::Unsigned(size)) => argument.size = size,
                _ => {}
            }
            Ok(())
        })?;
        Ok(argument)
    }
}
