//! The file format, merging, advice and the summary.

use hipshim_report::{
    Caller, Cost, ErrorCount, Layout, MissingKernel, Module, Overlap, Process, Report, reason,
};
use serde_json::{Value, json};

const MIB: u64 = 1 << 20;
const MS: u64 = 1_000_000;

/// No field is left at its default, and no two counts are equal.
fn full(pid: u32) -> Report {
    let cost = |loads| Cost { loads, bytes: loads * MIB, ns: loads * MS };
    let error = |code, name: &str| ErrorCount {
        code,
        name: name.into(),
        call: Some("hipModuleLoad".into()),
        count: 3,
    };
    Report {
        processes: vec![Process { program: "/bin/solver".into(), pid, ..Process::default() }],
        loads: 1500,
        real_loads: 500,
        shared_loads: 1000,
        failed_loads: 3,
        unloads: 1400,
        real_unloads: 460,
        live_handles: 100,
        live_modules: 40,
        live_bytes: 41 * MIB,
        kept_modules: 2,
        kept_bytes: 3 * MIB,
        evictions: 5,
        pinned_modules: 1,
        fallbacks: 7,
        sticky_errors: 4,
        real_load_bytes: 500 * MIB,
        real_load_ns: 800 * MS,
        bytes_saved: 1000 * MIB,
        time_saved_ns: 1500 * MS,
        unused: cost(30),
        lazy_would_save: cost(20),
        never_on_device: cost(6),
        reloads: cost(412),
        keep_needed_bytes: 7 * MIB + 1,
        unshared: [(reason::HAS_STATE.into(), cost(9))].into(),
        modules: vec![Module {
            key: "0123456789abcdef0123456789abcdef".into(),
            bytes: MIB,
            path: Some("/cache/gemm.hsaco".into()),
            kernel: Some("gemm".into()),
            caller: "/lib/libblas.so".into(),
            loads: 1500,
            real_loads: 500,
            real_load_ns: 800 * MS,
            used: true,
            unshared: Some(reason::HAS_STATE.into()),
        }],
        callers: vec![Caller {
            path: "/lib/libblas.so".into(),
            loads: 1500,
            real_loads: 500,
            real_load_bytes: 500 * MIB,
            real_load_ns: 800 * MS,
        }],
        missing_kernels: vec![MissingKernel { name: "gemv".into(), lookups: 12 }],
        load_errors: vec![error(301, "hipErrorFileNotFound")],
        unread_errors: vec![error(209, "hipErrorNoBinaryForGpu")],
        dropped_events: 13,
    }
}

fn file(report: &Report) -> Vec<u8> {
    let mut file = Vec::new();
    report.write_json(&mut file).unwrap();
    file
}

fn value(report: &Report) -> Value {
    serde_json::from_slice(&file(report)).unwrap()
}

fn read(value: &Value) -> Result<Report, String> {
    Report::read_json(value.to_string().as_bytes())
        .map(|mut all| all.remove(0))
        .map_err(|error| error.to_string())
}

fn summary(report: &Report) -> String {
    report.summary(Layout { colour: false, rows: Layout::DEFAULT_ROWS }).to_string()
}

fn advice_ids(report: &Report) -> Vec<&'static str> {
    report.advice().iter().map(|advice| advice.id).collect()
}

/// The stored file is never edited: it stands for the reports that users have kept.
#[test]
fn a_stored_version_1_report_means_what_it_did() {
    assert_eq!(Report::read_json(include_bytes!("version-1.json")).unwrap(), [full(1)]);
}

#[test]
fn what_is_written_reads_back_however_it_was_saved() {
    let plain = String::from_utf8(file(&full(1))).unwrap();
    let marked = format!("\u{feff}{}", plain.replace('\n', "\r\n"));
    let utf16 = |bytes: fn(u16) -> [u8; 2]| marked.encode_utf16().flat_map(bytes).collect();
    for saved in
        [plain.clone().into(), marked.clone().into(), utf16(u16::to_le_bytes), utf16(u16::to_be_bytes)]
    {
        let saved: Vec<u8> = saved;
        assert_eq!(Report::read_json(&saved).unwrap(), [full(1)]);
    }
    assert_eq!(Report::read_json(&[file(&full(1)), file(&full(2))].concat()).unwrap(), [full(1), full(2)]);
}

#[test]
fn fields_may_be_added() {
    let mut later = value(&full(1));
    later["launches"] = json!({ "total": 9 });
    later["modules"][0]["registers"] = json!([1, 2]);
    assert_eq!(read(&later), Ok(full(1)));

    later["unshared"]["new-reason"] = json!({ "loads": 2 });
    assert!(summary(&read(&later).unwrap()).contains("2 repeats (0 B, 0 ms): new-reason"));
}

