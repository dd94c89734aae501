//! `hipshim cache`: where the disk cache is and how full, and emptying it.

use std::env;
use std::process::ExitCode;

use anyhow::bail;
use hipshim_cache::{Cache, Readers, Usage};
use hipshim_report::{Plain, count};
use hipshim_settings::{Bytes, CacheLocation, Settings};
use serde::Serialize;

use crate::files::problem::path_text;
use crate::output::{self, STRONG};

/// Show the disk cache of working sets, or empty it
///
/// HIPSHIM_CACHE and HIPSHIM_CACHE_SIZE set its directory and its limit.
#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    action: Option<Action>,

    /// Print JSON
    #[arg(long, global = true)]
    json: bool,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Delete every entry. Programs that are running are not disturbed
    Clear,
}

/// The shape of `--json`.
#[derive(Serialize)]
struct State {
    directory: Option<String>,
    /// After `clear`, what it removed.
    entries: u64,
    bytes: u64,
    limit_bytes: u64,
    /// Why the library would not use it.
    unused_because: Option<String>,
}

pub fn main(args: Args) -> anyhow::Result<ExitCode> {
    let (settings, bad_settings) = Settings::from_vars(env::vars_os());
    bad_settings.iter().for_each(output::note);
    let directory = settings.cache_directory();
    let unused_because = match &directory {
        Some(directory) => Cache::open(directory.clone(), 0, Readers::Owner).err().map(|why| why.to_string()),
        None if settings.cache == CacheLocation::Off => Some("HIPSHIM_CACHE is off".into()),
        None => Some("there is no home directory; set HIPSHIM_CACHE".into()),
    };
    let Usage { entries, bytes } = match (&directory, &args.action) {
        (Some(directory), Some(Action::Clear)) => hipshim_cache::clear(directory)?,
        (Some(directory), None) => hipshim_cache::usage(directory)?,
        (None, Some(Action::Clear)) => bail!("no cache to clear: {}", unused_because.unwrap_or_default()),
        (None, None) => Usage { entries: 0, bytes: 0 },
    };
    let directory = directory.as_deref().map(path_text);
    let state = State { directory, entries, bytes, limit_bytes: settings.cache_size, unused_because };
    output::print(&state, args.json, |out, state| {
        let (size, limit, entries) = (Bytes(bytes), Bytes(state.limit_bytes), count(entries, "entry"));
        let directory = Plain(state.directory.as_deref().unwrap_or("none"));
        if args.action.is_some() {
            return writeln!(out, "Removed {entries}, {size}, from {directory}");
        }
        writeln!(out, "{STRONG}directory{STRONG:#}  {directory}")?;
        let limit =
            if state.limit_bytes == 0 { "it is only read".into() } else { format!("the limit is {limit}") };
        writeln!(out, "{STRONG}size{STRONG:#}       {size} in {entries}; {limit}")?;
        state
            .unused_because
            .iter()
            .try_for_each(|why| writeln!(out, "{STRONG}not used{STRONG:#}   {}", Plain(why)))
    })?;
    Ok(ExitCode::SUCCESS)
}
