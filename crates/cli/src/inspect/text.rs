//! The output for people.

use std::io::{self, Write};

use hipshim_report::{Plain, count};
use hipshim_settings::Bytes;

use super::containers::{Archive, Host, Share};
use super::model::{File, Inventory, Kernargs, Kernel, Object};
use crate::output::{BAD, GOOD, STRONG, list, table};

/// Named files in full, then one line for each file from a directory, then equal files and totals.
pub fn inventory(out: &mut impl Write, inventory: &Inventory, with_totals: bool) -> io::Result<()> {
    let mut gap = "";
    let mut paragraph = |out: &mut dyn Write| write!(out, "{}", std::mem::replace(&mut gap, "\n"));
    let (mut images, mut containers) = (Vec::new(), Vec::new());
    for each in &inventory.files {
        if each.is_named {
            paragraph(out)?;
            file(out, each)?;
        } else {
            images.push(row(each));
        }
    }
    for each in &inventory.host_files {
        if each.is_named {
            paragraph(out)?;
            host(out, each)?;
        } else if each.kpack.is_some() {
            containers.push(["-", "-", "in kpack archives", &each.path].map(String::from));
        } else {
            containers.push(container_row(&each.path, each.size, each.fat_binaries.len(), &each.targets));
        }
    }
    for each in &inventory.kpack_archives {
        if each.is_named {
            paragraph(out)?;
            archive(out, each)?;
        } else {
            containers.push(container_row(&each.path, each.size, each.fat_binary_count, &each.targets));
        }
    }
    if !images.is_empty() {
        paragraph(out)?;
        images.insert(0, ["SIZE", "KERNELS", "SHAREABLE", "TARGETS", "FILE"].map(String::from));
        table(out, &images, &[0, 1])?;
    }
    if !containers.is_empty() {
        paragraph(out)?;
        containers.insert(0, ["SIZE", "FAT BINARIES", "TARGETS", "FILE"].map(String::from));
        table(out, &containers, &[0, 1])?;
    }
    for set in &inventory.duplicates {
        paragraph(out)?;
        let files = count(set.paths.len() as u64, "file");
        writeln!(out, "{STRONG}Equal content{STRONG:#}: {files} of {}, key {}", Bytes(set.size), set.key)?;
        set.paths.iter().try_for_each(|path| writeln!(out, "  {}", Plain(path)))?;
    }
    if with_totals {
        paragraph(out)?;
        totals(out, inventory)?;
    }
    Ok(())
}

fn row(file: &File) -> [String; 5] {
    let objects = &file.code_objects;
    let targets: Vec<_> = objects.iter().map(|object| object.target.as_deref().unwrap_or("?")).collect();
    [
        Bytes(file.size).to_string(),
        objects.iter().map(|object| object.kernel_count).max().unwrap_or(0).to_string(),
        (if file.shareable { "yes" } else { "no" }).into(),
        brief_targets(&targets),
        file.path.clone(),
    ]
}

fn container_row(path: &str, size: u64, fat_binaries: usize, shares: &[Share]) -> [String; 4] {
    let targets: Vec<_> = shares.iter().map(|share| share.target.as_deref().unwrap_or("?")).collect();
    [Bytes(size).to_string(), fat_binaries.to_string(), brief_targets(&targets), path.into()]
}

fn brief_targets(targets: &[&str]) -> String {
    match targets {
        [first, _, _, _, ..] => format!("{first} and {} more", targets.len() - 1),
        _ => targets.join(","),
    }
}

fn host(out: &mut impl Write, host: &Host) -> io::Result<()> {
    writeln!(out, "{STRONG}{}{STRONG:#}", Plain(&host.path))?;
    if let Some(kpack) = &host.kpack {
        writeln!(out, "  container  host file, with its code in kpack archives as {}", Plain(&kpack.name))?;
        writeln!(out, "  searches   {}", Plain(&list(&kpack.search_paths)))?;
        if kpack.archives.is_empty() {
            writeln!(out, "  archive    {BAD}none found{BAD:#}")?;
        }
        kpack.archives.iter().try_for_each(|path| writeln!(out, "  archive    {}", Plain(path)))?;
    } else {
        let total = host.fat_binaries.len();
        let compressed = host.fat_binaries.iter().filter(|binary| binary.compression.is_some()).count();
        let noun = if total == 1 { "fat binary" } else { "fat binaries" };
        writeln!(
            out,
            "  container  host file, {total} {noun} ({compressed} compressed), {}",
            Bytes(host.size)
        )?;
    }
    shares(out, &host.targets)
}

