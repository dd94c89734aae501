//! Link options that a preloaded library needs.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    let soname = concat!("-soname,libhipshim.so.", env!("CARGO_PKG_VERSION_MAJOR"));
    // Handles outlive a dlclose, so the table must too.
    let stay_loaded = "-z,nodelete";
    // Otherwise the address of our own export is the runtime's, whenever that was loaded first.
    let bind_to_ourselves = "-Bsymbolic-functions";
    for option in [soname, stay_loaded, bind_to_ourselves] {
        println!("cargo::rustc-cdylib-link-arg=-Wl,{option}");
    }
}