#[test]
fn a_bad_file_says_what_is_wrong() {
    let whole = String::from_utf8(file(&full(1))).unwrap();
    for (text, cause) in [
        (" \n", "empty"),
        ("hipshim summary: solver", "not a JSON report"),
        ("[1]", "not a hipshim report"),
        (r#"{"loads": 1}"#, "not a hipshim report"),
        (r#"{"traceEvents": []}"#, "timeline"),
        (
            r#"{"format": "hipshim-report", "format_version": 2, "loads": {}}"#,
            "version 2, and this hipshim reads",
        ),
        (r#"{"format": "hipshim-report", "format_version": 1}"#, "no \"loads\""),
        (&whole.replace("\"unloads\": 1400", "\"unloads\": -1"), "`-1`, expected u64 at line"),
    ] {
        let error = Report::read_json(text.as_bytes()).unwrap_err().to_string();
        assert!(error.contains(cause), "{text}: {error}");
    }
    for length in 1..whole.trim_end().len() {
        assert_eq!(
            Report::read_json(&whole.as_bytes()[..length]).unwrap_err().to_string(),
            "the JSON is cut off"
        );
    }
}

/// Walks the JSON, so that a field added to the model but not to `merge` fails here.
#[test]
fn merging_adds_every_count() {
    fn compare(path: &str, one: &Value, two: &Value) {
        const NOT_SUMS: [&str; 4] = ["/format_version", "/keep_needed_bytes", "/modules/bytes", "/code"];
        match one {
            _ if ["/processes", "/advice"].contains(&path) => {}
            Value::Object(fields) => {
                fields.iter().for_each(|(key, one)| compare(&format!("{path}/{key}"), one, &two[key]))
            }
            Value::Array(rows) => {
                assert_eq!(two.as_array().unwrap().len(), 1, "{path}");
                compare(path, &rows[0], &two[0]);
            }
            Value::Number(number) if !NOT_SUMS.iter().any(|end| path.ends_with(end)) => {
                assert_eq!(two.as_u64(), number.as_u64().map(|number| number * 2), "{path}");
            }
            _ => assert_eq!(one, two, "{path}"),
        }
    }
    let mut merged = full(1);
    merged.merge(full(2));
    compare("", &value(&full(1)), &value(&merged));
    assert!(summary(&merged).starts_with("hipshim summary: solver (2 processes)\n"));

    assert_eq!(merged.overlap(&full(3)), Overlap::None);
    assert_eq!(merged.overlap(&full(2)), Overlap::All);
    assert_eq!(full(2).overlap(&merged), Overlap::Some);
}

#[test]
fn huge_numbers_saturate() {
    let most = Cost { loads: u64::MAX, bytes: u64::MAX, ns: u64::MAX };
    let mut report = Report { loads: u64::MAX, reloads: most, keep_needed_bytes: u64::MAX, ..full(1) };
    report.merge(full(2));
    assert_eq!((report.loads, report.reloads), (u64::MAX, most));
    assert!(summary(&report).contains("18,446,744,073,709,551,615"));
}

#[test]
fn advice_needs_its_numbers() {
    assert_eq!(advice_ids(&full(1)), ["keep", "state", "explain"]);
    assert_eq!(
        full(1).advice()[0].text,
        "412 reloads of just-unloaded code took 412 ms: set HIPSHIM_KEEP=8M"
    );

    let quiet = Report {
        loads: 9,
        real_loads: 9,
        real_load_bytes: 9 * MIB,
        callers: full(1).callers,
        ..Report::default()
    };
    let one = |bytes, ns| Cost { loads: 1, bytes, ns };
    for (report, ids) in [
        (Report { reloads: one(MIB, MS), lazy_would_save: one(MIB, MS), ..quiet.clone() }, vec![]),
        (Report { lazy_would_save: one(4096, MS), real_load_bytes: 4096, ..quiet.clone() }, vec![]),
        (Report { lazy_would_save: one(3 * MIB, MS), ..quiet.clone() }, vec!["lazy"]),
        (Report { lazy_would_save: one(MIB, 500 * MS), ..quiet.clone() }, vec!["lazy"]),
        (
            Report { unshared: [(reason::SHARING_OFF.into(), one(1, 1))].into(), ..quiet.clone() },
            vec!["share"],
        ),
        (Report { live_modules: 3000, ..quiet.clone() }, vec!["unload"]),
        (Report { live_modules: 3000, processes: vec![Process::default(); 8], ..quiet.clone() }, vec![]),
    ] {
        assert_eq!(advice_ids(&report), ids, "{report:?}");
    }
}

#[test]
fn the_summary_admits_to_saving_nothing() {
    let report = Report { loads: 1, real_loads: 1, ..Report::default() };
    assert!(summary(&report).contains("saved    nothing: no code was loaded twice"));
    assert!(!summary(&full(1)).contains("nothing"));
}

#[test]
fn the_summary_stays_short_and_plain_whatever_it_names() {
    let hostile = |index| format!("{index}\n\x1b[2J\u{202e}{}", "x".repeat(500));
    let mut report = full(1);
    report.processes[0].program = hostile(0);
    report.unshared.insert(hostile(0), Cost::default());
    report.unread_errors[0] =
        ErrorCount { name: hostile(0), call: Some(hostile(0)), ..ErrorCount::default() };
    for index in 0..1000 {
        report.modules.push(Module {
            key: hostile(index),
            kernel: Some(hostile(index)),
            ..Module::default()
        });
        report.callers.push(Caller { path: hostile(index), ..Caller::default() });
        report.missing_kernels.push(MissingKernel { name: hostile(index), lookups: 1 });
    }
    let text = summary(&report);
    assert!(text.lines().count() < 40 && text.lines().all(|line| line.len() < 240), "{text}");
    assert!(text.is_ascii() && !text.contains('\x1b'), "{text}");
    assert_eq!(text.matches("and 996 more").count(), 3, "{text}");
}
