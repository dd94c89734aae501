//! `hipshim run`: becomes the program, so that its exit code, signals and streams are its own.

use std::env;
use std::ffi::{OsStr, OsString};
use std::io::ErrorKind;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, ExitCode};

use anyhow::anyhow;
use clap::builder::{OsStringValueParser, TypedValueParser};
use clap::{Arg, ArgMatches, FromArgMatches, ValueHint};
use hipshim_settings::{Form, ReportTo, Setting, Settings, TABLE};

use crate::{library, output, sigpipe};

// As `env` and `timeout` use them, to stay clear of the program's own codes.
const OWN_FAILURE: u8 = 125;
const CANNOT_RUN: u8 = 126;
const NOT_FOUND: u8 = 127;

const REPORT: &str = "HIPSHIM_REPORT";

/// Run a program with the shim, and print a summary of its modules
///
/// The program's exit code, signals and standard streams pass through. Each flag sets the variable shown
/// beside it, for the program and its children. In a path, %p is the process id and %r the rank.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  hipshim run -- python train.py
  hipshim run --lazy --keep 64M --log info -- ./solver input.dat
  hipshim run --report job-%r.json -- torchrun --nproc-per-node 8 train.py")]
pub struct Args {
    /// The program and its arguments
    #[arg(required = true, trailing_var_arg = true, value_hint = ValueHint::CommandWithArguments)]
    program: Vec<OsString>,

    /// Print no summary
    #[arg(short, long)]
    quiet: bool,

    #[command(flatten)]
    flags: SettingFlags,
}

pub fn main(args: Args) -> ExitCode {
    let (program, arguments) = (&args.program[0], &args.program[1..]);
    let mut command = Command::new(program);
    command.args(arguments);
    match library::find().and_then(|library| library::preload(&library)) {
        Ok(list) => command.env("LD_PRELOAD", list),
        Err(error) => return fail(OWN_FAILURE, &error),
    };
    match (args.quiet, Settings::from_vars(env::vars_os()).0.report) {
        (true, Some(ReportTo::Stderr)) => _ = command.env_remove(REPORT),
        (false, _) if env::var_os(REPORT).is_none_or(|value| value.is_empty()) => {
            _ = command.env(REPORT, "stderr")
        }
        _ => {}
    }
    for (setting, value) in &args.flags.0 {
        command.env(setting.variable, anchored(setting, value));
    }
    sigpipe::restore_in(&mut command);

    let error = command.exec();
    let code = if error.kind() == ErrorKind::NotFound { NOT_FOUND } else { CANNOT_RUN };
    fail(code, &anyhow!(error).context(format!("cannot run {program:?}")))
}

fn fail(code: u8, error: &anyhow::Error) -> ExitCode {
    output::error(error);
    ExitCode::from(code)
}

/// An output path means the folder where it was typed, even if the program moves to another.
fn anchored(setting: &Setting, value: &OsStr) -> OsString {
    let mut parsed = Settings::default();
    let is_output = setting.apply(&mut parsed, value).is_ok() && parsed.outputs().next().is_some();
    match env::current_dir() {
        // A % in the folder's own name could be taken for a placeholder.
        Ok(folder) if is_output && !folder.as_os_str().as_encoded_bytes().contains(&b'%') => {
            folder.join(Path::new(value)).into()
        }
        _ => value.to_owned(),
    }
}

/// The settings given as flags, already checked. There is a flag for each row of the table.
struct SettingFlags(Vec<(&'static Setting, OsString)>);

fn flag(setting: &'static Setting) -> Arg {
    // In `--lazy ./program`, the program is taken for the flag's value.
    let hint = if setting.form.is_switch() { "; if that is the program, put -- before it" } else { "" };
    let checked = OsStringValueParser::new().try_map(move |value| {
        setting.apply(&mut Settings::default(), &value).map(|()| value).map_err(|why| format!("{why}{hint}"))
    });
    let default = if setting.variable == REPORT { "stderr" } else { setting.default };
    let flag = Arg::new(setting.variable)
        .long(setting.flag())
        .value_name(setting.form.placeholder())
        .value_parser(checked)
        .overrides_with(setting.variable)
        .help(format!("{} [{}, default: {default}]", setting.meaning, setting.variable))
        .help_heading("Settings");
    match setting.form {
        Form::Switch | Form::Modes(_) => flag.num_args(0..=1).default_missing_value("on"),
        Form::File | Form::StderrOrFile | Form::Library => flag.value_hint(ValueHint::FilePath),
        Form::Directory => flag.value_hint(ValueHint::DirPath),
        Form::Choice(_) | Form::Size | Form::Filter => flag.value_hint(ValueHint::Other),
    }
}

impl clap::Args for SettingFlags {
    fn augment_args(command: clap::Command) -> clap::Command {
        command.args(TABLE.iter().map(flag))
    }

    fn augment_args_for_update(command: clap::Command) -> clap::Command {
        Self::augment_args(command)
    }
}

impl FromArgMatches for SettingFlags {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let given = |setting: &'static Setting| Some((setting, matches.get_one(setting.variable).cloned()?));
        Ok(SettingFlags(TABLE.iter().filter_map(given).collect()))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        Self::from_arg_matches(matches).map(|flags| *self = flags)
    }
}
