//! `hipshim inspect`: what GPU code is in files.

mod containers;
mod find;
mod model;
mod text;

use std::ffi::OsString;
use std::path::PathBuf;
use std::process::ExitCode;

use hipshim_image::{Image, Target, check};

use self::containers::{Archive, Host};
use self::model::{Detail, Duplicates, FORMAT_VERSION, File, Inventory};
use crate::files::host::HostFile;
use crate::files::open::Format;
use crate::files::problem::{Fault, FileProblem};
use crate::files::scan::scan;
use crate::files::walk::Links;
use crate::output;

/// Show the GPU code in code objects, bundles, libraries, programs and kpack archives
///
/// Needs no GPU and no ROCm. A code object or bundle is shown with its variables and kernels, and other files
/// with their targets and sizes. A directory or wheel is searched to any depth, and each file with GPU code
/// gets one line; images with equal content are listed together.
///
/// The exit status is 1 if a file is bad, or if --find finds nothing.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  hipshim inspect kernel.hsaco
  hipshim inspect /opt/rocm/lib/librocblas.so
  hipshim inspect ~/.triton/cache
  hipshim inspect --find matmul_kernel ~/.triton/cache")]
pub struct Args {
    /// Files, directories or wheels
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

pub fn main(args: Args) -> anyhow::Result<ExitCode> {
    let is_success = match &args.find {
        Some(kernel) => find::main(&args.paths, kernel.as_encoded_bytes(), args.json)?,
        None => list(&args)?,
    };
    Ok(if is_success { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn list(args: &Args) -> anyhow::Result<bool> {
    let (mut files, mut host_files, mut kpack_archives) = (Vec::new(), Vec::new(), Vec::new());
    let mut has_searched = args.paths.iter().any(|path| path.is_dir());
    let scan = scan(&args.paths, Links::Merge, |source, opened| {
        has_searched |= !source.is_named();
        let opened = opened?;
        match opened.format() {
            Format::Image => {
                let bytes = opened.read_image()?;
                check(&bytes, None)?;
                let detail = match (args.json || source.is_named(), args.brief) {
                    (false, _) => Detail::Symbols,
                    (true, true) => Detail::Slicing,
                    (true, false) => Detail::Kernels,
                };
                let file = File::describe(source, &bytes, &Image::open(&bytes, None)?, detail)?;
                let mut code = file.code_objects.iter();
                let labels = code.try_for_each(|code| check_label(&code.target, &code.code_target));
                files.push(file);
                labels
            }
            Format::Host => {
                let host = Host::describe(source, HostFile::read(&opened.map()?)?)?;
                let mut code = host.fat_binaries.iter().flat_map(|binary| &binary.code_objects);
                let labels = code.try_for_each(|code| check_label(&code.target, &code.code_target));
                host_files.push(host);
                labels
            }
            Format::Kpack => {
                Archive::describe(source, &opened.map()?).map(|archive| kpack_archives.push(archive))
            }
        }
    });
    let inventory = Inventory {
        format_version: FORMAT_VERSION,
        duplicates: Duplicates::among(&files),
        files,
        host_files,
        kpack_archives,
        skipped: scan.skipped,
        errors: scan.problems,
    };

    output::print(&inventory, args.json, |out, inventory| text::inventory(out, inventory, has_searched))?;
    inventory.errors.iter().for_each(FileProblem::print);
    Ok(inventory.errors.is_empty())
}

/// A file with a wrong label is shown, and is bad as well, since HIP picks the entry by its label and then
/// refuses it.
fn check_label(label: &Option<Target>, code: &Option<Target>) -> Result<(), Fault> {
    let (Some(label), Some(code)) = (label, code) else { return Ok(()) };
    Err(Fault::invalid(format!("label and code differ: the entry for {label} holds code for {code}")))
}
