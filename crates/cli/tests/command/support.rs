//! Runs the command in a temporary directory.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::Value;
use tempfile::TempDir;

pub struct Directory(TempDir);

pub struct Run {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Run {
    pub fn of(command: &mut Command) -> Self {
        let output = command.output().unwrap();
        let [stdout, stderr] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        Self { code: output.status.code().unwrap(), stdout, stderr }
    }

    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap()
    }
}

impl Directory {
    pub fn with(files: &[(&str, &[u8])]) -> Self {
        let directory = Self(TempDir::new().unwrap());
        files.iter().for_each(|(name, bytes)| directory.add(name, bytes));
        directory
    }

    pub fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn add(&self, name: impl AsRef<Path>, bytes: &[u8]) {
        let path = self.path(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, bytes).unwrap();
    }

    pub fn command(&self, args: &[&str]) -> Command {
        let mut command = hipshim();
        command.args(args).current_dir(&self.0);
        command
    }

    pub fn run(&self, args: &[&str]) -> Run {
        Run::of(&mut self.command(args))
    }

    pub fn inspect(&self, args: &[&str]) -> Run {
        self.run(&[&["inspect"], args].concat())
    }

    pub fn inspect_json(&self, args: &[&str]) -> Value {
        self.inspect(&[args, &["--json"]].concat()).json()
    }
}

/// With none of the developer's settings.
pub fn hipshim() -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_hipshim"));
    command.env_clear().env("TMPDIR", std::env::temp_dir());
    command
}

/// What the manual shows after `$ COMMAND`.
pub fn manual_example(command: &str) -> &'static str {
    let (_, example) =
        include_str!("../../../../docs/command.md").split_once(&format!("$ {command}\n")).unwrap();
    example.split_once("```").unwrap().0
}
