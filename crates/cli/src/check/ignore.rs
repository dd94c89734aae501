//! `--ignore`.

use std::path::Path;

use glob::{MatchOptions, Pattern, PatternError};

use super::survey::Found;
use crate::files::problem::path_text;

/// It matches a path that has it as a name, or as several names in a row.
#[derive(Clone)]
pub struct Ignore(Pattern);

impl Ignore {
    pub fn parse(text: &str) -> Result<Self, PatternError> {
        let text = text.trim_start_matches("./").trim_end_matches('/');
        Pattern::new(&if text.starts_with('/') { text.into() } else { format!("**/{text}") }).map(Self)
    }

    fn matches(&self, path: &Path) -> bool {
        let options = MatchOptions { require_literal_separator: true, ..MatchOptions::new() };
        path.ancestors().any(|path| self.0.matches_with(&path_text(path), options))
    }
}

/// Takes out what the patterns match, and returns the paths of the items and bad files among that.
pub fn remove(found: &mut Found, patterns: &[Ignore]) -> Vec<String> {
    let is_ignored = |path: &dyn AsRef<Path>| patterns.iter().any(|pattern| pattern.matches(path.as_ref()));
    found.needs.retain(|library, users| {
        users.retain(|user| !is_ignored(user));
        !users.is_empty() && !is_ignored(library)
    });
    let items = found.items.extract_if(.., |item| is_ignored(&item.path)).map(|item| path_text(&item.path));
    items
        .chain(found.problems.extract_if(.., |problem| is_ignored(&problem.path)).map(|problem| problem.path))
        .collect()
}
