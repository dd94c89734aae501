//! The output for people.

use std::io::{self, Write};

use hipshim_image::{Resources, Target};
use hipshim_report::{Plain, Spelling, count, demangled};
use hipshim_settings::Bytes;

use super::containers::{Archive, Host, TargetTotal};
use super::model::{Argument, File, Inventory, Kernargs, Kernel, Object};
use crate::output::{BAD, GOOD, STRONG, list, table};

/// Named files in full, then one line for each file from a directory, then equal files and totals.
pub fn inventory(out: &mut dyn Write, inventory: &Inventory, with_totals: bool) -> io::Result<()> {
    let (files, hosts, archives) = (&inventory.files, &inventory.host_files, &inventory.kpack_archives);
    let mut gap = "";
    // A blank line goes between paragraphs, and an empty paragraph is left out.
    let mut paragraph = |write: &dyn Fn(&mut dyn Write) -> io::Result<()>| {
        let mut text = Vec::new();
        write(&mut text)?;
        let gap = if text.is_empty() { "" } else { std::mem::replace(&mut gap, "\n") };
        out.write_all(&[gap.as_bytes(), &text].concat())
    };
    files.iter().filter(|it| it.is_named).try_for_each(|it| paragraph(&|out| file(out, it)))?;
    hosts.iter().filter(|it| it.is_named).try_for_each(|it| paragraph(&|out| host(out, it)))?;
    archives.iter().filter(|it| it.is_named).try_for_each(|it| paragraph(&|out| archive(out, it)))?;
    paragraph(&|out| {
        let rows = files.iter().filter(|it| !it.is_named).map(row);
        titled_table(out, ["SIZE", "KERNELS", "SHAREABLE", "FILE", "TARGETS"], rows, &[(0, 0), (1, 0)])
    })?;
    paragraph(&|out| {
        let hosts = hosts.iter().filter(|it| !it.is_named).map(|it| match it.kpack {
            Some(_) => ["-", "-", &it.path, "in kpack archives"].map(String::from),
            None if it.compiles_at_run_time => ["-", "-", &it.path, "compiled at run time"].map(String::from),
            None => container_row(&it.path, it.size, it.fat_binaries.len(), &it.targets),
        });
        let archives = archives.iter().filter(|it| !it.is_named);
        let archives = archives.map(|it| container_row(&it.path, it.size, it.fat_binary_count, &it.targets));
        titled_table(
            out,
            ["SIZE", "FAT BINARIES", "FILE", "TARGETS"],
            hosts.chain(archives),
            &[(0, 0), (1, 0)],
        )
    })?;
    for set in &inventory.duplicates {
        paragraph(&|out| {
            let files = count(set.paths.len() as u64, "file");
            writeln!(
                out,
                "{STRONG}Equal content{STRONG:#}: {files} of {}, key {}",
                Bytes(set.size),
                set.key
            )?;
            set.paths.iter().try_for_each(|path| writeln!(out, "  {}", Plain(path)))
        })?;
    }
    if with_totals { paragraph(&|out| totals(out, inventory)) } else { Ok(()) }
}

fn row(file: &File) -> [String; 5] {
    let objects = &file.code_objects;
    [
        Bytes(file.size).to_string(),
        objects.iter().map(|object| object.kernel_count).max().unwrap_or(0).to_string(),
        (if file.shareable { "yes" } else { "no" }).into(),
        file.path.clone(),
        target_list(objects.iter().map(|object| &object.target)),
    ]
}

fn container_row(path: &str, size: u64, fat_binaries: usize, totals: &[TargetTotal]) -> [String; 4] {
    let targets = target_list(totals.iter().map(|total| &total.target));
    [Bytes(size).to_string(), fat_binaries.to_string(), path.into(), targets]
}

fn target_list<'a>(targets: impl Iterator<Item = &'a Option<Target>>) -> String {
    let names: Vec<_> = targets.map(|target| target.as_ref().map_or("?".into(), Target::to_string)).collect();
    names.join(",")
}

fn host(out: &mut dyn Write, host: &Host) -> io::Result<()> {
    writeln!(out, "{STRONG}{}{STRONG:#}", Plain(&host.path))?;
    if let Some(kpack) = &host.kpack {
        writeln!(out, "  container  host file, with its code in kpack archives as {}", Plain(&kpack.name))?;
        writeln!(out, "  searches   {}", Plain(&list(&kpack.search_paths)))?;
        if kpack.archives.is_empty() {
            writeln!(out, "  archive    {BAD}none found{BAD:#}")?;
        }
        kpack.archives.iter().try_for_each(|path| writeln!(out, "  archive    {}", Plain(path)))?;
    } else if host.compiles_at_run_time {
        writeln!(out, "  container  host file, whose kernels are compiled at run time")?;
    } else {
        let total = count(host.fat_binaries.len() as u64, "fat binary");
        let compressed = host.fat_binaries.iter().filter(|binary| binary.compression.is_some()).count();
        writeln!(out, "  container  host file, {total} ({compressed} compressed), {}", Bytes(host.size))?;
    }
    target_table(out, &host.targets)
}

