//! Settings as people type them.

use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};

use hipshim_settings::{Bytes, Lazy, PathPattern, ReportTo, Settings, Sticky, TABLE};

fn read(name: &str, value: impl Into<OsString>) -> (Settings, Vec<String>) {
    let (settings, mistakes) = Settings::from_vars([(name.into(), value.into())]);
    (settings, mistakes.iter().map(ToString::to_string).collect())
}

fn good(name: &str, value: &str) -> Settings {
    let (settings, warnings) = read(name, value);
    assert!(warnings.is_empty(), "{warnings:?}");
    settings
}

fn warning(name: &str, value: impl Into<OsString>) -> String {
    let (settings, mut warnings) = read(name, value);
    assert_eq!(settings, Settings::default());
    assert_eq!(warnings.len(), 1, "{name}: {warnings:?}");
    warnings.remove(0)
}

#[test]
fn the_table_states_the_real_defaults() {
    for setting in TABLE {
        assert_eq!(good(setting.variable, " "), Settings::default());
        if setting.default != "none" {
            let stated = good(setting.variable, setting.default);
            assert_ne!(stated.share, Some(false));
            assert_eq!(Settings { share: None, ..stated }, Settings::default(), "{}", setting.variable);
        }
    }
}

#[test]
fn switches_take_every_usual_spelling() {
    for on in ["1", "true", "YES", " On\r"] {
        assert_eq!(good("HIPSHIM_LAZY", on).lazy, Lazy::On);
        assert!(good("HIPSHIM_FALLBACK", on).fallback);
        assert!(good("HIPSHIM_DISABLE", on).disable);
        assert_eq!(good("HIPSHIM_SHARE", on).share, Some(true));
    }
    for off in ["0", "False", "no", "OFF"] {
        assert!(!good("HIPSHIM_DLSYM", off).dlsym);
        assert!(!good("HIPSHIM_DEFER", off).hold_back);
        assert_eq!(good("HIPSHIM_LAZY", off).lazy, Lazy::Off);
        assert_eq!(good("HIPSHIM_SHARE", off).share, Some(false));
        assert_eq!(good("HIPSHIM_STICKY", off).sticky, Sticky::Off);
    }
    assert_eq!(good("HIPSHIM_STICKY", " Fail").sticky, Sticky::Fail);
    assert_eq!(good("HIPSHIM_LAZY", " AUTO").lazy, Lazy::Auto);
    assert_eq!(good("HIPSHIM_LAZY", "Kernels ").lazy, Lazy::Kernels);
    assert!(warning("HIPSHIM_LAZY", "kernel").ends_with("did you mean kernels?"));
}

#[test]
fn sizes_are_parsed_in_every_unit() {
    for (text, bytes) in [
        ("4096", 4096),
        ("8k", 8 << 10),
        ("64 MB", 64 << 20),
        ("64MiB", 64 << 20),
        ("1.5G", 3 << 29),
        ("off", 0),
    ] {
        assert_eq!(good("HIPSHIM_KEEP", text).keep, bytes, "{text}");
    }
    for text in ["-1", "M", ".M", "1.5", "1,5G", "1e6", "8 Q", "1.2.3M", "on", "99999999999T"] {
        assert!(warning("HIPSHIM_KEEP", text).contains("expected a size"), "{text}");
    }
}

#[test]
fn sizes_are_shown_in_the_nearest_unit() {
    let shown = [0, 1023, 1024, 3 << 19, 725 << 20, (1 << 20) - 1, u64::MAX].map(|n| Bytes(n).to_string());
    assert_eq!(shown, ["0 B", "1023 B", "1.0 KiB", "1.5 MiB", "725 MiB", "1.0 MiB", "16777216 TiB"]);
}

#[test]
fn paths_are_kept_as_given() {
    let path = PathPattern::new(" My Run/R.json ");
    assert_eq!(good("HIPSHIM_TRACE", " My Run/R.json ").trace, Some(path.clone()));
    assert_eq!(good("HIPSHIM_REPORT", " My Run/R.json ").report, Some(ReportTo::File(path)));
    for stderr in ["stderr", " STDERR ", "1"] {
        assert_eq!(good("HIPSHIM_REPORT", stderr).report, Some(ReportTo::Stderr));
    }
    assert_eq!(good("HIPSHIM_REPORT", "off").report, None);
}

#[test]
fn a_small_size_without_a_unit_is_taken_as_bytes_with_a_warning() {
    let (settings, warnings) = read("HIPSHIM_KEEP", "64");
    assert_eq!(settings.keep, 64);
    assert_eq!(warnings, ["HIPSHIM_KEEP=64 means 64 bytes, too little to hold any code; did you mean 64M?"]);
    let (settings, warnings) = read("HIPSHIM_CACHE_SIZE", " 512");
    assert_eq!((settings.cache_size, warnings.len()), (512, 1));
    assert_eq!(good("HIPSHIM_KEEP", "64B").keep, 64);
}

