//! What one build has cached must be a miss for a build with other rules.

#[path = "../../build.rs"]
#[expect(dead_code, reason = "its `main` is Cargo's to run")]
mod build;

use std::fs;
use std::path::Path;

use build::hash_of_sources;

#[test]
fn it_is_the_hash_of_these_sources() {
    let sources = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    assert_eq!(hipshim_image::RULES_VERSION, hash_of_sources(&sources));
}

#[test]
fn it_changes_with_the_proof_and_not_with_the_checkout() {
    let version_with = |proof| {
        let sources = tempfile::tempdir().unwrap();
        fs::create_dir(sources.path().join("slice")).unwrap();
        fs::write(sources.path().join("slice/proof.rs"), proof).unwrap();
        hash_of_sources(sources.path())
    };
    assert_eq!(version_with("lax"), version_with("lax"));
    assert_ne!(version_with("lax"), version_with("strict"));
}
