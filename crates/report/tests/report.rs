//! The file format, merging, advice and the summary.

use hipshim_report::{
    Activity, Caller, Cost, Ending, ErrorCount, Layout, Library, MissingKernel, Module, Problem, Process,
    Report, reason,
};
use serde_json::{Value, json};

const MIB: u64 = 1 << 20;
const MS: u64 = 1_000_000;

/// No field that 0.1 had is left at its default, and no two counts are equal.
fn full(pid: u32) -> Report {
    let cost = |loads| Cost { loads, bytes: loads * MIB, ns: loads * MS, peak_bytes: 0 };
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
        ..Report::default()
    }
}

fn file(report: &Report) -> String {
    let mut file = Vec::new();
    report.write_json(&mut file).unwrap();
    String::from_utf8(file).unwrap()
}

fn value(report: &Report) -> Value {
    serde_json::from_str(&file(report)).unwrap()
}

fn read(value: &Value) -> Result<Report, String> {
    Report::read_json(&value.to_string()).map(|mut all| all.remove(0))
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
    assert_eq!(Report::read_json(include_str!("version-1.json")).unwrap(), [full(1)]);
}

#[test]
fn what_is_written_reads_back() {
    assert_eq!(Report::read_json(&(file(&full(1)) + &file(&full(2)))).unwrap(), [full(1), full(2)]);
}

#[test]
fn fields_may_be_added() {
    let mut later = value(&full(1));
    later["launches"] = json!({ "total": 9 });
    later["modules"][0]["registers"] = json!([1, 2]);
    assert_eq!(read(&later), Ok(full(1)));
    later["processes"][0]["ended"] = json!({ "how": "in a new way", "why": 1 });

    later["unshared"]["new-reason"] = json!({ "loads": 2 });
    assert!(summary(&read(&later).unwrap()).contains("2 repeats (0 B, 0 ms): new-reason"));
}

#[test]
fn a_bad_file_says_what_is_wrong() {
    let whole = file(&full(1));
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
        let error = Report::read_json(text).unwrap_err();
        assert!(error.contains(cause), "{text}: {error}");
    }
    for length in 1..whole.trim_end().len() {
        assert_eq!(Report::read_json(&whole[..length]).unwrap_err(), "the JSON is truncated");
    }
}

