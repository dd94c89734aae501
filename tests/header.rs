//! The committed header is what cbindgen makes of `src/ffi`.

use std::path::Path;
use std::{env, fs};

#[test]
fn the_header_is_current() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let config = cbindgen::Config::from_file(root.join("cbindgen.toml")).unwrap();
    let bindings = cbindgen::Builder::new()
        .with_config(config)
        .with_src(root.join("src/modules/stats.rs"))
        .with_src(root.join("src/tuning/rotation.rs"))
        .with_src(root.join("src/ffi/mod.rs"));
    let mut generated = Vec::new();
    bindings.generate().unwrap().write(&mut generated);

    let path = root.join("include/hipshim.h");
    if env::var_os("UPDATE_HEADER").is_some() {
        fs::write(&path, &generated).unwrap();
    }
    assert!(fs::read(&path).unwrap() == generated, "stale: run UPDATE_HEADER=1 cargo test --test header");
}
