//! The `hipshim` command. Each subcommand is a module with its `Args` and a `main`.

mod cache;
mod check;
mod doctor;
mod driver;
mod files;
mod inspect;
mod installed;
mod library;
mod manual;
mod output;
mod probe;
mod report;
mod run;
mod sigpipe;

use std::process::ExitCode;

use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};

/// Share, guard and explain the HIP modules of a program, without changing it
#[derive(Parser)]
#[command(name = "hipshim", version, max_term_width = 110)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    Run(run::Args),
    Check(check::Args),
    Inspect(inspect::Args),
    Doctor(doctor::Args),
    Report(report::Args),
    Cache(cache::Args),
    /// Print a completion script for a shell
    Completions {
        #[arg(value_parser = manual::shell_parser())]
        shell: clap_complete::Shell,
    },
    /// Print the man page
    #[command(hide = true)]
    Man,
    /// Be the child process that calls HIP
    #[command(hide = true)]
    Probe {
        task: probe::findings::Task,
    },
}

fn main() -> ExitCode {
    let matches = Cli::command().get_matches();
    let outcome = match Cli::from_arg_matches(&matches).unwrap_or_else(|error| error.exit()).command {
        Command::Run(args) => Ok(run::main(args, matches.subcommand_matches("run").unwrap_or(&matches))),
        Command::Doctor(args) => doctor::main(args),
        Command::Check(args) => check::main(args),
        Command::Cache(args) => cache::main(args),
        Command::Probe { task } => probe::child::main(task),
        Command::Inspect(args) => inspect::main(args),
        Command::Report(args) => report::main(args),
        Command::Completions { shell } => manual::completions(Cli::command(), shell),
        Command::Man => manual::man_page(Cli::command()),
    };
    outcome.unwrap_or_else(|error| {
        if !output::is_closed_pipe(&error) {
            output::error(&error);
        }
        ExitCode::FAILURE
    })
}
