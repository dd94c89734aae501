//! What is shown of host files and kpack archives. These types are also the JSON format.

use std::collections::{BTreeMap, BTreeSet};

use hipshim_image::Target;
use serde::Serialize;

use crate::files::host::{FatBinary, HostFile};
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
    pub targets: Vec<TargetTotal>,
    pub fat_binaries: Vec<FatBinary>,
    pub kpack: Option<kpack::Reference>,
    /// It then has no code of its own.
    pub compiles_at_run_time: bool,
}

/// All the code that a file has for one target.
#[derive(Serialize)]
pub struct TargetTotal {
    pub target: Option<Target>,
    pub code_objects: u64,
    /// Decompressed.
    pub size: u64,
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
    pub targets: Vec<TargetTotal>,
    code_objects: Vec<kpack::Member>,
}

impl Host {
    pub fn describe(source: &Source, mut file: HostFile) -> Result<Self, Fault> {
        let entries = file.fat_binaries.iter().flat_map(|binary| &binary.code_objects);
        let mut code: Vec<_> = entries.map(|entry| (entry.target.clone(), entry.size)).collect();
        if let Some(reference) = &mut file.kpack {
            let archives = reference.find_archives(&source.path);
            // In a directory, the archives have lines of their own.
            for path in archives.iter().filter(|_| source.is_named()) {
                let within = |fault: Fault| fault.within(path_text(path));
                let bytes = Opened::at(path).and_then(|file| file.map()).map_err(within)?;
                let members = kpack::Archive::read(&bytes).map_err(within)?.members.into_iter();
                let own = members.filter(|member| reference.owns(&member.key));
                code.extend(own.map(|member| (member.target, member.size)));
            }
            reference.archives = archives.iter().map(|path| path_text(path)).collect();
        }
        Ok(Self {
            path: path_text(&source.path),
            is_named: source.is_named(),
            compiles_at_run_time: !file.has_code(),
            size: file.fat_binaries.iter().map(|binary| binary.size).sum(),
            targets: by_target(code),
            fat_binaries: file.fat_binaries,
            kpack: file.kpack,
        })
    }
}

impl Archive {
    pub fn describe(source: &Source, bytes: &[u8]) -> Result<Self, Fault> {
        let kpack::Archive { group, is_compressed, members, .. } = kpack::Archive::read(bytes)?;
        let keys: BTreeSet<&str> = members.iter().map(|member| member.key.as_str()).collect();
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
            targets: by_target(members.iter().map(|member| (member.target.clone(), member.size))),
            code_objects: members,
        })
    }
}

fn by_target(code: impl IntoIterator<Item = (Option<Target>, u64)>) -> Vec<TargetTotal> {
    let mut totals = BTreeMap::new();
    for (target, size) in code {
        let empty = TargetTotal { target: target.clone(), code_objects: 0, size: 0 };
        let total = totals.entry(target).or_insert(empty);
        total.code_objects += 1;
        total.size = total.size.saturating_add(size);
    }
    totals.into_values().collect()
}