const PATH_SETTINGS: [&str; 6] = [
    "HIPSHIM_LOG_FILE",
    "HIPSHIM_REPORT",
    "HIPSHIM_TRACE",
    "HIPSHIM_DUMP",
    "HIPSHIM_CACHE",
    "HIPSHIM_RUNTIME",
];

/// The path that `name` was set to.
fn path_in(settings: &Settings, name: &str) -> Option<PathBuf> {
    match (name, &settings.report) {
        ("HIPSHIM_CACHE", _) => settings.cache_directory(),
        (_, Some(ReportTo::File(path))) => Some(path.expand()),
        _ => [&settings.log_file, &settings.trace, &settings.dump, &settings.runtime]
            .into_iter()
            .find_map(|path| path.as_ref().map(PathPattern::expand)),
    }
}

#[test]
fn a_keyword_is_never_taken_as_a_file_name() {
    for name in PATH_SETTINGS {
        for off in ["off", "0", "False", "no", " none"] {
            assert_eq!(path_in(&good(name, off), name), None, "{name}={off}");
        }
        for word in ["on", "1", "true", "-", "stdout", "STDERR"] {
            assert!(
                path_in(&read(name, word).0, name).is_none_or(|path| path.is_absolute()),
                "{name}={word}"
            );
        }
        assert_eq!(path_in(&good(name, "./off"), name), Some("./off".into()));
    }
    for stdout in ["-", "stdout"] {
        assert_eq!(good("HIPSHIM_REPORT", stdout).report, Some(ReportTo::Stdout));
        assert_eq!(good("HIPSHIM_TRACE", stdout).trace, Some(PathPattern::new("/dev/stdout")));
        assert!(warning("HIPSHIM_DUMP", stdout).contains("expected a path or off"));
    }
    assert!(warning("HIPSHIM_TRACE", "1").contains("expected a path or off"));
}

#[test]
fn a_tilde_is_the_home_directory() {
    let home = std::env::var_os("HOME").unwrap();
    for name in PATH_SETTINGS {
        let settings = good(name, "~/a/~");
        assert_eq!(path_in(&settings, name), Some(Path::new(&home).join("a/~")));
        assert_eq!(settings.outputs().count(), 0, "it does not depend on the working directory");
        assert_eq!(path_in(&good(name, "~draft"), name), Some("~draft".into()));
        assert!(warning(name, "~bob/r.json").contains("full path"));
    }
}

#[test]
fn a_log_filter_always_has_an_overall_level() {
    for (typed, filter) in [
        (" INFO ", "info"),
        ("hipshim=debug", "debug"),
        ("0", "off"),
        ("sticky-error=off", "warn,hipshim::sticky-error=off"),
        ("hipshim::wrong-arch = Info, off", "off,hipshim::wrong-arch=info"),
        ("hipshim::stale-buffer", "warn,hipshim::stale-buffer=trace"),
        ("info/Cijk", "info/Cijk"),
    ] {
        assert_eq!(good("HIPSHIM_LOG", typed).log, filter);
    }
}

#[test]
fn a_misspelt_level_leaves_warnings_on() {
    assert!(warning("HIPSHIM_LOG", "inof").ends_with("did you mean info?"));
    assert!(warning("HIPSHIM_LOG", "warning").ends_with("did you mean warn?"));
    for text in ["verbose", "sticky-error=loud", "=info", "a=b=c", "info/a/b"] {
        assert!(warning("HIPSHIM_LOG", text).contains("it stays warn"), "{text}");
    }
}

#[test]
fn a_misspelt_name_suggests_the_right_one() {
    for (typed, meant) in [
        ("HIPSHIM_LAZZY", "LAZY"),
        ("HIPSHIM_SHRAE", "SHARE"),
        ("HIPSHIM_LOGFILE", "LOG_FILE"),
        ("HIPSHIM_DISABLED", "DISABLE"),
        ("HIPSHIM_DUMP_DIR", "DUMP"),
        ("hipshim_keep", "KEEP"),
    ] {
        assert!(warning(typed, "1").ends_with(&format!("did you mean HIPSHIM_{meant}?")), "{typed}");
    }
    assert!(!warning("HIPSHIM_BANANA", "1").contains("did you mean"));
    for foreign in ["hipshim_ROOT", "HIP_VISIBLE_DEVICES", "RUST_LOG"] {
        assert_eq!(good(foreign, "debug"), Settings::default());
    }
}

#[test]
fn a_warning_is_one_plain_line() {
    assert_eq!(
        warning("HIPSHIM_LAZY", OsString::from_vec(b"a\n\x1b[2J\xff".to_vec())),
        r#"HIPSHIM_LAZY="a\n\x1b[2J\xff" is ignored, so it stays auto: expected auto, off, on or kernels"#
    );
}
