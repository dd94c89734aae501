//! Derives `RULES_VERSION` from the sources, so that nobody has to remember to raise it.

use std::fs;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};

fn main() {
    println!("cargo::rerun-if-changed=src");
    println!("cargo::rustc-env=HIPSHIM_RULES_VERSION={}", hash_of_sources(Path::new("src")));
}

/// Covers the contents of the Rust files at any depth, and not where they are. Code that only tests use is left
/// out, so that an edit to it does not empty users' caches.
pub fn hash_of_sources(directory: &Path) -> u32 {
    let entries = fs::read_dir(directory).expect("list the sources");
    let mut paths: Vec<PathBuf> = entries.map(|entry| entry.expect("list the sources").path()).collect();
    paths.retain(|path| !path.ends_with("fixtures") && !path.to_string_lossy().ends_with("_tests.rs"));
    paths.sort();
    let mut hasher = DefaultHasher::new();
    for path in paths {
        if path.is_dir() {
            hash_of_sources(&path).hash(&mut hasher);
        } else if path.is_file() && path.extension().is_some_and(|extension| extension == "rs") {
            fs::read(path).expect("read a source").hash(&mut hasher);
        }
    }
    hasher.finish() as u32
}
