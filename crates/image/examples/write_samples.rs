//! Writes one small image of each format into a folder: the fuzzer's seeds.

use std::path::PathBuf;
use std::{env, fs, io};

fn main() -> io::Result<()> {
    let folder = PathBuf::from(env::args_os().nth(1).ok_or(io::Error::other("usage: write_samples FOLDER"))?);
    hipshim_image::fixtures::samples()
        .iter()
        .try_for_each(|(name, image)| fs::write(folder.join(name), image))
}