fn archive(out: &mut impl Write, archive: &Archive) -> io::Result<()> {
    writeln!(out, "{STRONG}{}{STRONG:#}", Plain(&archive.path))?;
    let method = archive.compression.unwrap_or("not compressed");
    writeln!(out, "  container  kpack archive ({method}), {}", Bytes(archive.size))?;
    writeln!(out, "  group      {}", Plain(&archive.group))?;
    archive.host_files.iter().try_for_each(|name| writeln!(out, "  code of    {}", Plain(name)))?;
    shares(out, &archive.targets)
}

fn shares(out: &mut impl Write, shares: &[Share]) -> io::Result<()> {
    if shares.is_empty() {
        return Ok(());
    }
    let row = |share: &Share| {
        let target = format!("  {}", share.target.as_deref().unwrap_or("unknown"));
        [target, share.code_objects.to_string(), Bytes(share.size).to_string()]
    };
    let heading = ["  TARGET", "CODE OBJECTS", "SIZE"].map(String::from);
    writeln!(out)?;
    table(out, &Vec::from_iter([heading].into_iter().chain(shares.iter().map(row))), &[1, 2])
}

fn totals(
    out: &mut impl Write,
    Inventory { files, host_files, kpack_archives, duplicates, skipped, errors, .. }: &Inventory,
) -> io::Result<()> {
    let bytes = Bytes(files.iter().map(|file| file.size).sum());
    let shareable = files.iter().filter(|file| file.shareable).count();
    write!(out, "{}, {bytes}, {shareable} shareable", count(files.len() as u64, "image"))?;
    match duplicates.iter().map(|set| set.paths.len() as u64 - 1).sum() {
        0 => write!(out, "; no duplicates")?,
        copies => {
            let surplus = Bytes(duplicates.iter().map(|set| set.surplus_bytes()).sum());
            write!(out, "; {}, {surplus}", count(copies, "duplicate"))?;
        }
    }
    for (number, noun) in [(host_files.len(), "host file"), (kpack_archives.len(), "kpack archive")] {
        if number > 0 {
            write!(out, "; {}", count(number as u64, noun))?;
        }
    }
    if !errors.is_empty() {
        write!(out, "; {BAD}{}{BAD:#}", count(errors.len() as u64, "bad file"))?;
    }
    if *skipped > 0 {
        write!(out, "; {} skipped", count(*skipped, "other file"))?;
    }
    writeln!(out)
}

fn file(out: &mut impl Write, file: &File) -> io::Result<()> {
    writeln!(out, "{STRONG}{}{STRONG:#}", Plain(&file.path))?;
    write!(out, "  container  {}, {}", file.format, Bytes(file.size))?;
    if let Some(compression) = &file.compression {
        write!(out, ", {} decompressed", Bytes(compression.inflated_size))?;
    }
    writeln!(out, "\n  key        {}", file.key)?;
    let (style, answer) = if file.shareable { (GOOD, "yes") } else { (STRONG, "no") };
    writeln!(out, "  shareable  {style}{answer}{style:#}: {}", file.reason)?;
    file.code_objects.iter().try_for_each(|code| object(out, code))
}

