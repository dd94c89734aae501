//! Small host files, kpack archives and wheels.

use std::io::{Cursor, Write};

use hipshim_image::fixtures::{self, Spec};
use serde_json::json;
use zip::write::SimpleFileOptions;

pub fn code(target: &str, kernel: &str) -> Vec<u8> {
    match target {
        "amdgcnspirv" => b"\x03\x02\x23\x07".into(),
        _ => Spec { kernels: &[kernel], target, ..Spec::default() }.build(),
    }
}

pub fn bundle(targets: &[&str], kernel: &str) -> Vec<u8> {
    let code: Vec<_> = targets.iter().map(|target| code(target, kernel)).collect();
    fixtures::bundle(&targets.iter().copied().zip(code.iter().map(Vec::as_slice)).collect::<Vec<_>>())
}

/// A library with one fat binary for these targets.
pub fn built_for(targets: &[&str]) -> Vec<u8> {
    library(&[&bundle(targets, "answer")])
}

/// As the linker leaves them: each on a page of its own.
pub fn library(fat_binaries: &[&[u8]]) -> Vec<u8> {
    let mut section = Vec::new();
    for binary in fat_binaries {
        section.resize(section.len().next_multiple_of(4096), 0);
        section.extend(*binary);
    }
    host(&[(".hip_fatbin", &section)])
}

/// An x86-64 shared library of these sections.
pub fn host(sections: &[(&str, &[u8])]) -> Vec<u8> {
    let names =
        sections.iter().fold(String::from("\0"), |names, (name, _)| names + name + "\0") + ".shstrtab\0";
    let (mut file, mut table, mut name_offset) = (vec![0; 64], vec![0; 64], 1);
    for (name, data) in sections.iter().chain([&(".shstrtab", names.as_bytes())]) {
        let kind = if *name == ".shstrtab" { 3 } else { 1 };
        table.extend(words(&[name_offset | kind << 32, 0, 0, file.len() as u64, data.len() as u64, 0, 1, 0]));
        name_offset += name.len() as u64 + 1;
        file.extend(*data);
    }
    file.resize(file.len().next_multiple_of(8), 0);
    let (count, at) = (sections.len() as u64 + 2, file.len() as u64);
    let fields = [0, 3 | 62 << 16 | 1 << 32, 0, 0, at, 64 << 32, 64 << 16 | count << 32 | (count - 1) << 48];
    file[..64].copy_from_slice(&[b"\x7fELF\x02\x01\x01\0".to_vec(), words(&fields)].concat());
    [file, table].concat()
}

fn words(words: &[u64]) -> Vec<u8> {
    words.iter().flat_map(|word| word.to_le_bytes()).collect()
}

pub fn static_library(members: &[&[u8]]) -> Vec<u8> {
    let mut file = b"!<arch>\n".to_vec();
    for (index, member) in members.iter().enumerate() {
        writeln!(file, "{:<16}{:<32}{:<10}`", format!("{index}.o/"), 0, member.len()).unwrap();
        file.extend(*member);
    }
    file
}

/// One record of a `.llvm.offloading` section.
pub fn offloading(arch: &str, image: &[u8]) -> Vec<u8> {
    let strings = format!("arch\0{arch}\0");
    let (image_at, image_size) = (88 + strings.len() as u64, image.len() as u64);
    let fields = words(&[image_at + image_size, 32, 40, 0, 72, 1, image_at, image_size, 88, 93]);
    [b"\x10\xff\x10\xad\x01\0\0\0", &fields[..], strings.as_bytes(), image].concat()
}

/// A record of version 2, with an entry for each target. Each takes 128 bytes for its string, its text and its bitcode.
pub fn offloading_2(targets: &[&str]) -> Vec<u8> {
    let count = targets.len() as u64;
    let place = |index: u64| 32 + 40 * count + 128 * index;
    let mut record = [b"\x10\xff\x10\xad\x02\0\0\0", &words(&[place(count), 32, count])[..]].concat();
    (0..count).for_each(|index| record.extend(words(&[0, place(index), 1, place(index) + 64, 64])));
    for (index, target) in (0..).zip(targets) {
        record.extend(words(&[place(index) + 24, place(index) + 29, target.len() as u64]));
        record.extend(format!("arch\0{target}").bytes());
        record.resize(place(index + 1) as usize, 0);
    }
    record
}

/// A library whose code is in kpack archives, with its old section zeroed.
pub fn kpack_library(name: &str, search_path: &str) -> Vec<u8> {
    let reference = json!({"kpack_search_paths": [search_path], "kernel_name": name});
    host(&[(".hip_fatbin", &[0; 64]), (".rocm_kpack_ref", &rmp_serde::to_vec(&reference).unwrap())])
}

/// Each key and target gets a code object with the kernel `packed`.
pub fn kpack(members: &[(&str, &str)], is_compressed: bool) -> Vec<u8> {
    let mut file = vec![0; 64];
    let scheme = if is_compressed { "zstd-per-kernel" } else { "none" };
    let mut contents = json!({"group_name": "blas", "compression_scheme": scheme, "zstd_offset": 64});
    let mut blobs = Vec::new();
    file.extend(is_compressed.then_some((members.len() as u32).to_le_bytes()).iter().flatten());
    for (ordinal, (key, target)) in members.iter().enumerate() {
        let code = code(target, "packed");
        contents["toc"][key][target] =
            json!({"type": "hsaco", "ordinal": ordinal, "original_size": code.len()});
        if is_compressed {
            let frame = zstd::encode_all(&code[..], 1).unwrap();
            file.extend((frame.len() as u32).to_le_bytes().iter().chain(&frame));
        } else {
            blobs.push(json!({"offset": file.len(), "size": code.len()}));
            file.extend(code);
        }
    }
    contents["blobs"] = blobs.into();
    let header = [b"KPAK\x01\0\0\0".to_vec(), words(&[file.len() as u64])].concat();
    file[..16].copy_from_slice(&header);
    [file, rmp_serde::to_vec(&contents).unwrap()].concat()
}

pub fn wheel(files: &[(&str, &[u8])]) -> Vec<u8> {
    let mut writer = zip::ZipWriter::new(Cursor::new(Vec::new()));
    for (name, bytes) in files {
        writer.start_file(*name, SimpleFileOptions::default()).unwrap();
        writer.write_all(bytes).unwrap();
    }
    writer.finish().unwrap().into_inner()
}
