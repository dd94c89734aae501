//! What one build has cached must be a miss for a build with other rules.

#[path = "../../build.rs"]
#[expect(dead_code, reason = "its `main` is Cargo's to run")]
mod build;

use std::fs;
use std::path::Path;

use build::hash_of_sources;

#[test]
fn the_rules_version_is_the_hash_of_the_sources() {
    let sources = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    assert_eq!(hipshim_image::RULES_VERSION, hash_of_sources(&sources));
}

#[test]
fn the_rules_version_changes_with_the_proof_and_not_with_the_checkout() {
    let version_with = |proof| {
        let sources = tempfile::tempdir().unwrap();
        fs::create_dir(sources.path().join("slice")).unwrap();
        fs::write(sources.path().join("slice/proof.rs"), proof).unwrap();
        hash_of_sources(sources.path())
    };
    assert_eq!(version_with("lax"), version_with("lax"));
    assert_ne!(version_with("lax"), version_with("strict"));
}

#[test]
fn test_helpers_do_not_change_the_rules_version() {
    let sources = tempfile::tempdir().unwrap();
    let before = hash_of_sources(sources.path());
    fs::create_dir(sources.path().join("fixtures")).unwrap();
    fs::write(sources.path().join("fixtures/elf.rs"), "helper").unwrap();
    fs::write(sources.path().join("isa_tests.rs"), "test").unwrap();
    assert_eq!(hash_of_sources(sources.path()), before);
}
