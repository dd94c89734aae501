//! `hipshim run`: starts the program with the shim, and writes the results however its processes end.

mod collector;
mod helper;
mod job_process;
mod signals;
mod supervisor;
mod terminal;

use std::collections::BTreeMap;
use std::env;
use std::ffi::OsString;
use std::io::ErrorKind;
use std::os::unix::process::CommandExt;
use std::process::{Command, ExitCode};

use anyhow::anyhow;
use clap::builder::{OsStringValueParser, TypedValueParser};
use clap::{Arg, ArgMatches, ValueHint};
use hipshim_journal::{Job, named_descriptor};
use hipshim_report::record::Output;
use hipshim_settings::{BadValue, Form, PathPattern, ReportTo, Setting, Settings, TABLE};

use crate::{library, output, sigpipe};

// As `env` and `timeout` use them, to stay clear of the program's own codes.
const OWN_FAILURE: u8 = 125;
const CANNOT_RUN: u8 = 126;
const NOT_FOUND: u8 = 127;

const REPORT: &str = "HIPSHIM_REPORT";

/// Run a program with the shim, and print what loading code cost it
///
/// One summary covers all its processes, however they end. The program's exit status, signals, terminal and
/// streams pass through. Each flag sets the variable shown beside it, for the program and its children. In a
/// path, %p is the process id and %r the rank.
#[derive(clap::Args)]
#[command(args = TABLE.iter().map(flag))]
#[command(after_help = "Examples:
  hipshim run -- python train.py
  hipshim run --lazy kernels --keep 64M --log info -- ./solver input.dat
  hipshim run --report job-%r.json -- torchrun --nproc-per-node 8 train.py")]
pub struct Args {
    /// The program and its arguments
    #[arg(required = true, trailing_var_arg = true, value_hint = ValueHint::CommandWithArguments)]
    program: Vec<OsString>,

    /// Print no summary
    #[arg(short, long)]
    quiet: bool,
}

/// `flags` holds the settings, which have a flag for each row of their table and so no field in [`Args`].
pub fn main(args: Args, flags: &ArgMatches) -> ExitCode {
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
    command.envs(TABLE.iter().filter_map(|it| Some((it.variable, flags.get_one::<OsString>(it.variable)?))));
    sigpipe::restore_in(&mut command);

    let started = match job_for(&command) {
        Some(job) => supervisor::run(command, &job),
        None => Err(command.exec()),
    };
    let error = match started {
        Ok(code) => return code,
        Err(error) => error,
    };
    let code = if error.kind() == ErrorKind::NotFound { NOT_FOUND } else { CANNOT_RUN };
    fail(code, &anyhow!(error).context(format!("cannot run {program:?}")))
}

/// `None` if there is nothing to collect. The command then becomes the program.
fn job_for(program: &Command) -> Option<Job> {
    let mut variables: BTreeMap<OsString, OsString> = env::vars_os().collect();
    variables.extend(program.get_envs().map(|(name, value)| (name.into(), value.unwrap_or_default().into())));
    let outputs = Output::all(&Settings::from_vars(variables).0, PathPattern::expand);
    let descriptors = outputs.iter().filter_map(|output| named_descriptor(output.path()));
    (!outputs.is_empty()).then(|| Job::new(descriptors.chain([libc::STDERR_FILENO]).collect()))
}

fn fail(code: u8, error: &anyhow::Error) -> ExitCode {
    output::error(error);
    ExitCode::from(code)
}

/// Checks a flag's value. An output path is made absolute, since the program may change its directory.
fn checked_value(setting: &Setting, value: OsString) -> Result<OsString, BadValue> {
    let mut parsed = Settings::default();
    setting.apply(&mut parsed, &value)?;
    // A % in the directory's own name could be taken for a placeholder.
    let directory =
        env::current_dir().ok().filter(|path| !path.as_os_str().as_encoded_bytes().contains(&b'%'));
    Ok(match directory.filter(|_| parsed.outputs().next().is_some()) {
        Some(directory) => directory.join(value).into(),
        None => value,
    })
}

fn flag(setting: &'static Setting) -> Arg {
    // In `--lazy ./program`, the program is taken for the flag's value.
    let hint = if setting.form.is_switch() { "; if that is the program, put -- before it" } else { "" };
    let checked = OsStringValueParser::new()
        .try_map(move |value| checked_value(setting, value).map_err(|why| format!("{why}{hint}")));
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
