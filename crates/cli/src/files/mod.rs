//! Finds and reads the files that hold GPU code, for `inspect`, `check` and `doctor`.

pub mod dependencies;
pub mod device_code;
pub mod host;
pub mod kpack;
mod offloading;
pub mod open;
pub mod problem;
pub mod scan;
pub mod walk;
