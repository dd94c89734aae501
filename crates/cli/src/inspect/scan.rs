//! Going through the files and folders on the command line.

use std::collections::HashSet;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;

use hipshim_image::{Image, check};
use walkdir::WalkDir;

use super::progress::Progress;
use super::read::{self, Fault, Problem};

pub struct Source {
    pub path: PathBuf,
    /// It was on the command line, as opposed to being found in a folder.
    pub is_named: bool,
}

#[derive(Default)]
pub struct Scan {
    pub images: u64,
    pub skipped: u64,
    pub problems: Vec<Problem>,
}

/// Visits each sound image, one at a time.
pub fn scan(paths: &[PathBuf], mut visit: impl FnMut(&Source, &[u8], &Image) -> Result<(), Fault>) -> Scan {
    let mut scan = Scan::default();
    let mut progress = Progress::on_stderr();
    let sources = sources(paths, &mut scan.problems, &mut progress);
    for (done, source) in sources.iter().enumerate() {
        progress.show(format_args!("read {done} of {} files", sources.len()));
        let outcome = read::image_bytes(&source.path).and_then(|bytes| {
            check(&bytes, None)?;
            visit(source, &bytes, &Image::open(&bytes, None)?)
        });
        match outcome {
            Ok(()) => scan.images += 1,
            Err(fault) if fault.is_other_format && !source.should_be_code() => scan.skipped += 1,
            Err(fault) => scan.problems.push(fault.at(&source.path)),
        }
    }
    scan
}

impl Source {
    /// An empty or zeroed `.hsaco` in a cache is just what someone who scans it is looking for.
    fn should_be_code(&self) -> bool {
        self.is_named
            || self.path.extension().is_some_and(|extension| extension == "hsaco" || extension == "co")
    }
}

/// Within folders: regular files only, each once however many links lead to it, and no linked folders.
fn sources(paths: &[PathBuf], problems: &mut Vec<Problem>, progress: &mut Progress) -> Vec<Source> {
    let mut sources = Vec::new();
    let mut seen = HashSet::new();
    for path in paths {
        if !path.is_dir() {
            if path.metadata().map_or(true, |file| seen.insert((file.dev(), file.ino()))) {
                sources.push(Source { path: path.clone(), is_named: true });
            }
            continue;
        }
        for entry in WalkDir::new(path).sort_by_file_name() {
            progress.show(format_args!("found {} files", sources.len()));
            match entry {
                Ok(entry) => {
                    let file = entry.path().metadata();
                    if file.is_ok_and(|file| file.is_file() && seen.insert((file.dev(), file.ino()))) {
                        sources.push(Source { path: entry.into_path(), is_named: false });
                    }
                }
                Err(error) => {
                    let path = error.path().unwrap_or(path).to_owned();
                    problems.extend(error.into_io_error().map(|error| Fault::from(error).at(&path)));
                }
            }
        }
    }
    sources
}
