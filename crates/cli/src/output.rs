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

/// `a, b, c`
pub fn list(items: impl IntoIterator<Item = impl Display>) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(", ")
}

/// The reader has closed the pipe, as in `hipshim ... | head`.
pub fn is_closed_pipe(error: &anyhow::Error) -> bool {
    error.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe)
}

/// Columns as wide as their widest cell. `numeric` lists those that are aligned to the right.
pub fn table<const N: usize>(
    out: &mut impl Write,
    rows: &[[String; N]],
    numeric: &[usize],
) -> io::Result<()> {
    let rows: Vec<_> = rows.iter().map(|row| row.each_ref().map(|cell| Plain(cell).to_string())).collect();
    let widths: [usize; N] =
        std::array::from_fn(|column| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0));
    for row in &rows {
        for (column, (cell, width)) in row.iter().zip(widths).enumerate() {
            match column {
                _ if numeric.contains(&column) => write!(out, "{cell:>width$}")?,
                _ if column == N - 1 => write!(out, "{cell}")?,
                _ => write!(out, "{cell:<width$}")?,
            }
            write!(out, "{}", if column == N - 1 { "\n" } else { "  " })?;
        }
    }
    Ok(())
}
