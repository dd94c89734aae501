//! `hipshim check`: do these files have code for these GPUs?

mod ignore;
pub mod item;
mod names;
mod results;
pub mod survey;
pub mod tensile;

use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::bail;
use hipshim_image::Target;

use self::ignore::Ignore;
use self::results::{Gpu, Results};
use crate::files::problem::FileProblem;
use crate::probe::findings::Task;
use crate::probe::supervise::{self, DEFAULT_TIMEOUT_SECONDS, Probe};
use crate::{driver, output};

/// Say whether libraries, wheels or a whole environment have code for a GPU
///
/// Prints a line for each library or directory that lacks code, with the targets that it has. With --target
/// it needs no GPU and no ROCm.
///
/// The exit status is 1 if anything lacks code or cannot be read, or if a wheel or directory has no GPU code at all.
/// Without --target it is also 1 if this machine lacks a ROCm library that the files link.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  hipshim check /opt/rocm \"$VIRTUAL_ENV\"
  hipshim check --target gfx1151 --target gfx942:xnack+ torch-*.whl
  hipshim check --target gfx1100 --ignore '*hipsparselt*' /opt/rocm")]
pub struct Args {
    /// Files, directories, wheels, environments or ROCm installs
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,

    /// A GPU such as gfx1100 or gfx90a:xnack+, in place of this machine's. It may be repeated
    #[arg(long = "target", value_name = "GFX", value_delimiter = ',', value_parser = parse_target)]
    targets: Vec<Target>,

    /// Leave out files and directories with such a name, or such a part of their path. It may be repeated
    #[arg(long, value_name = "PATTERN", value_parser = Ignore::parse)]
    ignore: Vec<Ignore>,

    /// Print JSON
    #[arg(long)]
    json: bool,
}

fn parse_target(text: &str) -> Result<Target, &'static str> {
    let is_gpu = |target: &Target| {
        let model = target.processor().strip_prefix("gfx").unwrap_or_default();
        (3..=4).contains(&model.len()) && model.bytes().all(|digit| digit.is_ascii_hexdigit())
    };
    let target = Target::parse(&text.trim().to_ascii_lowercase()).filter(is_gpu);
    target.ok_or("name one GPU as `hipshim doctor` or `rocminfo` does, such as gfx1100 or gfx90a:xnack+")
}

pub fn main(args: Args) -> anyhow::Result<ExitCode> {
    let is_this_machine = args.targets.is_empty();
    let targets = if is_this_machine { this_machine()? } else { args.targets };
    let mut gpus = Vec::<Gpu>::new();
    for target in targets {
        let name = target.to_string();
        if gpus.iter().all(|gpu| gpu.name != name) {
            if !target.is_known() {
                output::note(format_args!(
                    "this hipshim does not know {name}, nor which generic code it runs"
                ));
            }
            // XNACK is off unless a program is started with HSA_XNACK=1.
            gpus.push(Gpu { target: Target::parse(&format!("{name}:xnack-")).unwrap_or(target), name });
        }
    }

    let mut found = survey::survey(&args.paths);
    let ignored = ignore::remove(&mut found, &args.ignore, &args.paths);
    let results = Results::new(&gpus, is_this_machine, &args.paths, found, ignored);
    results.errors.iter().for_each(FileProblem::print);
    output::print(&results, args.json, |out, results| results.print(out))?;
    Ok(if results.ok { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

/// Asks HIP, and then the driver. HIP finds nothing if the only runtime is in a wheel or is too old for the GPU.
fn this_machine() -> anyhow::Result<Vec<Target>> {
    let timeout = Duration::from_secs(DEFAULT_TIMEOUT_SECONDS.into());
    let findings =
        supervise::run(Probe { task: Task::Devices, preload: None, timeout, unset: &[], set: &[] })?;
    let mut targets: Vec<_> =
        findings.devices.iter().filter_map(|device| Target::parse(&device.target)).collect();
    if targets.is_empty() {
        targets = driver::visible_gpus().into_iter().map(|gpu| gpu.reported).collect();
    }
    if targets.is_empty() {
        let why = findings.problem.map(|problem| format!(" ({})", problem.text)).unwrap_or_default();
        bail!("no GPU was found{why}; name one, as in --target gfx1100");
    }
    Ok(targets)
}
