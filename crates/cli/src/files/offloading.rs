//! LLVM's `.llvm.offloading` section, which OpenMP and Clang's new offload driver write.
//!
//! It is a sequence of records. Each has a header and entries, of which version 1 has only one. An entry has a table of
//! key and value strings, and an image.

use std::ffi::CStr;

use hipshim_image::Target;

use super::problem::Fault;

const MAGIC: &[u8] = b"\x10\xff\x10\xad";
const HEADER_BYTES: usize = 32;
const ENTRY_BYTES: usize = 40;

/// The code for AMD GPUs, each with its target.
pub fn images(mut section: &[u8]) -> Result<Vec<(Target, &[u8])>, Fault> {
    let mut images = Vec::new();
    while let Some(padding) = section.iter().position(|&byte| byte != 0) {
        section = &section[padding..];
        let Some([version @ (1 | 2), 0, 0, 0, ..]) = section.strip_prefix(MAGIC) else {
            let what = "it has relocatable device code in a .llvm.offloading section that is newer than this hipshim";
            return Err(Fault::new("unknown-format", what));
        };
        let size = add_record(section, *version, &mut images);
        section =
            &section[size.ok_or_else(|| Fault::invalid("its .llvm.offloading section is malformed"))?..];
    }
    Ok(images)
}

/// Adds the images of the record that `section` starts with, and returns its size.
fn add_record<'a>(section: &'a [u8], version: u8, images: &mut Vec<(Target, &'a [u8])>) -> Option<usize> {
    let word = |bytes: &[u8], at: usize| Some(usize::from_le_bytes(*bytes.get(at..)?.first_chunk()?));
    let record = section.get(..word(section, 8).filter(|&size| size >= HEADER_BYTES)?)?;
    // From version 2, each string has its value's size too.
    let (entry_count, string_bytes) = if version == 1 { (1, 16) } else { (word(record, 24)?, 24) };
    for entry in
        record.get(word(record, 16)?..)?.get(..entry_count.checked_mul(ENTRY_BYTES)?)?.chunks(ENTRY_BYTES)
    {
        let image = record.get(word(entry, 24)?..)?.get(..word(entry, 32)?)?;
        for string in record.get(word(entry, 8)?..)?.chunks_exact(string_bytes).take(word(entry, 16)?) {
            if record.get(word(string, 0)?..)?.starts_with(b"arch\0") {
                let arch = CStr::from_bytes_until_nul(record.get(word(string, 8)?..)?).ok()?;
                images.extend(Target::parse(arch.to_str().ok()?).zip(Some(image)));
                break;
            }
        }
    }
    Some(record.len())
}
