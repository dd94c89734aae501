//! Checks `HIPSHIM_LOG`. `env_logger` takes any unknown word for a target and then drops every other
//! message, so a misspelt level would turn logging off silently.

use std::ffi::OsStr;

use crate::value::{self, BadValue};

pub const DEFAULT: &str = "warn";
const LEVELS: [&str; 6] = ["off", "error", "warn", "info", "debug", "trace"];
const EXPECTED: &str = "off, error, warn, info, debug or trace, or a list such as info,sticky-error=off";

/// The filter in the form that `env_logger` wants. It starts with one level for all messages.
pub fn checked(text: &OsStr) -> Result<String, BadValue> {
    let malformed = BadValue { expected: EXPECTED, nearest: None };
    let text = text.to_str().ok_or(malformed)?;
    let (directives, pattern) = text.split_at(text.find('/').unwrap_or(text.len()));
    if pattern.matches('/').count() > 1 {
        return Err(malformed);
    }

    let mut overall = DEFAULT;
    let mut by_message = String::new();
    for directive in value::folded(directives).split(',').filter(|directive| !directive.is_empty()) {
        let (target, wanted) = match directive.split_once('=') {
            Some((target, word)) => (target, level(word)?),
            None if directive == "hipshim" || directive.starts_with("hipshim::") => (directive, "trace"),
            None => ("hipshim", level(directive)?),
        };
        match target.strip_prefix("hipshim::").unwrap_or(target) {
            "hipshim" => overall = wanted,
            id if is_message_id(id) => by_message += &format!(",hipshim::{id}={wanted}"),
            _ => return Err(malformed),
        }
    }
    Ok(format!("{overall}{by_message}{pattern}"))
}

fn is_message_id(id: &str) -> bool {
    !id.is_empty() && id.bytes().all(|byte| byte.is_ascii_lowercase() || byte == b'-')
}

fn level(word: &str) -> Result<&'static str, BadValue> {
    if let Some(level) = LEVELS.into_iter().find(|&level| level == word) {
        return Ok(level);
    }
    match value::switch(OsStr::new(word)) {
        Ok(on) => Ok(if on { "info" } else { "off" }),
        Err(_) => Err(BadValue { expected: EXPECTED, nearest: value::nearest(word, LEVELS) }),
    }
}
