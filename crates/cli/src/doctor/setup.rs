//! Mistakes in how the user has set hipshim up.

use std::env;
use std::path::PathBuf;

use hipshim_cache::{Cache, Readers};
use hipshim_settings::{CacheLocation, Settings};

use crate::library;
use crate::probe::findings::{Problem, ProblemId};

/// The entries of `LD_PRELOAD` that the loader will skip.
pub fn missing_preloads() -> Vec<Problem> {
    let describe = |entry: PathBuf| {
        let text =
            format!("LD_PRELOAD names {}, which does not exist, so programs run without it", entry.display());
        ProblemId::BadPreload
            .because(text)
            .with_remedy("correct the path, or unset LD_PRELOAD and use hipshim run")
    };
    let is_missing = |entry: &PathBuf| {
        entry.components().count() > 1 && !entry.to_string_lossy().contains('$') && !entry.exists()
    };
    library::entries(&env::var_os("LD_PRELOAD").unwrap_or_default())
        .filter(is_missing)
        .map(describe)
        .collect()
}

pub fn other_version(library: &str, version: &str) -> Option<Problem> {
    const OWN: &str = env!("CARGO_PKG_VERSION");
    let text = format!("{library} is hipshim {version}, and this command is {OWN}");
    (version != OWN).then(|| {
        ProblemId::BadPreload
            .because(text)
            .with_remedy("preload the library that was installed with the command")
    })
}

/// Why the cache can be neither filled nor read.
pub fn unusable_cache(settings: &Settings) -> Option<Problem> {
    let why = match settings.cache_directory() {
        None => (settings.cache != CacheLocation::Off)
            .then(|| "there is no home directory; set HIPSHIM_CACHE".into())?,
        Some(directory) => match Cache::open(directory.clone(), settings.cache_size, Readers::Owner) {
            Err(problem) => problem.to_string(),
            Ok(cache) if cache.is_read_only() && !directory.exists() => {
                format!("{} is only read, and does not exist", directory.display())
            }
            Ok(cache) if cache.is_read_only() => hipshim_cache::usage(&directory).err()?.to_string(),
            Ok(_) => {
                let nearest =
                    std::path::absolute(&directory).ok()?.ancestors().find(|it| it.exists())?.to_owned();
                let error = tempfile::tempfile_in(&nearest).err()?.kind();
                format!(
                    "cannot write to {}: {error}; set HIPSHIM_CACHE to another directory, or HIPSHIM_CACHE_SIZE=0 to only read it",
                    nearest.display()
                )
            }
        },
    };
    Some(ProblemId::BadCache.because(format!("later runs will not start sooner: {why}")))
}
