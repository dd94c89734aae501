//! kpack archives, in which ROCm keeps the GPU code of its libraries apart from them, one archive for each
//! target.
//!
//! An archive is a magic, a version, the offset of its table of contents, the code objects, and that table
//! in MessagePack. A library names its archives in a section of its own.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::env;
use std::io::Read;
use std::path::{Path, PathBuf};

use hipshim_image::{Target, limits};
use serde::{Deserialize, Serialize};

use super::problem::Fault;
use super::walk::list_directory;

pub const MAGIC: &[u8] = b"KPAK";
const HEADER_BYTES: usize = 16;
/// In a search path, the runtime puts the device's target in place of this.
const PLACEHOLDER: &str = "@GFXARCH@";

#[derive(Deserialize)]
struct TableOfContents {
    #[serde(default)]
    group_name: String,
    /// By fat binary, then by target.
    toc: BTreeMap<String, BTreeMap<String, TocEntry>>,
    compression_scheme: String,
    #[serde(default)]
    blobs: Vec<Blob>,
    #[serde(default)]
    zstd_offset: usize,
}

#[derive(Deserialize)]
struct TocEntry {
    ordinal: usize,
    original_size: u64,
}

#[derive(Deserialize)]
struct Blob {
    offset: usize,
    size: usize,
}

pub struct Archive<'a> {
    pub group: String,
    pub is_compressed: bool,
    pub members: Vec<Member>,
    blobs: Vec<&'a [u8]>,
}

/// One fat binary's code for one target. This is also its JSON format.
#[derive(Serialize)]
pub struct Member {
    /// The name of a host file, `#`, and the index of one of its fat binaries.
    pub key: String,
    pub target: Option<Target>,
    pub size: u64,
    #[serde(skip)]
    ordinal: usize,
}

impl<'a> Archive<'a> {
    pub fn read(file: &'a [u8]) -> Result<Self, Fault> {
        let has = file.len() as u64;
        let header = file.first_chunk::<HEADER_BYTES>().ok_or(Fault::truncated(HEADER_BYTES as u64, has))?;
        let [_, _, _, _, v0, v1, v2, v3, offset @ ..] = *header;
        let (version, offset) = (u32::from_le_bytes([v0, v1, v2, v3]), u64::from_le_bytes(offset));
        if version != 1 {
            return Err(Fault::new("unknown-format", format!("it is a kpack archive of version {version}")));
        }
        if offset >= has {
            return Err(Fault::truncated(offset.saturating_add(1), has));
        }
        let contents: TableOfContents = rmp_serde::from_slice(&file[offset as usize..]).map_err(|error| {
            Fault::invalid(format!("its table of contents is truncated or malformed: {error}"))
        })?;

        let (is_compressed, blobs) = match contents.compression_scheme.as_str() {
            "none" => {
                (false, contents.blobs.iter().map(|blob| file.get(blob.offset..)?.get(..blob.size)).collect())
            }
            "zstd-per-kernel" => (true, file.get(contents.zstd_offset..).and_then(frames)),
            other => {
                return Err(Fault::new("unknown-format", format!("its compression \"{other}\" is unknown")));
            }
        };
        let out_of_range = || Fault::invalid("its table of contents refers to code that is not there");
        let blobs: Vec<&[u8]> = blobs.ok_or_else(out_of_range)?;
        let mut members = Vec::new();
        for (key, by_target) in contents.toc {
            for (target, TocEntry { ordinal, original_size }) in by_target {
                blobs.get(ordinal).ok_or_else(out_of_range)?;
                let target = Target::parse(&target);
                members.push(Member { key: key.clone(), target, size: original_size, ordinal });
            }
        }
        Ok(Self { group: contents.group_name, is_compressed, members, blobs })
    }