fn object(out: &mut impl Write, object: &Object) -> io::Result<()> {
    let target = object.target.as_deref().or(object.bundle_id.as_deref()).unwrap_or("unknown target");
    write!(out, "\n  {STRONG}{}{STRONG:#}: ", Plain(target))?;
    let size = Bytes(object.size);
    match object.code_object_version {
        None => return writeln!(out, "{size}, not machine code"),
        Some(2) => return writeln!(out, "code object v2, {size}, too old to read"),
        Some(version) => {
            writeln!(out, "code object v{version}, {size}, {}", count(object.kernel_count, "kernel"))?
        }
    }
    if let Some(actual) = &object.code_target {
        writeln!(out, "    {BAD}label and code differ{BAD:#}: the code is for {actual}")?;
    }
    if let Some(symbol) = &object.undefined_symbol {
        writeln!(out, "    undefined symbol {}", name(symbol))?;
    }
    if let Some(reason) = &object.eager_reason {
        writeln!(out, "    never loaded lazily: {reason}")?;
    }
    if let Some(slicing) = object.slicing.as_ref().filter(|_| object.kernel_count > 0) {
        writeln!(out, "    {} can be sliced", count(slicing.sliceable, "kernel"))?;
        for refusal in &slicing.refused {
            writeln!(out, "    {} cannot: {}", count(refusal.kernels, "kernel"), refusal.reason)?;
        }
    }
    for variable in &object.variables {
        writeln!(out, "    variable {}, {}", name(&variable.name), Bytes(variable.size))?;
    }
    for function in &object.functions {
        writeln!(out, "    function {}, not a kernel", name(function))?;
    }
    object.kernels.iter().flatten().try_for_each(|each| kernel(out, each))
}

fn kernel(out: &mut impl Write, kernel: &Kernel) -> io::Result<()> {
    writeln!(out, "    kernel {}", name(&kernel.name))?;
    if let Some(id) = kernel.unsliceable {
        writeln!(out, "      not sliced {id}")?;
    }
    write!(out, "      registers  {} VGPR, {} AGPR, {} SGPR", kernel.vgprs, kernel.agprs, kernel.sgprs)?;
    if kernel.vgpr_spills > 0 || kernel.sgpr_spills > 0 {
        write!(out, "; spills {} VGPR, {} SGPR", kernel.vgpr_spills, kernel.sgpr_spills)?;
    }
    let (lds, scratch) = (kernel.lds_size, kernel.scratch_size);
    writeln!(out, "\n      memory     {lds} bytes of LDS, {scratch} bytes of scratch")?;
    writeln!(
        out,
        "      workgroup  up to {}, in waves of {}",
        kernel.max_workgroup_size, kernel.wavefront_size
    )?;
    kernargs(out, &kernel.kernargs)
}

fn kernargs(out: &mut impl Write, kernargs: &Kernargs) -> io::Result<()> {
    writeln!(
        out,
        "      kernargs   {} bytes declared, reserve {}",
        kernargs.declared_size, kernargs.reserve_size
    )?;
    if let Some(block) = kernargs.implicit_block.as_ref().filter(|_| kernargs.partial_implicit_suffix) {
        let mark = format!("{STRONG}partial implicit suffix{STRONG:#}");
        writeln!(
            out,
            "                 {mark}: the whole block would span {} to {}",
            block.start, block.end
        )?;
    }
    if !kernargs.arguments.is_empty() {
        writeln!(out, "                 offset  size  kind")?;
    }
    for argument in &kernargs.arguments {
        write!(
            out,
            "                 {:>6} {:>5}  {}",
            argument.offset,
            argument.size,
            Plain(&argument.kind)
        )?;
        if !argument.name.is_empty() {
            write!(out, " ({})", Plain(&argument.name))?;
        }
        writeln!(out)?;
    }
    Ok(())
}

/// The name that lookups take, and after it the name in the source, if that differs.
fn name(symbol: &str) -> String {
    let source = demangled(symbol).map(|source| format!(" = {}", Plain(&source)));
    format!("{STRONG}{}{STRONG:#}{}", Plain(symbol), source.unwrap_or_default())
}

pub fn demangled(symbol: &str) -> Option<String> {
    // Without the prefix, a kernel named `f` would read as the type `float`.
    cpp_demangle::Symbol::new(symbol.starts_with("_Z").then_some(symbol)?).ok()?.demangle().ok()
}
