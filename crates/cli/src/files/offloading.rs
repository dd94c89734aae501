//! LLVM's `.llvm.offloading` section, which OpenMP and Clang's new offload driver write.
//!
//! It is a sequence of records. Each has a header, one entry, a table of key and value strings, and an image.

use std::ffi::CStr;

use hipshim_image::Target;

use super::problem::Fault;

const MAGIC: &[u8] = b"\x10\xff\x10\xad";
const HEADER_BYTES: usize = 32;

/// The code for AMD GPUs, each with its target.
pub fn images(mut section: &[u8]) -> Result<Vec<(Target, &[u8])>, Fault> {
    let mut images = Vec::new();
    while let Some(padding) = section.iter().position(|&byte| byte != 0) {
        section = &section[padding..];
        if section.strip_prefix(MAGIC).is_none_or(|rest| !rest.starts_with(&1u32.to_le_bytes())) {
            return Err(Fault::new("unknown-format", "its .llvm.offloading section is not of version 1"));
        }
        let (size, arch, image) =
            record(section).ok_or_else(|| Fault::invalid("its .llvm.offloading section is malformed"))?;
        images.extend(Target::parse(arch).zip(Some(image)));
        section = &section[size..];
    }
    Ok(images)
}

/// The size, architecture and image of the record that `section` starts with.
fn record(section: &[u8]) -> Option<(usize, &str, &[u8])> {
    let word = |bytes: &[u8], at: usize| Some(usize::from_le_bytes(*bytes.get(at..)?.first_chunk()?));
    let record = section.get(..word(section, 8).filter(|&size| size >= HEADER_BYTES)?)?;
    let entry = record.get(word(record, 16)?..)?;
    let image = record.get(word(entry, 24)?..)?.get(..word(entry, 32)?)?;
    let pairs = record.get(word(entry, 8)?..)?.chunks_exact(16).take(word(entry, 16)?);
    for pair in pairs {
        if record.get(word(pair, 0)?..)?.starts_with(b"arch\0") {
            let arch = CStr::from_bytes_until_nul(record.get(word(pair, 8)?..)?).ok()?;
            return Some((record.len(), arch.to_str().ok()?, image));
        }
    }
    Some((record.len(), "", image))
}
