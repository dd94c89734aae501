//! Writes the fuzzer's seeds into a directory.

use std::path::PathBuf;
use std::{env, fs, io};

fn main() -> io::Result<()> {
    let directory =
        PathBuf::from(env::args_os().nth(1).ok_or(io::Error::other("usage: write_samples DIRECTORY"))?);
    hipshim_image::fixtures::seeds()
        .iter()
        .try_for_each(|(name, image)| fs::write(directory.join(name), image))
}
