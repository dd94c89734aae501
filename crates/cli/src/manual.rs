//! Shell completions and the man page, made from the same definitions as `--help`.

use std::io::{self, Write};
use std::process::ExitCode;

use clap::Command;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap_complete::Shell;
use clap_mangen::Man;
use clap_mangen::roff::{Roff, bold, roman};
use hipshim_settings::TABLE;

pub fn shell_parser() -> impl TypedValueParser<Value = Shell> {
    PossibleValuesParser::new(["bash", "zsh", "fish"]).try_map(|name| name.parse::<Shell>())
}

pub fn completions(mut command: Command, shell: Shell) -> anyhow::Result<ExitCode> {
    // The generator panics on a write error, so it gets a buffer.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut command, "hipshim", &mut script);
    io::stdout().write_all(&script)?;
    Ok(ExitCode::SUCCESS)
}

/// One page, with a section for each subcommand.
pub fn man_page(command: Command) -> anyhow::Result<ExitCode> {
    let mut command = command.disable_help_subcommand(true);
    command.build();
    let out = &mut io::stdout().lock();
    let page = Man::new(command.clone());
    page.render_title(out)?;
    page.render_name_section(out)?;
    page.render_synopsis_section(out)?;

    for subcommand in command.get_subcommands().filter(|subcommand| !subcommand.is_hide_set()) {
        let page = Man::new(subcommand.clone());
        let mut sections = Vec::new();
        page.render_synopsis_section(&mut sections)?;
        page.render_description_section(&mut sections)?;
        page.render_options_section(&mut sections)?;
        writeln!(out, ".SH \"HIPSHIM {}\"", subcommand.get_name().to_uppercase())?;
        for line in String::from_utf8(sections)?.lines() {
            writeln!(out, "{}", if line.starts_with(".SH") { ".PP" } else { line })?;
        }
    }
    environment().to_writer(out)?;
    Ok(ExitCode::SUCCESS)
}

fn environment() -> Roff {
    let mut roff = Roff::new();
    roff.control("SH", ["ENVIRONMENT"]);
    for setting in TABLE {
        roff.control("TP", [])
            .text([bold(setting.variable), roman(format!("={}", setting.form.placeholder()))])
            .text([roman(format!("{}. Default: {}.", setting.meaning, setting.default))]);
    }
    roff
}
