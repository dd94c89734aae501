//! `--ignore`.

use std::path::{Path, PathBuf};

use glob::{MatchOptions, Pattern};

use super::survey::Found;
use crate::files::problem::path_text;

/// It matches a path that ends in such a name, or in such a run of names.
#[derive(Clone)]
pub struct Ignore(Pattern);

impl Ignore {
    pub fn parse(text: &str) -> Result<Self, String> {
        let pattern = match text.trim_start_matches("./").trim_end_matches('/') {
            "" => return Err("the pattern is empty".into()),
            absolute if absolute.starts_with('/') => absolute.into(),
            relative => format!("**/{relative}"),
        };
        Pattern::new(&pattern).map(Self).map_err(|error| error.msg.into())
    }

    fn matches(&self, path: &Path) -> bool {
        self.0.matches_with(
            &path_text(path),
            MatchOptions { require_literal_separator: true, ..MatchOptions::new() },
        )
    }
}

/// Takes out what the patterns match, and returns the paths of the items and bad files among that.
pub fn remove(found: &mut Found, patterns: &[Ignore], arguments: &[PathBuf]) -> Vec<String> {
    // A pattern such as `build` must not match a directory that the user asked for, or one above it.
    let leads_to_argument = |path: &Path| !path.is_file() && arguments.iter().any(|it| it.starts_with(path));
    let is_ignored = |path: &dyn AsRef<Path>| {
        let mut below = path.as_ref().ancestors().take_while(|path| !leads_to_argument(path));
        !patterns.is_empty() && below.any(|path| patterns.iter().any(|pattern| pattern.matches(path)))
    };
    found.needs.retain(|library, users| {
        users.retain(|user| !is_ignored(user));
        !users.is_empty() && !is_ignored(library)
    });
    found.with_code.retain(|file| !is_ignored(file));
    found.compilers.retain(|file| !is_ignored(file));
    let items = found.items.extract_if(.., |item| is_ignored(&item.path)).map(|item| path_text(&item.path));
    items
        .chain(found.problems.extract_if(.., |problem| is_ignored(&problem.path)).map(|problem| problem.path))
        .collect()
}
