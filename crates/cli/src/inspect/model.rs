//! What is shown of a file. These types are also the JSON format.

use hipshim_image::{self as image, CodeObject, Container, ContentKey, Damage, Image, Symbol, SymbolKind};
use hipshim_report::text_from_bytes;
use serde::Serialize;

use super::read::path_text;
use super::scan::Source;

#[derive(Serialize)]
pub struct File {
    pub path: String,
    #[serde(skip)]
    pub is_named: bool,
    #[serde(skip)]
    pub format: Container,
    pub container: &'static str,
    pub compression: Option<Compression>,
    /// Of the image, without whatever follows it in the file.
    pub size: u64,
    pub key: String,
    pub shareable: bool,
    pub reason: String,
    pub code_objects: Vec<Object>,
}

#[derive(Serialize)]
pub struct Compression {
    version: u16,
    method: String,
    pub inflated_size: u64,
}

#[derive(Serialize)]
pub struct Object {
    pub target: Option<String>,
    pub bundle_id: Option<String>,
    pub code_object_version: Option<u8>,
    pub size: u64,
    /// Why `HIPSHIM_LAZY` would not put off its load.
    pub eager_reason: Option<String>,
    pub variables: Vec<Variable>,
    /// Exported, but not kernels.
    pub functions: Vec<String>,
    pub kernel_count: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub kernels: Option<Vec<Kernel>>,
}

#[derive(Serialize)]
pub struct Variable {
    pub name: String,
    pub size: u64,
}

#[derive(Serialize)]
pub struct Kernel {
    pub name: String,
    pub vgprs: u64,
    pub agprs: u64,
    pub sgprs: u64,
    pub vgpr_spills: u64,
    pub sgpr_spills: u64,
    pub lds_size: u64,
    pub scratch_size: u64,
    pub wavefront_size: u64,
    pub max_workgroup_size: u64,
    pub kernargs: Kernargs,
}

#[derive(Serialize)]
pub struct Kernargs {
    pub declared_size: u64,
    pub explicit_end: u64,
    pub implicit_block: Option<std::ops::Range<u64>>,
    pub partial_implicit_suffix: bool,
    pub reserve_size: u64,
    pub arguments: Vec<Argument>,
}

#[derive(Serialize)]
pub struct Argument {
    pub offset: u64,
    pub size: u64,
    pub kind: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub name: String,
}

impl File {
    pub fn describe(
        source: &Source,
        bytes: &[u8],
        image: &Image,
        with_kernels: bool,
    ) -> Result<Self, Damage> {
        let (container, compression) = match image.container() {
            Container::Elf => ("elf", None),
            Container::Bundle => ("bundle", None),
            Container::Compressed { version, method, inflated } => {
                let compression =
                    Compression { version, method: method.to_string(), inflated_size: inflated };
                ("compressed-bundle", Some(compression))
            }
        };
        let (key, sharing) = (ContentKey::of(bytes), image.sharing(None));
        Ok(Self {
            path: path_text(&source.path),
            is_named: source.is_named,
            format: image.container(),
            container,
            compression,
            size: key.len,
            key: key.to_string(),
            shareable: sharing.is_ok(),
            reason: sharing.map_or_else(|state| state.to_string(), |()| "it has no state of its own".into()),
            code_objects: image
                .objects()
                .map(|object| Object::describe(&object, with_kernels))
                .collect::<Result<_, _>>()?,
        })
    }
}

/// SPIR-V, bitcode and code object version 2 are no fault, but they have no metadata that is read here.
fn has_metadata(object: &CodeObject) -> bool {
    object.version() >= Some(3)
}

pub fn symbols<'a>(object: &CodeObject<'a>) -> Result<Vec<Symbol<'a>>, Damage> {
    if has_metadata(object) { object.symbols() } else { Ok(Vec::new()) }
}

impl Object {
    fn describe(object: &CodeObject, with_kernels: bool) -> Result<Self, Damage> {
        let symbols = symbols(object)?;
        let of_kind = |kind| symbols.iter().filter(move |symbol| symbol.kind == kind);
        let kernels = if with_kernels && has_metadata(object) { object.kernels()? } else { Vec::new() };
        Ok(Self {
            target: object.target().map(|target| target.to_string()),
            bundle_id: object.id().map(text_from_bytes),
            code_object_version: object.version(),
            size: object.bytes().len() as u64,
            eager_reason: object.needs_eager_load().map(|why| why.to_string()),
            variables: symbols
                .iter()
                .filter(|symbol| symbol.is_program_variable())
                .map(|symbol| Variable { name: text_from_bytes(symbol.name), size: symbol.size })
                .collect(),
            functions: of_kind(SymbolKind::Function).map(|symbol| text_from_bytes(symbol.name)).collect(),
            kernel_count: if with_kernels { kernels.len() } else { of_kind(SymbolKind::Kernel).count() }
                as u64,
            kernels: with_kernels.then(|| kernels.iter().map(Kernel::from).collect()),
        })
    }
}

impl From<&image::Kernel> for Kernel {
    fn from(image::Kernel { name, resources, kernargs }: &image::Kernel) -> Self {
        let arguments = kernargs.arguments.iter().map(|argument| Argument {
            offset: argument.offset,
            size: argument.size,
            kind: text_from_bytes(&argument.kind),
            name: text_from_bytes(&argument.name),
        });
        Self {
            name: text_from_bytes(name),
            vgprs: resources.vgprs,
            agprs: resources.agprs,
            sgprs: resources.sgprs,
            vgpr_spills: resources.vgpr_spills,
            sgpr_spills: resources.sgpr_spills,
            lds_size: resources.lds_bytes,
            scratch_size: resources.scratch_bytes,
            wavefront_size: resources.wavefront_size,
            max_workgroup_size: resources.max_workgroup_size,
            kernargs: Kernargs {
                declared_size: kernargs.declared_size,
                explicit_end: kernargs.explicit_end(),
                implicit_block: kernargs.implicit_block(),
                partial_implicit_suffix: kernargs.has_partial_suffix(),
                reserve_size: kernargs.reserve_size(),
                arguments: arguments.collect(),
            },
        }
    }
}
