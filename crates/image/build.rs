//! Derives `RULES_VERSION` from the sources, so that nobody has to remember to raise it.

use std::fs;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};

fn main() {
    println!("cargo::rerun-if-changed=src");
    println!("cargo::rustc-env=HIPSHIM_RULES_VERSION={}", hash_of_sources(Path::new("src")));
}

/// Covers the contents of the Rust files at any depth, and not where they are.
pub fn hash_of_sources(directory: &Path) -> u32 {
    let entries = fs::read_dir(directory).expect("list the sources");
    let mut paths: Vec<PathBuf> = entries.map(|entry| entry.expect("list the sources").path()).collect();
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