    pub fn code(&self, member: &Member) -> Result<Cow<'a, [u8]>, Fault> {
        if !self.is_compressed {
            return Ok(self.blobs[member.ordinal].into());
        }
        if member.size > limits::IMAGE_BYTES {
            return Err(Fault::new("past-limit", format!("it is over {} GiB", limits::IMAGE_BYTES >> 30)));
        }
        let mut code = Vec::new();
        let decoder = zstd::Decoder::with_buffer(self.blobs[member.ordinal]).ok();
        match decoder.and_then(|decoder| decoder.take(member.size + 1).read_to_end(&mut code).ok()) {
            Some(size) if size as u64 == member.size => Ok(code.into()),
            _ => Err(Fault::invalid("the compressed data is corrupt or does not match its size")),
        }
    }
}

/// A count, then each zstd frame after its size.
fn frames(mut bytes: &[u8]) -> Option<Vec<&[u8]>> {
    fn number(bytes: &mut &[u8]) -> Option<usize> {
        Some(u32::from_le_bytes(bytes.split_off(..4)?.try_into().ok()?) as usize)
    }
    (0..number(&mut bytes)?).map(|_| number(&mut bytes).and_then(|size| bytes.split_off(..size))).collect()
}

/// The section in which a host file names its archives. It serialises as `hipshim inspect` shows it.
#[derive(Deserialize, Serialize)]
pub struct Reference {
    /// What the archives call the file.
    #[serde(rename(deserialize = "kernel_name"))]
    pub name: String,
    /// Relative to the file.
    #[serde(rename(deserialize = "kpack_search_paths"))]
    pub search_paths: Vec<String>,
    /// The archives that `inspect` found at those paths.
    #[serde(skip_deserializing)]
    pub archives: Vec<String>,
}

impl Reference {
    pub fn read(section: &[u8]) -> Result<Self, Fault> {
        rmp_serde::from_slice(section)
            .map_err(|error| Fault::invalid(format!("its reference to kpack archives is malformed: {error}")))
    }

    pub fn owns(&self, key: &str) -> bool {
        key.strip_prefix(&self.name).is_some_and(|index| index.is_empty() || index.starts_with('#'))
    }

    /// The archives that the runtime might open for `binary`, whatever the device.
    pub fn find_archives(&self, binary: &Path) -> Vec<PathBuf> {
        let listed = |variable| {
            let list = env::var_os(variable).filter(|list| !list.is_empty())?;
            Some(Vec::from_iter(env::split_paths(&list)))
        };
        let paths = listed("ROCM_KPACK_PATH").unwrap_or_else(|| {
            let binary = binary.canonicalize().unwrap_or_else(|_| binary.to_owned());
            let own = self.search_paths.iter().flat_map(|path| expand(&binary.with_file_name(path)));
            listed("ROCM_KPACK_PATH_PREFIX").into_iter().flatten().chain(own).collect()
        });
        paths.iter().filter(|path| path.is_file()).filter_map(|path| path.canonicalize().ok()).collect()
    }
}

/// The paths that `pattern` gives for the targets that are on the disk.
fn expand(pattern: &Path) -> Vec<PathBuf> {
    let has_placeholder =
        |path: &&Path| path.file_name().is_some_and(|name| name.to_string_lossy().contains(PLACEHOLDER));
    let Some(variable) = pattern.ancestors().find(has_placeholder) else { return vec![pattern.to_owned()] };
    let rest = pattern.strip_prefix(variable).unwrap_or(pattern);
    let siblings = variable.parent().map(list_directory).unwrap_or_default();
    let matching = siblings.iter().filter(|path| is_expansion(path, variable));
    matching.map(|path| path.iter().chain(rest).collect()).collect()
}

/// Whether `path` is `pattern`, with some target in place of the placeholder.
pub fn is_expansion(path: &Path, pattern: &Path) -> bool {
    let (path, pattern) = (path.to_string_lossy(), pattern.to_string_lossy());
    let Some((before, after)) = pattern.split_once(PLACEHOLDER) else { return path == pattern };
    path.strip_prefix(before).and_then(|rest| rest.strip_suffix(after)).and_then(Target::parse).is_some()
}
