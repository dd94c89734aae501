//! From records to a report.

use hipshim_report::record::{Binary, Call, ModuleCopy, Outcome, Part, Record, Start, TimedRecord};
use hipshim_report::{Cost, Layout, Library, Report, Tally};

const MIB: u64 = 1 << 20;
const MS: u64 = 1_000_000;
const CALL: Call = Call { caller: Some(0), path: None };

/// Each record took a millisecond.
fn tally(start: Start, records: impl IntoIterator<Item = Vec<Record<'static>>>) -> Report {
    let mut tally = Tally::new(&start);
    for record in [Record::File("/lib/libblas.so".into())].into_iter().chain(records.into_iter().flatten()) {
        tally.add(&TimedRecord { thread: 1, end_ns: 0, took_ns: MS, record });
    }
    tally.into_report()
}

fn summary(report: &Report) -> String {
    report.summary(Layout { colour: false, rows: 5 }).to_string()
}

fn module(id: u64, mebibytes: u64) -> ModuleCopy {
    ModuleCopy { id, device: 0, key: Some(id.into()), bytes: mebibytes * MIB, code_bytes: mebibytes * MIB }
}

fn call(module: ModuleCopy, outcome: Outcome, sliced_kernels: Option<u64>) -> Record<'static> {
    Record::Loaded { module, call: CALL, outcome, unshared: None, sliced_kernels }
}

fn real_load(module: ModuleCopy, bytes: u64) -> Record<'static> {
    let part = if bytes < module.bytes { Part::Slice } else { Part::Whole };
    Record::RealLoad { module, call: CALL, bytes, part, symbol: None }
}

fn load(module: ModuleCopy) -> Vec<Record<'static>> {
    vec![real_load(module, module.bytes), call(module, Outcome::Loaded, None)]
}

fn find(module: ModuleCopy, kernels: u64) -> Vec<Record<'static>> {
    (0..kernels).map(|index| Record::Found { module, name: format!("k{index}").into() }).collect()
}

fn unload(module: ModuleCopy) -> Vec<Record<'static>> {
    vec![Record::Unloaded(module), Record::Removed { module, evicted: false }]
}

#[test]
fn unused_code_counts_toward_the_peak_only_if_it_was_there_then() {
    let [before, during, used, after] = [module(1, 8), module(2, 3), module(3, 6), module(4, 2)];
    let steps = [load(before), unload(before), load(during), load(used), find(used, 1), unload(used)];
    let report = tally(Start::default(), steps.into_iter().chain([load(after), unload(during)]));
    assert_eq!(report.peak_bytes, 9 * MIB);
    assert_eq!(report.unused, Cost { loads: 3, bytes: 13 * MIB, ns: 3 * MS, peak_bytes: 3 * MIB });
    assert_eq!(report.barely_used, Cost { loads: 4, bytes: 19 * MIB, ns: 4 * MS, peak_bytes: 9 * MIB });
    assert_eq!(report.advice(), []);
}

#[test]
fn a_new_report_estimates_nothing() {
    let (a, binary) = (module(1, 40), Binary { id: 1, library: Some(0), bytes: MIB });
    let shared = (0..9).map(|_| call(a, Outcome::Shared, None)).collect();
    let registered = vec![Record::BinaryRegistered { binary, held_back: false }];
    let report = tally(Start::default(), [load(a), shared, registered]);
    assert_eq!((report.shared_loads, report.unused.loads, report.time_saved_ns), (9, 1, 0));
    assert_eq!([report.lazy_would_save, report.defer_would_save], [Cost::default(); 2]);
}

#[test]
fn large_modules_that_are_loaded_for_a_few_kernels_bring_advice() {
    let [few, none, many] = [module(1, 40), module(2, 10), module(3, 30)];
    let steps = || [load(few), find(few, 3), load(none), load(many), find(many, 121)];
    let advice = tally(Start::default(), steps()).advice();
    assert_eq!(advice.len(), 1);
    assert_eq!(
        advice[0].text,
        "loading 2 modules for 3 kernels took 2.0 ms and 50.0 MiB: set HIPSHIM_LAZY=kernels"
    );
    assert_eq!(tally(Start { is_kernels_mode: true, ..Start::default() }, steps()).barely_used.loads, 0);
}

