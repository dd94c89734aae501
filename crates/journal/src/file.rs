//! Files that appear whole or not at all.

use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::mem::ManuallyDrop;
use std::os::fd::{FromRawFd, RawFd};
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;
use std::time::UNIX_EPOCH;

type Fill<'a> = &'a dyn Fn(&mut dyn Write) -> io::Result<()>;

/// Replaces the file at `path`, making its directory if need be. A pipe or a device is written to instead.
pub fn write_whole(path: &Path, fill: Fill) -> io::Result<()> {
    if let Some(descriptor) = named_descriptor(path) {
        // SAFETY: it is never closed here, and if the host has closed it the write just fails.
        return stream(&ManuallyDrop::new(unsafe { File::from_raw_fd(descriptor) }), fill);
    }
    match fs::metadata(path) {
        Ok(found) if found.is_file() => replace(&path.canonicalize()?, fill),
        Ok(_) => stream(&open_without_waiting(path)?, fill),
        Err(_) => replace(path, fill),
    }
}

/// The descriptor that a path such as `/dev/stdout` stands for. Opening it anew would write over what the
/// program has sent to the same file.
pub fn named_descriptor(path: &Path) -> Option<RawFd> {
    match path.to_str()? {
        "/dev/stdout" => Some(libc::STDOUT_FILENO),
        "/dev/stderr" => Some(libc::STDERR_FILENO),
        path => {
            let number = path.strip_prefix("/dev/fd/").or(path.strip_prefix("/proc/self/fd/"))?;
            number.parse().ok().filter(|&descriptor| descriptor >= 0)
        }
    }
}

/// A pipe with no reader is an error, not a hang.
fn open_without_waiting(path: &Path) -> io::Result<File> {
    let file = File::options().write(true).custom_flags(libc::O_NONBLOCK | libc::O_NOCTTY).open(path)?;
    rustix::fs::fcntl_setfl(&file, rustix::fs::OFlags::empty())?;
    Ok(file)
}

fn replace(path: &Path, fill: Fill) -> io::Result<()> {
    let directory = path.parent().unwrap_or(path);
    fs::create_dir_all(directory)?;
    // The time tells apart equal thread ids on hosts that share the directory.
    let now = UNIX_EPOCH.elapsed().unwrap_or_default().as_nanos();
    let draft = directory.join(format!(".hipshim-{}-{now}", rustix::thread::gettid().as_raw_nonzero()));
    let file = File::create_new(&draft)?;
    stream(&file, fill).and_then(|()| fs::rename(&draft, path)).inspect_err(|_| drop(fs::remove_file(&draft)))
}

fn stream(file: &File, fill: Fill) -> io::Result<()> {
    let mut out = BufWriter::new(file);
    fill(&mut out)?;
    out.flush()
}
