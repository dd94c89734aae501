//! The output for people.

use std::io::{self, Write};

use hipshim_report::{Plain, count};
use hipshim_settings::Bytes;

use super::Inventory;
use super::model::{File, Kernargs, Kernel, Object};
use crate::output::{BAD, GOOD, STRONG};

/// Named files in full, then one line for each file from a folder, then equal files and totals.
pub fn inventory(out: &mut impl Write, inventory: &Inventory, has_folder: bool) -> io::Result<()> {
    let (named, found): (Vec<_>, Vec<_>) = inventory.files.iter().partition(|file| file.is_named);
    let mut gap = "";
    let mut paragraph = |out: &mut dyn Write| write!(out, "{}", std::mem::replace(&mut gap, "\n"));
    for named in named {
        paragraph(out)?;
        file(out, named)?;
    }
    if !found.is_empty() {
        paragraph(out)?;
        let heading = ["SIZE", "KERNELS", "SHAREABLE", "TARGETS", "FILE"].map(String::from);
        let rows: Vec<_> = [heading].into_iter().chain(found.into_iter().map(row)).collect();
        table(out, &rows, &[0, 1])?;
    }
    for set in &inventory.duplicates {
        paragraph(out)?;
        let files = count(set.paths.len() as u64, "file");
        writeln!(out, "{STRONG}Equal content{STRONG:#}: {files} of {}, key {}", Bytes(set.size), set.key)?;
        set.paths.iter().try_for_each(|path| writeln!(out, "  {}", Plain(path)))?;
    }
    if has_folder {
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
        match targets[..] {
            [first, _, _, _, ..] => format!("{first} and {} more", targets.len() - 1),
            _ => targets.join(","),
        },
        file.path.clone(),
    ]
}

fn totals(
    out: &mut impl Write,
    Inventory { files, duplicates, skipped, errors, .. }: &Inventory,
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
        write!(out, ", {} inflated", Bytes(compression.inflated_size))?;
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
    if let Some(reason) = &object.eager_reason {
        writeln!(out, "    never loaded lazily: {reason}")?;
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

/// Columns as wide as their widest cell. `numeric` lists those that are aligned to the right.
pub fn table<const N: usize>(
    out: &mut impl Write,
    rows: &[[String; N]],
    numeric: &[usize],
) -> io::Result<()> {
    let rows: Vec<_> = rows.iter().map(|row| row.each_ref().map(|cell| Plain(cell).to_string())).collect();
    let widths: [usize; N] =
        std::array::from_fn(|column| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0));
    for row in &rows {
        for (column, (cell, width)) in row.iter().zip(widths).enumerate() {
            match column {
                _ if column == N - 1 => writeln!(out, "{cell}")?,
                _ if numeric.contains(&column) => write!(out, "{cell:>width$}  ")?,
                _ => write!(out, "{cell:<width$}  ")?,
            }
        }
    }
    Ok(())
}