#[test]
fn slices_count_as_real_loads_of_their_own_size() {
    let [a, b] = [module(1, 40), module(2, 2)];
    let report = tally(
        Start { is_kernels_mode: true, ..Start::default() },
        [
            vec![call(a, Outcome::Lazy, Some(900)), call(b, Outcome::Lazy, Some(100))],
            vec![real_load(a, MIB), real_load(a, MIB), real_load(b, MIB), real_load(b, 2 * MIB)],
            [true, true, false].map(|hit| Record::CacheLookup { hit }).into(),
            find(a, 2),
            unload(a),
        ],
    );
    assert_eq!((report.real_loads, report.real_unloads, report.live_modules), (4, 2, 1));
    assert_eq!((report.live_bytes, report.peak_bytes, report.peak_bytes_saved), (3 * MIB, 5 * MIB, 37 * MIB));
    assert!(
        summary(&report).contains(
            "loads    2: 2 put off until a kernel was needed\n  into HIP 4 real loads, of 5.0 MiB\n"
        )
    );
    let line = "kernels  1,000 available: 3 loaded singly, 1 image loaded whole\n  cache    2 hits, 1 miss\n";
    assert!(summary(&report).contains(line), "{}", summary(&report));
}

#[test]
fn only_code_that_would_have_reached_the_device_counts_as_saved() {
    let bundle = ModuleCopy { code_bytes: MIB, ..module(1, 5) };
    let report = tally(Start::default(), [load(bundle), vec![call(bundle, Outcome::Shared, None)]]);
    assert_eq!((report.peak_bytes, report.peak_bytes_saved), (5 * MIB, MIB));
}

#[test]
fn a_module_that_is_reloaded_has_a_line_however_little_that_costs() {
    let copies = (1..=15).map(|id| ModuleCopy { id, ..module(1, 1) });
    let report = tally(Start::default(), copies.flat_map(|copy| [load(copy), find(copy, 1), unload(copy)]));
    assert!(
        summary(&report)
            .contains("unshared 14 repeats (14.0 MiB, 14 ms): the earlier copy had been unloaded\n")
    );
}

#[test]
fn each_library_has_its_binaries() {
    let binary = |id| Binary { id, library: Some(0), bytes: MIB };
    let steps = |held_back| {
        let registered = (0..60).map(|id| Record::BinaryRegistered { binary: binary(id), held_back });
        [
            registered.collect(),
            vec![Record::BinaryUsed { binary: binary(7), symbol: "k".into(), sliced_kernels: 0 }],
        ]
    };
    let report = tally(Start::default(), steps(true));
    let expected = Library {
        path: "/lib/libblas.so".into(),
        binaries: 60,
        bytes: 60 * MIB,
        used_binaries: 1,
        used_bytes: MIB,
        spared_binaries: 59,
        spared_bytes: 59 * MIB,
        ns: 61 * MS,
    };
    assert_eq!(report.libraries, std::slice::from_ref(&expected));
    assert!(
        summary(&report).contains("saved    unpacking 59 compiled-in binaries that nothing used (59.0 MiB")
    );
    assert_eq!(report.advice()[0].text, "compiled-in code took 61 ms: set HIPSHIM_LAZY=kernels");
    assert_eq!(tally(Start { is_kernels_mode: true, ..Start::default() }, steps(true)).advice(), []);

    let registered_at_once = Library { spared_binaries: 0, spared_bytes: 0, ..expected };
    assert_eq!(tally(Start::default(), steps(false)).libraries, [registered_at_once]);
}

#[test]
fn records_that_arrive_out_of_order_leave_the_counts_right() {
    let [a, b] = [module(1, 1), module(2, 1)];
    let report = tally(
        Start::default(),
        [
            load(a),
            vec![Record::Removed { module: a, evicted: true }, Record::Unloaded(a), Record::Kept(a)],
            find(a, 1),
            load(b),
            vec![call(b, Outcome::Reused, None), Record::Unloaded(b), Record::Kept(b)],
        ],
    );
    assert_eq!((report.live_handles, report.live_modules, report.kept_modules), (1, 1, 0));
    assert_eq!((report.evictions, report.never_on_device.loads), (1, 0));
}
