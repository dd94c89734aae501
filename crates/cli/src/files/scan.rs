//! Opens each file at some paths, and each file in the wheels among them, with a progress bar.

use std::env;
use std::fs::File;
use std::io::{self, BufReader, Read};
use std::path::PathBuf;
use std::time::Duration;

use hipshim_report::Plain;
use indicatif::{ProgressBar, ProgressStyle};
use zip::ZipArchive;

use super::open::{FileHead, Opened};
use super::problem::{Fault, FileProblem, path_text};
use super::walk::{self, Links, Source};

/// A file in a wheel is decompressed to a temporary file. PyTorch's largest is about 2 GiB.
const MEMBER_BYTES: u64 = 16 << 30;

#[derive(Default)]
pub struct Scan {
    /// Files in directories and wheels that hold no GPU code.
    pub skipped: u64,
    pub problems: Vec<FileProblem>,
}

/// `visit` gets every file, with the fault of one that has no known format or cannot be read.
pub fn scan(
    paths: &[PathBuf],
    links: Links,
    visit: impl FnMut(&Source, Result<Opened, Fault>) -> Result<(), Fault>,
) -> Scan {
    let style =
        ProgressStyle::with_template("{spinner} {elapsed} {human_pos} of {human_len} files {wide_msg}");
    let progress = ProgressBar::new(0).with_style(style.expect("the template is valid"));
    progress.enable_steady_tick(Duration::from_millis(100));
    let mut scanner = Scanner { scan: Scan::default(), progress, visit };

    let sources = walk::sources(paths, links, &mut scanner.scan.problems, &scanner.progress);
    scanner.progress.set_length(sources.len() as u64);
    for source in &sources {
        if source.path.extension().is_none_or(|extension| extension != "whl") {
            scanner.file(source, || open(source));
        } else if let Err(fault) = scanner.wheel(source) {
            scanner.scan.problems.push(fault.at(&source.path));
        }
    }
    scanner.progress.finish_and_clear();
    scanner.scan
}

fn open(source: &Source) -> Result<Opened, Fault> {
    // The files of /proc claim to be empty, and a read of some never returns.
    if !source.is_named() && source.path.metadata()?.len() == 0 {
        return Err(Fault::empty());
    }
    Opened::at(&source.path)
}

fn cannot_unpack(error: io::Error) -> Fault {
    let (directory, cause) = (path_text(&env::temp_dir()), error.kind());
    let text = format!(
        "it cannot be unpacked into {directory}: {cause}; if the wheel is whole, set TMPDIR to another directory"
    );
    Fault::new("cannot-read", text)
}

struct Scanner<V> {
    scan: Scan,
    progress: ProgressBar,
    visit: V,
}

impl<V: FnMut(&Source, Result<Opened, Fault>) -> Result<(), Fault>> Scanner<V> {
    fn file(&mut self, source: &Source, open: impl FnOnce() -> Result<Opened, Fault>) {
        let name = path_text(source.path.file_name().unwrap_or_default().as_ref());
        self.progress.set_message(Plain(&name).to_string());
        match (self.visit)(source, open()) {
            Ok(()) => {}
            Err(fault) if fault.is_other_format && !source.should_be_code() => self.scan.skipped += 1,
            Err(fault) => self.scan.problems.push(fault.at(&source.path)),
        }
        self.progress.inc(1);
    }

    fn wheel(&mut self, wheel: &Source) -> Result<(), Fault> {
        let bad_zip = |error| Fault::new("cannot-read", format!("it is not a complete wheel: {error}"));
        let mut archive = ZipArchive::new(BufReader::new(File::open(&wheel.path)?)).map_err(bad_zip)?;
        tempfile::tempfile().map_err(cannot_unpack)?;
        self.progress.inc_length(archive.len() as u64);
        for index in 0..archive.len() {
            let mut file = archive.by_index(index).map_err(bad_zip)?;
            let Some(member) = file.enclosed_name().filter(|_| file.is_file()) else { continue };
            let source = Source {
                path: wheel.path.join(&member),
                depth: wheel.depth + member.components().count(),
                identity: None,
                is_link: false,
                member: Some(member),
            };
            self.file(&source, || {
                let (head, size) = (FileHead::read(&mut file, &source.path)?, file.size());
                if size > MEMBER_BYTES {
                    return Err(Fault::new("past-limit", format!("it is over {} GiB", MEMBER_BYTES >> 30)));
                }
                Opened::spool(head, file.take(size)).map_err(cannot_unpack)
            });
        }
        self.progress.inc(1);
        Ok(())
    }
}
