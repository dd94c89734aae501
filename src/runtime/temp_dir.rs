//! The directory where HIP's compiler library writes when it compiles or decompresses.

#![forbid(unsafe_code)]

use std::env;
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};

use crate::{config, diag};

/// In the order in which LLVM tries them. It takes the first that is set, whatever that names.
const VARIABLES: [&str; 4] = ["TMPDIR", "TMP", "TEMP", "TEMPDIR"];

/// Warns once if the one that LLVM chooses is no directory. HIP then crashes, often in a call that hipshim does not see.
/// It may run before the settings are fixed.
pub fn check() {
    static IS_SAID: AtomicBool = AtomicBool::new(false);
    let chosen =
        VARIABLES.into_iter().find_map(|variable| Some((variable, PathBuf::from(env::var_os(variable)?))));
    if let Some((variable, path)) = chosen.filter(|(_, path)| !path.as_os_str().is_empty() && !path.is_dir())
        && !config::provisional_settings().disable
        && !IS_SAID.swap(true, Ordering::Relaxed)
    {
        diag::log_line!(
            BadTempDir,
            "{variable} names {}, which is no directory; HIP may crash or fail to load code, since it \
             compiles and decompresses there; create it, or unset {variable}",
            diag::path_text(&path)
        );
    }
}
