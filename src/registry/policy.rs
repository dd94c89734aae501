//! What the settings say at the first registration.
//!
//! That is usually before `main`, which may still set variables. So they are read here without fixing them for the
//! rest of hipshim.

use std::env;

use hipshim_settings::Settings;
use once_cell::race::{OnceBool, OnceBox};

use crate::runtime::Binding;

static SETTINGS: OnceBox<Settings> = OnceBox::new();

fn settings() -> &'static Settings {
    SETTINGS.get_or_init(|| Box::new(Settings::from_vars(env::vars_os()).0))
}

pub fn is_disabled() -> bool {
    settings().disable
}

/// Whether something was registered that a report or a timeline should show.
pub fn wants_report() -> bool {
    SETTINGS.get().is_some_and(|it| !it.disable && (it.report.is_some() || it.trace.is_some()))
}

pub(super) fn allow_deferral(settings: &Settings) -> bool {
    settings.defer && settings.dlsym && !settings.disable
}

pub(super) fn defers(binding: &Binding) -> bool {
    static DEFERS: OnceBool = OnceBool::new();
    DEFERS.get_or_init(|| {
        // The runtime takes whatever is not a number for 0, and then loads each kernel as it is registered.
        let is_on = |value: &str| value.parse::<i32>().is_ok_and(|number| number != 0);
        let is_lazy =
            env::var_os("HIP_ENABLE_DEFERRED_LOADING").is_none_or(|it| it.to_str().is_some_and(is_on));
        is_lazy && allow_deferral(settings()) && binding.allows_deferral()
    })
}
