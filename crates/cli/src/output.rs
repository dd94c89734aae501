//! What the subcommands print with. Styles reach only a terminal, and `NO_COLOR` turns them off there too.

use std::fmt::Display;
use std::io::{self, Write};

use anstyle::{AnsiColor, Style};
use serde::Serialize;

pub const STRONG: Style = Style::new().bold();
pub const GOOD: Style = AnsiColor::Green.on_default().bold();
pub const BAD: Style = AnsiColor::Red.on_default().bold();

pub fn stdout() -> impl Write {
    anstream::stdout().lock()
}

pub fn json(value: &impl Serialize) -> anyhow::Result<()> {
    let text = serde_json::to_string_pretty(value)?;
    Ok(writeln!(io::stdout(), "{text}")?)
}

/// One line on stderr, with the error's causes.
pub fn error(error: &anyhow::Error) {
    // With stderr gone there is nowhere left to complain.
    let _ = writeln!(anstream::stderr(), "{STRONG}hipshim:{STRONG:#} {BAD}error:{BAD:#} {error:#}");
}

pub fn note(text: impl Display) {
    let _ = writeln!(anstream::stderr(), "{STRONG}hipshim: note:{STRONG:#} {text}");
}

/// The reader has had enough, as in `hipshim ... | head`.
pub fn is_closed_pipe(error: &anyhow::Error) -> bool {
    error.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe)
}
