//! What the doctor found.

use serde::Serialize;

use crate::probe::findings::{Device, Problem, Runtime, Slicing, Trial};

/// The whole result, and the shape of `--json`.
#[derive(Serialize)]
pub struct Checkup {
    /// Whether the trial proved that the shim works.
    pub active: bool,
    /// With any of these the exit status is 1.
    pub problems: Vec<Problem>,
    /// These break some programs and not others.
    pub warnings: Vec<Problem>,
    pub library: Option<String>,
    pub library_version: Option<String>,
    /// The runtime that the shim opens for a program that brings none.
    pub runtime: Option<Runtime>,
    pub installed_runtimes: Vec<String>,
    pub devices: Vec<Device>,
    pub settings: Vec<SettingState>,
    pub bad_settings: Vec<String>,
    pub trial: Option<Trial>,
    pub slicing: Option<Slicing>,
}

#[derive(Serialize)]
pub struct SettingState {
    pub variable: &'static str,
    /// The value in force.
    pub value: String,
    pub is_set: bool,
}