#[test]
fn merging_adds_every_count() {
    fn compare(path: &str, one: &Value, two: &Value) {
        const NOT_SUMS: [&str; 6] = [
            "/peak_bytes",
            "/peak_bytes_saved",
            "/format_version",
            "/keep_needed_bytes",
            "/modules/bytes",
            "/code",
        ];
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
    let library = Library { binaries: 9, used_bytes: 8, ns: 7, ..Library::default() };
    let problem = Problem { id: "wrong-arch".into(), text: "no code".into(), count: 1 };
    let process = |pid| Report {
        problems: vec![problem.clone()],
        peak_bytes: 5,
        peak_bytes_saved: 6,
        libraries: vec![library.clone()],
        ..full(pid)
    };
    let merged = Report::sum([process(1), process(2)]);
    compare("", &value(&process(1)), &value(&merged));
    assert!(summary(&merged).starts_with("hipshim summary: solver (2 processes)\n"));
}

#[test]
fn huge_numbers_saturate() {
    let most = Cost { loads: u64::MAX, bytes: u64::MAX, ns: u64::MAX, peak_bytes: u64::MAX };
    let report = Report { loads: u64::MAX, reloads: most, keep_needed_bytes: u64::MAX, ..full(1) };
    let report = Report::sum([Report { barely_used: most, peak_bytes_saved: u64::MAX, ..report }, full(2)]);
    assert_eq!((report.loads, report.reloads), (u64::MAX, most));
    assert!(summary(&report).contains("18,446,744,073,709,551,615"));
}

#[test]
fn advice_must_be_worth_50_ms_or_10_mb_at_the_peak() {
    assert_eq!(advice_ids(&full(1)), ["keep", "explain"]);
    assert_eq!(
        full(1).advice()[0].text,
        "412 reloads of just-unloaded code took 412 ms: set HIPSHIM_KEEP=8M"
    );

    let quiet = || Report { peak_bytes: 99 * MIB, callers: full(1).callers, ..Report::default() };
    let all_costs = |cost: Cost| {
        let unshared = [reason::SHARING_OFF, reason::HAS_STATE].map(|why| (why.into(), cost)).into();
        Report { barely_used: cost, reloads: cost, unshared, ..quiet() }
    };
    let trifle = Cost { loads: 1000, bytes: 1000 * MIB, ns: 49 * MS, peak_bytes: 9_999_999 };
    let (slow, large) = (Cost { ns: 50 * MS, ..trifle }, Cost { peak_bytes: 10_000_000, ..trifle });
    let leak = || Report { live_modules: 3000, live_bytes: 20 * MIB, ..quiet() };
    for (report, ids) in [
        (all_costs(trifle), vec![]),
        (all_costs(slow), vec!["kernels", "keep", "share", "state"]),
        (all_costs(large), vec!["kernels", "share", "state"]),
        (Report { lazy_would_save: large, defer_would_save: large, ..quiet() }, vec![]),
        (leak(), vec!["unload"]),
        (Report { live_bytes: 9 * MIB, ..leak() }, vec![]),
        (Report { processes: vec![Process::default(); 2], ..leak() }, vec![]),
    ] {
        assert_eq!(advice_ids(&report), ids, "{report:?}");
    }
}

#[test]
fn the_summary_opens_with_the_result_and_estimates_nothing() {
    let report = Report { peak_bytes: 41 * MIB, peak_bytes_saved: 59 * MIB, ..full(1) };
    let text = summary(&report);
    let opening: Vec<&str> = text.lines().skip(1).take(3).map(str::trim).collect();
    let expected = [
        "spent    800 ms on loading 1,500 modules (800 ms of it in HIP)",
        "saved    59.0 MiB of code on the GPU, at the peak",
        "saved    1,000 of 1,500 loads, by sharing",
    ];
    assert_eq!(opening, expected);
    assert_eq!(summary(&Report { time_saved_ns: 0, bytes_saved: 0, ..report }), text);
}

#[test]
fn the_process_that_crashed_comes_before_those_that_were_stopped() {
    let ended =
        |pid, ending| Process { program: "/bin/w".into(), pid, ended: Some(ending), ..Process::default() };
    let mut processes: Vec<_> = (1..=7).map(|pid| ended(pid, Ending::Signal { signal: 15 })).collect();
    let kernel = Some("_Z4gemmIfEvPT_".to_owned());
    let using =
        Activity { first_use: true, kernel: kernel.clone(), caller: "/lib/libk.so".into(), path: None };
    processes.extend([
        ended(8, Ending::Exit { code: 0 }),
        ended(9, Ending::Exit { code: 2 }),
        Process { newest_kernel: kernel, ..ended(10, Ending::Signal { signal: 6 }) },
        Process { unfinished: vec![using], rank: Some(3), ..ended(11, Ending::Signal { signal: 11 }) },
    ]);
    let text = summary(&Report { processes, ..Report::default() });
    let lines: Vec<&str> = text.lines().filter_map(|line| line.strip_prefix("  ended    ")).collect();
    let expected = [
        "w (pid 11, rank 3): killed by SIGSEGV while first using \"gemm<float>\" of libk.so",
        "w (pid 10): killed by SIGABRT; its newest kernel was \"gemm<float>\"",
        "w (pid 9): exited with 2",
        "7 processes (pids 1, 2, 3, 4, 5 and 2 more): killed by SIGTERM",
    ];
    assert_eq!(lines, expected);
}

#[test]
fn the_summary_says_when_nothing_was_saved() {
    let report = Report { loads: 1, real_loads: 1, ..Report::default() };
    assert!(summary(&report).contains("saved    nothing: no code was loaded twice"));
    assert!(!summary(&full(1)).contains("nothing:"));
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
        let unfinished =
            vec![Activity { path: Some(hostile(index)), kernel: Some(hostile(0)), ..Activity::default() }];
        report.processes.push(Process { unfinished, ended: Some(Ending::Abrupt), ..Process::default() });
        report.libraries.push(Library { path: hostile(index), ..Library::default() });
        report.modules.push(Module {
            key: hostile(index),
            kernel: Some(hostile(index)),
            ..Module::default()
        });
        report.callers.push(Caller { path: hostile(index), ..Caller::default() });
        report.missing_kernels.push(MissingKernel { name: hostile(index), lookups: 1 });
    }
    let text = summary(&report);
    assert!(text.lines().count() < 52 && text.lines().all(|line| line.len() < 256), "{text}");
    assert!(text.is_ascii() && !text.contains('\x1b'), "{text}");
    assert_eq!(text.matches("and 996 more").count(), 3, "{text}");
}
