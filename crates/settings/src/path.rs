//! Paths with `~`, and with `%p` and `%r` so that the processes of one job can each have their own file.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};

/// Innermost launcher first: torchrun is often started by mpirun or srun, and inherits their ranks.
const RANK_VARIABLES: [&str; 6] =
    ["RANK", "OMPI_COMM_WORLD_RANK", "MV2_COMM_WORLD_RANK", "PMI_RANK", "PMIX_RANK", "SLURM_PROCID"];

/// This process's rank in a torchrun, MPI or Slurm job.
pub fn rank() -> Option<u32> {
    rank_in(|name| std::env::var(name).ok())
}

fn rank_in(variable: impl Fn(&str) -> Option<String>) -> Option<u32> {
    RANK_VARIABLES.iter().find_map(|name| variable(name)?.trim().parse().ok())
}

/// The value of `variable`, if it is an absolute path.
pub fn absolute_in(variable: &str) -> Option<PathBuf> {
    std::env::var_os(variable).map(PathBuf::from).filter(|path| path.is_absolute())
}

/// `HOME` alone: the user database would load NSS modules into someone else's process.
pub fn home() -> Option<PathBuf> {
    absolute_in("HOME")
}

/// A path as the user gave it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PathPattern {
    /// What a leading `~` stood for. It is kept apart because a `%` in it is no placeholder.
    home: Option<PathBuf>,
    pattern: OsString,
}

impl PathPattern {
    pub fn new(pattern: impl Into<OsString>) -> Self {
        PathPattern { home: None, pattern: pattern.into() }
    }

    pub(crate) fn under_home(home: PathBuf, rest: &OsStr) -> Self {
        PathPattern { home: Some(home), pattern: rest.into() }
    }

    pub(crate) fn is_relative(&self) -> bool {
        self.home.is_none() && Path::new(&self.pattern).is_relative()
    }

    /// The path for the process as it is now. Outside a job the rank is 0.
    pub fn expand(&self) -> PathBuf {
        self.expand_for(std::process::id(), || rank().unwrap_or(0))
    }

    fn expand_for(&self, process: u32, rank: impl Fn() -> u32) -> PathBuf {
        let mut path = Vec::new();
        let mut rest = self.pattern.as_bytes();
        while let [byte, after @ ..] = rest {
            let number = match rest {
                [b'%', b'p', ..] => process,
                [b'%', b'r', ..] => rank(),
                _ => {
                    path.push(*byte);
                    rest = after;
                    continue;
                }
            };
            path.extend(number.to_string().bytes());
            rest = &rest[2..];
        }
        self.home.clone().unwrap_or_default().join(OsString::from_vec(path))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_two_placeholders_change() {
        let pattern = PathPattern::new(OsStr::from_bytes(b" Out %r/%p-%p %d%%p \xff%"));
        assert_eq!(pattern.expand_for(77, || 3).as_os_str().as_bytes(), b" Out 3/77-77 %d%77 \xff%");
    }

    #[test]
    fn a_home_directory_has_no_placeholders() {
        let pattern = PathPattern::under_home("/home/100%r".into(), "%r.json".as_ref());
        assert_eq!(pattern.expand_for(77, || 3), Path::new("/home/100%r/3.json"));
    }

    #[test]
    fn the_innermost_launcher_with_a_number_gives_the_rank() {
        let rank = |vars: &[(&str, &str)]| {
            rank_in(|name| vars.iter().find(|var| var.0 == name).map(|var| var.1.to_owned()))
        };
        assert_eq!(rank(&[]), None);
        assert_eq!(rank(&[("SLURM_PROCID", "1")]), Some(1));
        assert_eq!(rank(&[("SLURM_PROCID", "1"), ("OMPI_COMM_WORLD_RANK", "5")]), Some(5));
        assert_eq!(rank(&[("SLURM_PROCID", "1"), ("PMI_RANK", "2"), ("RANK", "9")]), Some(9));
        assert_eq!(rank(&[("RANK", "../captain"), ("PMI_RANK", "2")]), Some(2));
    }
}