fn archive(out: &mut dyn Write, archive: &Archive) -> io::Result<()> {
    writeln!(out, "{STRONG}{}{STRONG:#}", Plain(&archive.path))?;
    let method = archive.compression.unwrap_or("not compressed");
    writeln!(out, "  container  kpack archive ({method}), {}", Bytes(archive.size))?;
    writeln!(out, "  group      {}", Plain(&archive.group))?;
    archive.host_files.iter().try_for_each(|name| writeln!(out, "  code of    {}", Plain(name)))?;
    target_table(out, &archive.targets)
}

fn target_table(out: &mut dyn Write, totals: &[TargetTotal]) -> io::Result<()> {
    let row = |total: &TargetTotal| {
        let target = total.target.as_ref().map_or("unknown".into(), Target::to_string);
        [format!("  {target}"), total.code_objects.to_string(), Bytes(total.size).to_string()]
    };
    if !totals.is_empty() {
        writeln!(out)?;
    }
    titled_table(out, ["  TARGET", "CODE OBJECTS", "SIZE"], totals.iter().map(row), &[(1, 0), (2, 0)])
}

fn totals(
    out: &mut dyn Write,
    Inventory { files, host_files, kpack_archives, duplicates, skipped, errors, .. }: &Inventory,
) -> io::Result<()> {
    let total = |sizes: Vec<u64>, noun| {
        let bytes = Some(sizes.iter().sum())
            .filter(|&bytes| bytes > 0)
            .map(|bytes| format!(" with {} of code", Bytes(bytes)));
        (!sizes.is_empty()).then(|| count(sizes.len() as u64, noun) + &bytes.unwrap_or_default())
    };
    let images = total(files.iter().map(|it| it.size).collect(), "image").map(|images| {
        let shareable = files.iter().filter(|file| file.shareable).count();
        let copies = match duplicates.iter().map(|set| set.paths.len() as u64 - 1).sum() {
            0 => "no duplicates".into(),
            copies => format!(
                "{}, {}",
                count(copies, "duplicate"),
                Bytes(duplicates.iter().map(|set| set.surplus_bytes()).sum())
            ),
        };
        format!("{images}, {shareable} shareable; {copies}")
    });
    let with_code = [
        images,
        total(host_files.iter().map(|it| it.size).collect(), "host file"),
        total(kpack_archives.iter().map(|it| it.size).collect(), "kpack archive"),
    ];
    let is_empty = with_code.iter().all(Option::is_none) && errors.is_empty();
    let rest = [
        is_empty.then(|| "no GPU code".into()),
        (!errors.is_empty()).then(|| format!("{BAD}{}{BAD:#}", count(errors.len() as u64, "bad file"))),
        (*skipped > 0).then(|| format!("{} skipped", count(*skipped, "other file"))),
    ];
    writeln!(out, "{}", Vec::from_iter(with_code.into_iter().chain(rest).flatten()).join("; "))
}

fn file(out: &mut dyn Write, file: &File) -> io::Result<()> {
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

fn object(out: &mut dyn Write, object: &Object) -> io::Result<()> {
    let target = object.target.as_ref().map(Target::to_string).or(object.bundle_id.clone());
    write!(out, "\n  {STRONG}{}{STRONG:#}: ", Plain(target.as_deref().unwrap_or("unknown target")))?;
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

fn kernel(out: &mut dyn Write, kernel: &Kernel) -> io::Result<()> {
    writeln!(out, "    kernel {}", name(&kernel.name))?;
    if let Some(id) = kernel.unsliceable {
        writeln!(out, "      not sliced {id}")?;
    }
    let Resources { vgprs, agprs, sgprs, vgpr_spills, sgpr_spills, lds_bytes, scratch_bytes, .. } =
        kernel.resources;
    write!(out, "      registers  {vgprs} VGPR, {agprs} AGPR, {sgprs} SGPR")?;
    if vgpr_spills > 0 || sgpr_spills > 0 {
        write!(out, "; spills {vgpr_spills} VGPR, {sgpr_spills} SGPR")?;
    }
    writeln!(out, "\n      memory     {lds_bytes} bytes of LDS, {scratch_bytes} bytes of scratch")?;
    let Resources { max_workgroup_size, wavefront_size, .. } = kernel.resources;
    writeln!(out, "      workgroup  up to {max_workgroup_size}, in waves of {wavefront_size}")?;
    kernargs(out, &kernel.kernargs)
}

fn kernargs(out: &mut dyn Write, kernargs: &Kernargs) -> io::Result<()> {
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
    let row = |Argument { offset, size, kind, name }: &Argument| {
        let kind = if name.is_empty() { kind.clone() } else { format!("{kind} ({name})") };
        [offset.to_string(), size.to_string(), kind]
    };
    titled_table(out, ["offset", "size", "kind"], kernargs.arguments.iter().map(row), &[(0, 23), (1, 0)])
}

/// A table with no rows is left out.
fn titled_table<const N: usize>(
    out: &mut dyn Write,
    titles: [&str; N],
    rows: impl Iterator<Item = [String; N]>,
    numeric: &[(usize, usize)],
) -> io::Result<()> {
    let rows: Vec<_> = [titles.map(String::from)].into_iter().chain(rows).collect();
    if rows.len() > 1 { table(out, &rows, numeric) } else { Ok(()) }
}

/// The name that lookups take, and after it the name in the source, if that differs.
fn name(symbol: &str) -> String {
    let source = demangled(symbol, Spelling::Signature);
    let source = if source == symbol { String::new() } else { format!(" = {}", Plain(&source)) };
    format!("{STRONG}{}{STRONG:#}{source}", Plain(symbol))
}
