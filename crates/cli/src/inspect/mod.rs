//! `hipshim inspect`: what is in code objects and bundles.

mod find;
mod model;
mod progress;
mod read;
mod scan;
mod text;

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::io::{BufWriter, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use serde::Serialize;

use self::model::File;
use self::read::Problem;
use crate::output;

/// Show what code objects and bundles hold, and whether they can be shared
///
/// Needs no GPU and no ROCm. A file is shown with its variables and kernels. A folder is searched to any
/// depth, and each image in it gets one line; files with equal content are listed together.
///
/// The exit status is 1 if a file is bad, or if --find finds nothing.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  hipshim inspect kernel.hsaco
  hipshim inspect ~/.triton/cache
  hipshim inspect --find matmul_kernel ~/.triton/cache")]
pub struct Args {
    /// Code objects, bundles or folders
    #[arg(required = true, value_name = "FILE")]
    paths: Vec<PathBuf>,

    /// Say which files have this kernel. A C++ kernel may be named as in its source
    #[arg(long, value_name = "KERNEL")]
    find: Option<OsString>,

    /// Count the kernels without listing them
    #[arg(long, conflicts_with = "find")]
    brief: bool,

    /// Print JSON
    #[arg(long)]
    json: bool,
}

/// Raised when a field of the JSON output is removed or changes its meaning.
const FORMAT_VERSION: u32 = 1;

#[derive(Serialize)]
struct Inventory {
    format_version: u32,
    files: Vec<File>,
    duplicates: Vec<Duplicates>,
    /// Files in folders that are not GPU code.
    skipped: u64,
    errors: Vec<Problem>,
}

#[derive(Serialize)]
struct Duplicates {
    key: String,
    size: u64,
    paths: Vec<String>,
}

pub fn main(args: Args) -> anyhow::Result<ExitCode> {
    let is_success = match &args.find {
        Some(kernel) => find::main(&args, kernel.as_encoded_bytes())?,
        None => list(&args)?,
    };
    Ok(if is_success { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn list(args: &Args) -> anyhow::Result<bool> {
    let mut files = Vec::new();
    let scan = scan::scan(&args.paths, |source, bytes, image| {
        let with_kernels = !args.brief && (args.json || source.is_named);
        files.push(File::describe(source, bytes, image, with_kernels)?);
        Ok(())
    });
    let inventory = Inventory {
        format_version: FORMAT_VERSION,
        duplicates: duplicates(&files),
        files,
        skipped: scan.skipped,
        errors: scan.problems,
    };

    if args.json {
        output::json(&inventory)?;
    } else {
        let mut out = BufWriter::new(output::stdout());
        text::inventory(&mut out, &inventory, args.paths.iter().any(|path| path.is_dir()))?;
        out.flush()?;
    }
    inventory.errors.iter().for_each(Problem::print);
    Ok(inventory.errors.is_empty())
}

/// The sets of files with equal content, the most wasteful first.
fn duplicates(files: &[File]) -> Vec<Duplicates> {
    let mut by_content = BTreeMap::<_, Vec<String>>::new();
    for file in files {
        by_content.entry((&file.key, file.size)).or_default().push(file.path.clone());
    }
    let mut sets: Vec<_> = by_content
        .into_iter()
        .filter(|(_, paths)| paths.len() > 1)
        .map(|((key, size), paths)| Duplicates { key: key.clone(), size, paths })
        .collect();
    sets.sort_by_key(|set| std::cmp::Reverse(set.surplus_bytes()));
    sets
}

impl Duplicates {
    fn surplus_bytes(&self) -> u64 {
        self.size * (self.paths.len() as u64 - 1)
    }
}
