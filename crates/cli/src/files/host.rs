//! The GPU code in programs, libraries and object files, from their headers alone.

use hipshim_image::{Container, Extent, Target, Unreadable, extent};
use hipshim_report::text_from_bytes;
use object::read::archive::ArchiveFile;
use object::read::elf::{FileHeader, SectionHeader};
use object::{LittleEndian as LE, elf};
use serde::Serialize;

use super::dependencies::Dependencies;
use super::device_code::{self, DeviceCode, container_name};
use super::kpack::Reference;
use super::offloading;
use super::problem::Fault;

/// With `-fgpu-rdc`, Clang gives each entry of an object file's bundle a section, named this and its id.
const ENTRY_SECTION: &[u8] = b"__CLANG_OFFLOAD_BUNDLE__";

#[derive(Default)]
pub struct HostFile<'a> {
    pub fat_binaries: Vec<FatBinary>,
    /// The images that hold machine code, each with its fat binary's offset. Unlinked code has none.
    pub images: Vec<(u64, &'a [u8])>,
    /// Where its code is, if that was moved to kpack archives.
    pub kpack: Option<Reference>,
}

/// The code of one source file, or of several that were linked, for each target. This is also its JSON format.
#[derive(Default, Serialize)]
pub struct FatBinary {
    /// In the file.
    pub offset: u64,
    pub size: u64,
    /// `sections` if each target's code has a section of its own, as with `-fgpu-rdc`.
    container: &'static str,
    pub compression: Option<String>,
    pub code_objects: Vec<DeviceCode>,
}

impl<'a> HostFile<'a> {
    /// Fails as another format if the file has no code for AMD GPUs, and does not compile any.
    pub fn read(file: &'a [u8]) -> Result<Self, Fault> {
        let mut host = Self::default();
        if file.starts_with(&object::archive::MAGIC) {
            let malformed = |error| Fault::invalid(format!("the static library is malformed: {error}"));
            for member in ArchiveFile::parse(file).map_err(malformed)?.members() {
                let member = member.map_err(malformed)?;
                host.add_elf(member.data(file).map_err(malformed)?, member.file_range().0)
                    .map_err(|fault| fault.within(text_from_bytes(member.name())))?;
            }
        } else {
            host.add_elf(file, 0)?;
        }
        host.fat_binaries.retain(|binary| !binary.code_objects.is_empty());
        if host.has_code() || Dependencies::read(file).is_some_and(|it| it.uses_hiprtc) {
            return Ok(host);
        }
        let has_cuda = sections(file)?.iter().any(|section| section.name == b".nv_fatbin");
        let what = if has_cuda { "CUDA code for NVIDIA's GPUs, and none" } else { "no code" };
        Err(Fault::other_format(format!("it is a file for the host, with {what} for an AMD GPU in it")))
    }

    /// If not, it compiles its kernels at run time.
    pub fn has_code(&self) -> bool {
        !self.fat_binaries.is_empty() || self.kpack.is_some()
    }

    fn add_elf(&mut self, file: &'a [u8], base: u64) -> Result<(), Fault> {
        let sections = sections(file)?;
        if let Some(reference) = sections.iter().find(|section| section.name == b".rocm_kpack_ref") {
            // What is left of `.hip_fatbin` in such a file is never read.
            self.kpack = Some(Reference::read(reference.data.clone()?)?);
            return Ok(());
        }
        let mut in_sections = FatBinary { container: "sections", ..FatBinary::default() };
        for Section { name, offset, data } in sections {
            let entries = if name == b".hip_fatbin" {
                self.add_bundles(data?, base + offset)?;
                continue;
            } else if name == b".llvm.offloading" {
                offloading::images(data?)?
            } else if let Some(id) = name.strip_prefix(ENTRY_SECTION) {
                let id = text_from_bytes(id);
                let target =
                    id.split_once("-amdhsa-").and_then(|(_, id)| Target::parse(id.trim_start_matches('-')));
                Vec::from_iter(target.zip(Some(data?)))
            } else {
                continue;
            };
            for (target, code) in entries {
                if in_sections.code_objects.is_empty() {
                    in_sections.offset = base + offset;
                }
                in_sections.size += code.len() as u64;
                let size = code.len() as u64;
                in_sections.code_objects.push(DeviceCode { target: Some(target), code_target: None, size });
                self.images.extend(code.starts_with(&elf::ELFMAG).then_some((in_sections.offset, code)));
            }
        }
        self.fat_binaries.push(in_sections);
        Ok(())
    }

    /// The linker joins the bundles of all object files, with zeros between them.
    fn add_bundles(&mut self, section: &'a [u8], base: u64) -> Result<(), Fault> {
        let mut at = 0;
        while let Some(padding) = section[at..].iter().position(|&byte| byte != 0) {
            at += padding;
            let offset = base + at as u64;
            let binary = bundle(&section[at..], offset)
                .map_err(|fault| fault.within(format_args!("the fat binary at byte {offset}")))?;
            self.images.push((offset, &section[at..][..binary.size as usize]));
            at += binary.size as usize;
            self.fat_binaries.push(binary);
        }
        Ok(())
    }
}

fn bundle(rest: &[u8], offset: u64) -> Result<FatBinary, Fault> {
    match extent(rest) {
        Extent::Exact { container, len } if len <= rest.len() as u64 => {
            let code_objects = device_code::of_image(&rest[..len as usize])?;
            let compression = match container {
                Container::Compressed { method, .. } => Some(method.to_string()),
                _ => None,
            };
            Ok(FatBinary {
                offset,
                size: len,
                container: container_name(container),
                compression,
                code_objects,
            })
        }
        Extent::Exact { len, .. } | Extent::AtLeast(len) => Err(Fault::new(
            "truncated-image",
            format!("the headers claim at least {len} bytes but the section has only {}", rest.len()),
        )),
        Extent::Opaque(why) => Err(Unreadable::from(why).into()),
    }
}

struct Section<'a> {
    name: &'a [u8],
    offset: u64,
    /// A section may end after its file does. That matters only if the section is read.
    data: Result<&'a [u8], Fault>,
}

/// The sections that have content. ROCm runs on 64-bit little-endian hosts alone, so other files have none.
fn sections(file: &[u8]) -> Result<Vec<Section<'_>>, Fault> {
    let header = elf::FileHeader64::<LE>::parse(file).ok();
    let Some(header) = header.filter(|header| header.is_little_endian() && header.e_type(LE) != elf::ET_CORE)
    else {
        return Ok(Vec::new());
    };
    if header.e_shoff(LE) == 0 && memchr::memmem::find(file, b"__hipRegisterFatBinary").is_some() {
        let what = "it is a HIP library or program with no section headers, as sstrip leaves it, so its GPU code cannot be found";
        return Err(Fault::new("unknown-format", what));
    }
    let has = file.len() as u64;
    let table_bytes = u64::from(header.e_shnum(LE)) * u64::from(header.e_shentsize(LE));
    let needs = header.e_shoff(LE).saturating_add(table_bytes);
    if needs > has {
        return Err(Fault::truncated(needs, has));
    }
    let table = header
        .sections(LE, file)
        .map_err(|error| Fault::invalid(format!("its sections are malformed: {error}")))?;
    let with_content = table.iter().filter_map(|section| {
        let (offset, size) = section.file_range(LE)?;
        let data = section.data(LE, file).map_err(|_| Fault::truncated(offset.saturating_add(size), has));
        Some(Section { name: table.section_name(LE, section).ok()?, offset, data })
    });
    Ok(with_content.collect())
}
