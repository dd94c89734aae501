//! What is shown of host files and kpack archives. These types are also the JSON format.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;

use hipshim_image::{Container, Target};
use serde::Serialize;

use crate::files::entry::Entry;
use crate::files::host::{self, HostFile};
use crate::files::kpack;
use crate::files::open::Opened;
use crate::files::problem::{Fault, path_text};
use crate::files::walk::Source;

#[derive(Serialize)]
pub struct Host {
    pub path: String,
    #[serde(skip)]
    pub is_named: bool,
    /// Of its fat binaries, as stored.
    pub size: u64,
    pub targets: Vec<Share>,
    pub fat_binaries: Vec<FatBinary>,
    pub kpack: Option<Reference>,
}

/// All the code that a file has for one target.
#[derive(Serialize)]
pub struct Share {
    pub target: Option<String>,
    pub code_objects: u64,
    /// Decompressed.
    pub size: u64,
}

#[derive(Serialize)]
pub struct FatBinary {
    pub offset: u64,
    size: u64,
    container: &'static str,
    pub compression: Option<String>,
    pub code_objects: Vec<Code>,
}

#[derive(Serialize)]
pub struct Code {
    pub target: Option<String>,
    /// The target in the code itself, if the bundle labels it wrongly.
    pub code_target: Option<String>,
    size: u64,
}

#[derive(Serialize)]
pub struct Reference {
    pub name: String,
    pub search_paths: Vec<String>,
    pub archives: Vec<String>,
}

#[derive(Serialize)]
pub struct Archive {
    pub path: String,
    #[serde(skip)]
    pub is_named: bool,
    pub size: u64,
    pub group: String,
    pub compression: Option<&'static str>,
    pub host_files: BTreeSet<String>,
    pub fat_binary_count: usize,
    pub targets: Vec<Share>,
    code_objects: Vec<Member>,
}

#[derive(Serialize)]
struct Member {
    key: String,
    target: Option<String>,
    size: u64,
}

impl Host {
    pub fn describe(source: &Source, file: HostFile) -> Result<Self, Fault> {
        let entries = file.fat_binaries.iter().flat_map(|binary| &binary.entries);
        let mut code: Vec<_> = entries.map(|entry| (entry.target.clone(), entry.size)).collect();
        let mut kpack = None;
        if let Some(reference) = file.kpack {
            let archives = reference.archives(&source.path);
            // In a directory, the archives have lines of their own.
            for path in archives.iter().filter(|_| source.is_named()) {
                let within = |fault: Fault| fault.within(path_text(path));
                let bytes = Opened::new(File::open(path)?).and_then(|file| file.map()).map_err(within)?;
                let members = kpack::Archive::read(&bytes).map_err(within)?.members.into_iter();
                let own = members.filter(|member| reference.owns(&member.key));
                code.extend(own.map(|member| (member.target, member.size)));
            }
            let archives = archives.iter().map(|path| path_text(path)).collect();
            kpack = Some(Reference { name: reference.name, search_paths: reference.search_paths, archives });
        }
        Ok(Self {
            path: path_text(&source.path),
            is_named: source.is_named(),
            size: file.fat_binaries.iter().map(|binary| binary.size).sum(),
            targets: shares(code),
            fat_binaries: file.fat_binaries.iter().map(FatBinary::from).collect(),
            kpack,
        })
    }
}

impl From<&host::FatBinary<'_>> for FatBinary {
    fn from(binary: &host::FatBinary) -> Self {
        let (container, compression) = match binary.container {
            None => ("sections", None),
            Some(Container::Elf) => ("elf", None),
            Some(Container::Bundle) => ("bundle", None),
            Some(Container::Compressed { method, .. }) => ("compressed-bundle", Some(method.to_string())),
        };
        let code = |entry: &Entry| Code {
            target: text(&entry.target),
            code_target: text(&entry.code_target),
            size: entry.size,
        };
        let code_objects = binary.entries.iter().map(code).collect();
        Self { offset: binary.offset, size: binary.size, container, compression, code_objects }
    }
}

impl Archive {
    pub fn describe(source: &Source, bytes: &[u8]) -> Result<Self, Fault> {
        let kpack::Archive { group, is_compressed, members } = kpack::Archive::read(bytes)?;
        let keys: BTreeSet<&str> = members.iter().map(|member| member.key.as_str()).collect();
        let member = |member: &kpack::Member| Member {
            key: member.key.clone(),
            target: text(&member.target),
            size: member.size,
        };
        Ok(Self {
            path: path_text(&source.path),
            is_named: source.is_named(),
            size: bytes.len() as u64,
            group,
            compression: is_compressed.then_some("zstd"),
            host_files: keys
                .iter()
                .map(|key| key.rsplit_once('#').map_or(*key, |(name, _)| name).into())
                .collect(),
            fat_binary_count: keys.len(),
            targets: shares(members.iter().map(|member| (member.target.clone(), member.size))),
            code_objects: members.iter().map(member).collect(),
        })
    }
}

fn shares(code: impl IntoIterator<Item = (Option<Target>, u64)>) -> Vec<Share> {
    let mut by_target = BTreeMap::new();
    for (target, size) in code {
        let empty = Share { target: text(&target), code_objects: 0, size: 0 };
        let share = by_target.entry(target).or_insert(empty);
        share.code_objects += 1;
        share.size = share.size.saturating_add(size);
    }
    by_target.into_values().collect()
}

fn text(target: &Option<Target>) -> Option<String> {
    target.as_ref().map(Target::to_string)
}
