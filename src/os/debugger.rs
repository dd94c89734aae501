//! Whether a debugger is attached.

use std::fs;

use super::cancel::Uncancellable;

/// These attach in the same way, but only list calls. Watching a program with one should not change what it does.
const CALL_TRACERS: [&str; 2] = ["strace", "ltrace"];

pub fn is_under_debugger() -> bool {
    let _uncancellable = Uncancellable::begin();
    let read = |path: String| String::from_utf8_lossy(&fs::read(path).unwrap_or_default()).into_owned();
    let status = read("/proc/self/status".into());
    let tracer = status.lines().find_map(|line| line.strip_prefix("TracerPid:")).map(str::trim);
    tracer.is_some_and(|pid| pid != "0" && !CALL_TRACERS.contains(&read(format!("/proc/{pid}/comm")).trim()))
}
