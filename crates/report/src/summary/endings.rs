//! The summary's lines on processes that crashed, failed or are still running.

use std::collections::BTreeMap;

use crate::model::{Activity, Ending, Process};
use crate::words::{NAME_WIDTH, Spelling, count, demangled, listed, short_file_name, shortened};

/// Linux's signal names in order, from number 1. They are the same on x86-64 and aarch64.
const SIGNALS: &str = "HUP INT QUIT ILL TRAP ABRT BUS FPE KILL USR1 SEGV USR2 PIPE ALRM TERM STKFLT CHLD CONT \
    STOP TSTP TTIN TTOU URG XCPU XFSZ VTALRM PROF WINCH IO PWR SYS";

pub fn named(process: &Process) -> String {
    let rank = process.rank.map(|rank| format!(", rank {rank}")).unwrap_or_default();
    format!("{} (pid {}{rank})", short_file_name(&process.program), process.pid)
}

/// One line for each group of processes that ended in the same way. The likeliest cause of the job's end is
/// first.
pub fn lines(processes: &[Process], rows: usize) -> Vec<String> {
    let mut groups = BTreeMap::<_, Vec<&Process>>::new();
    for process in processes {
        let Some((order, how)) = process.ended.and_then(described) else { continue };
        let when = match (process.unfinished.last(), &process.newest_kernel) {
            (Some(activity), _) => format!(" while {}", doing(activity)),
            // A kernel that faults aborts its process some time after the launch.
            (None, Some(kernel)) if order == 0 => format!("; its newest kernel was {}", quoted(kernel)),
            (None, _) => String::new(),
        };
        groups.entry((order, process.unfinished.is_empty(), how + &when)).or_default().push(process);
    }
    let line = |((.., how), group): ((u8, bool, String), Vec<&Process>)| match group[..] {
        [one] => format!("{}: {how}", named(one)),
        _ => {
            let pids = listed(group.iter().map(|process| process.pid.to_string()), rows);
            format!("{} (pids {pids}): {how}", count(group.len() as u64, "process"))
        }
    };
    let more = groups.values().skip(rows).map(Vec::len).sum::<usize>() as u64;
    let rest = (more > 0).then(|| format!("and {}", count(more, "more process")));
    groups.into_iter().take(rows).map(line).chain(rest).collect()
}

/// A sort key and the text. SIGINT and SIGTERM sort late, since a job stops its other processes with them.
fn described(ending: Ending) -> Option<(u8, String)> {
    Some(match ending {
        Ending::Signal { signal } => {
            let name = SIGNALS.split(' ').zip(1..).find(|(_, number)| *number == signal);
            let name = name.map_or_else(|| format!("signal {signal}"), |(name, _)| format!("SIG{name}"));
            let order = match name.as_str() {
                "SIGINT" | "SIGTERM" | "SIGHUP" | "SIGPIPE" => 2,
                "SIGKILL" => 1,
                _ => 0,
            };
            (order, format!("killed by {name}"))
        }
        Ending::Abrupt => (0, "killed by a signal, or ended with _exit".into()),
        Ending::Exit { code: 0 } | Ending::Exec | Ending::Normal | Ending::Unknown => return None,
        Ending::Exit { code } => (1, format!("exited with {code}")),
        Ending::Running => (3, "still running, and counted up to now".into()),
    })
}

fn doing(activity: &Activity) -> String {
    let (caller, kernel) =
        (short_file_name(&activity.caller), activity.kernel.as_deref().filter(|name| !name.is_empty()));
    if activity.first_use {
        return format!("first using {} of {caller}", quoted(kernel.unwrap_or_default()));
    }
    let image =
        activity.path.as_deref().map_or("an image in memory".into(), |path| shortened(path, 2 * NAME_WIDTH));
    match kernel {
        Some(kernel) => format!("loading {} from {image} for {caller}", quoted(kernel)),
        None => format!("loading {image} for {caller}"),
    }
}

fn quoted(kernel: &str) -> String {
    format!("\"{}\"", shortened(&demangled(kernel, Spelling::Name), NAME_WIDTH))
}
