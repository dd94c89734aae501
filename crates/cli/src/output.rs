//! What the subcommands print with. Styles reach only a terminal, and `NO_COLOR` turns them off there too.

use std::fmt::Display;
use std::io::{self, Write};

use anstyle::{AnsiColor, Style};
use hipshim_report::Plain;
use serde::Serialize;

pub const STRONG: Style = Style::new().bold();
pub const GOOD: Style = AnsiColor::Green.on_default().bold();
pub const WARNING: Style = AnsiColor::Yellow.on_default().bold();
pub const BAD: Style = AnsiColor::Red.on_default().bold();

pub fn stdout() -> impl Write {
    anstream::stdout().lock()
}

/// Prints `value` as JSON, or else has `as_text` print it for people.
pub fn print<T: Serialize>(
    value: &T,
    is_json: bool,
    as_text: impl FnOnce(&mut dyn Write, &T) -> io::Result<()>,
) -> anyhow::Result<()> {
    if is_json {
        return Ok(writeln!(io::stdout(), "{}", serde_json::to_string_pretty(value)?)?);
    }
    let mut out = io::BufWriter::new(stdout());
    as_text(&mut out, value)?;
    Ok(out.flush()?)
}

/// One line on stderr, with the error's causes.
pub fn error(error: &anyhow::Error) {
    to_stderr(format_args!("{BAD}error:{BAD:#} {error:#}"));
}

pub fn note(text: impl Display) {
    to_stderr(format_args!("{STRONG}note:{STRONG:#} {text}"));
}

pub fn to_stderr(text: impl Display) {
    // With stderr gone there is nowhere left to complain.
    let _ = writeln!(anstream::stderr(), "{STRONG}hipshim:{STRONG:#} {text}");
}

/// `a, b, c`
pub fn list(items: impl IntoIterator<Item = impl Display>) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(", ")
}

/// The reader has closed the pipe, as in `hipshim ... | head`.
pub fn is_closed_pipe(error: &anyhow::Error) -> bool {
    error.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe)
}

/// Prints [`hipshim_report::table`], with each cell escaped.
pub fn table<const N: usize>(
    out: &mut dyn Write,
    rows: &[[String; N]],
    numeric: &[(usize, usize)],
) -> io::Result<()> {
    let rows: Vec<_> = rows.iter().map(|row| row.each_ref().map(|cell| Plain(cell).to_string())).collect();
    hipshim_report::table(&rows, numeric).iter().try_for_each(|line| writeln!(out, "{line}"))
}
