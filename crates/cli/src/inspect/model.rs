//! What is shown of a file. These types are also the JSON format.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};

use hipshim_image::{
    self as image, CodeObject, Container, ContentKey, Damage, Image, Resources, Slicer, Symbol, SymbolKind,
    Target, Unsliceable,
};
use hipshim_report::text_from_bytes;
use serde::Serialize;

use super::containers::{Archive, Host};
use crate::files::device_code::container_name;
use crate::files::problem::{FileProblem, path_text};
use crate::files::walk::Source;

/// Raised when a field of the JSON output is removed or changes its meaning.
pub const FORMAT_VERSION: u32 = 1;

#[derive(Serialize)]
pub struct Inventory {
    pub format_version: u32,
    pub files: Vec<File>,
    pub host_files: Vec<Host>,
    pub kpack_archives: Vec<Archive>,
    pub duplicates: Vec<Duplicates>,
    /// Files in directories that are not GPU code.
    pub skipped: u64,
    pub errors: Vec<FileProblem>,
}

#[derive(Serialize)]
pub struct Duplicates {
    pub key: String,
    pub size: u64,
    pub paths: Vec<String>,
}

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
    pub target: Option<Target>,
    pub bundle_id: Option<String>,
    /// The target in the code itself, if the bundle labels it wrongly.
    pub code_target: Option<Target>,
    pub code_object_version: Option<u8>,
    pub size: u64,
    /// Why `HIPSHIM_LAZY` would still load it at once.
    pub eager_reason: Option<String>,
    /// The first symbol that the code uses and does not define.
    pub undefined_symbol: Option<String>,
    pub variables: Vec<Variable>,
    /// Exported, but not kernels.
    pub functions: Vec<String>,
    pub kernel_count: u64,
    /// Left out where a directory is listed without `--json`, since it takes reading all the code.
    pub slicing: Option<Slicing>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub kernels: Option<Vec<Kernel>>,
}

/// Which kernels can be sliced.
#[derive(Serialize)]
pub struct Slicing {
    pub sliceable: u64,
    /// The most common first.
    pub refused: Vec<Refusal>,
}

#[derive(Serialize)]
pub struct Refusal {
    id: &'static str,
    pub reason: String,
    pub kernels: u64,
}

/// How much of an image is read.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Detail {
    Symbols,
    Slicing,
    Kernels,
}

#[derive(Serialize)]
pub struct Variable {
    pub name: String,
    pub size: u64,
}

#[derive(Serialize)]
pub struct Kernel {
    pub name: String,
    #[serde(flatten)]
    pub resources: Resources,
    pub kernargs: Kernargs,
    /// The id of the reason why it cannot be sliced.
    pub unsliceable: Option<&'static str>,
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

impl Duplicates {
    /// The sets of files with equal content, the most wasteful first.
    pub fn among(files: &[File]) -> Vec<Self> {
        let mut by_content = BTreeMap::<_, Vec<String>>::new();
        for file in files {
            by_content.entry((&file.key, file.size)).or_default().push(file.path.clone());
        }
        let mut sets: Vec<_> = by_content
            .into_iter()
            .filter(|(_, paths)| paths.len() > 1)
            .map(|((key, size), paths)| Self { key: key.clone(), size, paths })
            .collect();
        sets.sort_by_key(|set| Reverse(set.surplus_bytes()));
        sets
    }

    pub fn surplus_bytes(&self) -> u64 {
        self.size * (self.paths.len() as u64 - 1)
    }
}

impl File {
    pub fn describe(source: &Source, bytes: &[u8], image: &Image, detail: Detail) -> Result<Self, Damage> {
        let compression = match image.container() {
            Container::Compressed { version, method, decompressed } => {
                Some(Compression { version, method: method.to_string(), inflated_size: decompressed })
            }
            _ => None,
        };
        let (key, sharing) = (ContentKey::of(bytes), image.sharing(None));
        Ok(Self {
            path: path_text(&source.path),
            is_named: source.is_named(),
            format: image.container(),
            container: container_name(image.container()),
            compression,
            size: key.len,
            key: key.to_string(),
            shareable: sharing.is_ok(),
            reason: sharing.map_or_else(|state| state.to_string(), |()| "it has no state of its own".into()),
            code_objects: image
                .objects()
                .map(|object| Object::describe(image, &object, detail))
                .collect::<Result<_, _>>()?,
        })
    }
}

/// SPIR-V, bitcode and code object version 2 are valid, but they have no metadata that is read here.
fn has_metadata(object: &CodeObject) -> bool {
    object.version() >= Some(3)
}

pub fn symbols<'a>(object: &CodeObject<'a>) -> Result<Vec<Symbol<'a>>, Damage> {
    if has_metadata(object) { object.symbols() } else { Ok(Vec::new()) }
}

impl Object {
    fn describe(image: &Image, object: &CodeObject, detail: Detail) -> Result<Self, Damage> {
        let with_kernels = detail == Detail::Kernels;
        let symbols = symbols(object)?;
        let of_kind = |kind| symbols.iter().filter(move |symbol| symbol.kind == kind);
        let kernels = if with_kernels && has_metadata(object) { object.kernels()? } else { Vec::new() };
        let slicer =
            (detail >= Detail::Slicing && has_metadata(object)).then(|| Slicer::for_object(image, object));
        let proofs: HashMap<_, _> = match &slicer {
            Some(Ok(slicer)) => slicer.kernels(image).collect(),
            Some(Err(why)) => of_kind(SymbolKind::Kernel).map(|kernel| (kernel.name, Err(*why))).collect(),
            None => HashMap::new(),
        };
        let kernel = |kernel: &image::Kernel| {
            let proof = proofs.get(&kernel.name[..]).copied().unwrap_or(Err(Unsliceable::NoSuchKernel));
            Kernel::describe(kernel, proof.err())
        };
        Ok(Self {
            slicing: slicer.is_some().then(|| Slicing::count(proofs.values().copied())),
            target: object.target(),
            bundle_id: object.id().map(text_from_bytes),
            code_target: object.mislabelled().map(|(_, code)| code),
            code_object_version: object.version(),
            size: object.bytes().len() as u64,
            eager_reason: object.needs_eager_load().map(|why| why.to_string()),
            undefined_symbol: object.undefined_symbol().map(text_from_bytes),
            variables: symbols
                .iter()
                .filter(|symbol| symbol.is_program_variable())
                .map(|symbol| Variable { name: text_from_bytes(symbol.name), size: symbol.size })
                .collect(),
            functions: of_kind(SymbolKind::Function).map(|symbol| text_from_bytes(symbol.name)).collect(),
            kernel_count: if with_kernels { kernels.len() } else { of_kind(SymbolKind::Kernel).count() }
                as u64,
            kernels: with_kernels.then(|| kernels.iter().map(kernel).collect()),
        })
    }
}

impl Slicing {
    fn count(proofs: impl Iterator<Item = Result<(), Unsliceable>>) -> Self {
        let mut counts = HashMap::new();
        proofs.for_each(|proof| *counts.entry(proof.err()).or_default() += 1);
        let sliceable = counts.remove(&None).unwrap_or(0);
        let refusal = |(why, kernels): (Option<Unsliceable>, _)| {
            why.map(|why| Refusal { id: why.id(), reason: why.to_string(), kernels })
        };
        let mut refused: Vec<_> = counts.into_iter().filter_map(refusal).collect();
        refused.sort_by_key(|refusal| (Reverse(refusal.kernels), refusal.id));
        Self { sliceable, refused }
    }
}

impl Kernel {
    fn describe(
        image::Kernel { name, resources, kernargs }: &image::Kernel,
        refusal: Option<Unsliceable>,
    ) -> Self {
        let arguments = kernargs.arguments.iter().map(|argument| Argument {
            offset: argument.offset,
            size: argument.size,
            kind: text_from_bytes(&argument.kind),
            name: text_from_bytes(&argument.name),
        });
        Self {
            name: text_from_bytes(name),
            unsliceable: refusal.map(Unsliceable::id),
            resources: *resources,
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
