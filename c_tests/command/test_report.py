"""What HIPSHIM_REPORT counts, and when and where it writes."""

import os
import shutil
import stat
from pathlib import Path

from .support import ACTOR, KERNELS, LIBRARY, Case, act, execute, read_json, report_of, size_of, summary_of

A, B = size_of("a.hsaco"), size_of("b.hsaco")


class Contents(Case):
    def test_counts_and_tables(self) -> None:
        steps = [f"path {KERNELS}/a.hsaco", "load a.hsaco", "plugin a.hsaco", "run", "unload", "path absent"]
        report = report_of([*steps, "plugin b.hsaco", "plugin b.hsaco", "unload", "unload"])
        self.assert_has(report, format="hipshim-report", format_version=1, dropped_events=0)
        self.assert_has(report, loads=5, real_loads=2, shared_loads=3, failed_loads=1)
        self.assert_has(report, unloads=3, real_unloads=1, live_handles=2, live_modules=1, live_bytes=A)
        self.assert_has(report, real_load_bytes=A + B, bytes_saved=2 * A + B)
        self.assert_has(report["unused"], loads=1, bytes=B)
        self.assert_has(report["load_errors"][0], code=301, name="hipErrorFileNotFound", count=1)
        self.assert_has(report["processes"][0], program=str(ACTOR))
        self.assertIn("libamdhip64", report["processes"][0]["runtime"])

        modules = {module["bytes"]: module for module in report["modules"]}
        self.assert_has(
            modules[A], path=f"{KERNELS}/a.hsaco", kernel="answer", loads=3, real_loads=1, used=True
        )
        self.assert_has(modules[B], path=None, kernel=None, loads=2, real_loads=1, used=False)
        callers = {Path(caller["path"]).name: caller for caller in report["callers"]}
        self.assert_has(callers[ACTOR.name], loads=2, real_loads=1, real_load_bytes=A)
        self.assert_has(callers["libactor_plugin.so"], loads=3, real_loads=1, real_load_bytes=B)
        for table in ["modules", "callers"]:
            self.assertEqual(sum(row["real_load_ns"] for row in report[table]), report["real_load_ns"])

    def test_real_loads_are_the_devices_own_count(self) -> None:
        steps = ["load a.hsaco", "load variable.hsaco", "load large.hsaco"] * 3 + ["device 1", "load a.hsaco"]
        counted = act([*steps, "count"], HIPSHIM_REPORT="r.json").stdout
        self.assert_has(read_json("r.json"), loads=10, real_loads=int(counted), shared_loads=4)

    def test_it_names_the_targets_and_the_settings_in_force(self) -> None:
        (process,) = report_of(["load a.hsaco"], HIPSHIM_KEEP="1M", HIPSHIM_LAZY="bad", HIPSHIM_LOG="off")[
            "processes"
        ]
        self.assertEqual([target.split(":")[0] for target in process["targets"]], [os.environ["TEST_ARCH"]])
        self.assert_has(process["settings"], HIPSHIM_KEEP="1M", HIPSHIM_LAZY="auto", HIPSHIM_SHARE="on")

    def test_bytes_saved_are_those_at_the_peak(self) -> None:
        steps = ["load a.hsaco", "load b.hsaco", *["load a.hsaco", "load a.hsaco", "unload", "unload"] * 50]
        self.assert_has(report_of(steps), bytes_saved=100 * A, peak_bytes=A + B, peak_bytes_saved=2 * A)
        self.assert_has(report_of(steps, HIPSHIM_SHARE="off"), peak_bytes=3 * A + B, peak_bytes_saved=0)
        reloads = ["load a.hsaco", "unload"] * 50
        self.assert_has(report_of(reloads, HIPSHIM_KEEP="1M"), shared_loads=49, peak_bytes_saved=0)

    def test_a_report_does_not_change_what_is_loaded(self) -> None:
        steps = ["load large.hsaco", "load large_variable.hsaco", "load a.bundle", "run", "unload"] * 2 + [
            "count"
        ]
        for settings in [{}, {"HIPSHIM_KEEP": "8M"}, {"HIPSHIM_LAZY": "on"}, {"HIPSHIM_LAZY": "kernels"}]:
            watched = act(steps, 0, HIPSHIM_REPORT="r.json", HIPSHIM_TRACE="t.json", **settings)
            self.assertEqual(watched.stdout, act(steps, 0, **settings).stdout)

    def test_no_load_is_lost_between_threads(self) -> None:
        report = report_of(["threads 8"])
        self.assert_has(report, loads=800, unloads=800, live_handles=0, live_bytes=0)
        self.assertEqual([module["loads"] for module in report["modules"]], [400, 400])
        self.assertEqual(sum(module["real_loads"] for module in report["modules"]), report["real_loads"])

    def test_an_unload_in_a_librarys_destructor_counts(self) -> None:
        self.assert_has(report_of(["load a.hsaco", "load a.hsaco", "bequeath"]), unloads=1, live_handles=1)

    def test_why_a_repeat_was_not_shared(self) -> None:
        for kernel, share, reason, words in [
            ("variable.hsaco", "on", "has-state", "state of its own"),
            ("large_variable.hsaco", "on", "has-state", "state of its own"),
            ("a.hsaco", "off", "sharing-off", "sharing is off"),
        ]:
            steps = [f"load {kernel}"] * 3
            report = report_of(steps, HIPSHIM_SHARE=share)
            self.assertEqual(list(report["unshared"]), [reason])
            self.assert_has(report["unshared"][reason], loads=2, bytes=2 * size_of(kernel))
            self.assert_has(report["modules"][0], unshared=reason)
            self.assert_says(summary_of(steps, HIPSHIM_SHARE=share), "saved    nothing", words)

    def test_a_load_on_another_device_is_no_repeat(self) -> None:
        steps = ["load a.hsaco", "device 1", "load a.hsaco"]
        self.assert_has(report_of(steps), real_loads=2, unshared={})
        self.assertIn("nothing: no code was loaded twice", summary_of(steps))

    def test_only_names_that_were_never_found_are_missing(self) -> None:
        probes = [f"lookup kernel_{number}" for number in range(1, 400)]
        steps = ["load a.hsaco", *probes, "lookup nowhere", "load many.hsaco", *probes, "lookup nowhere"]
        for lazy in ["off", "on"]:
            result = act([*steps, "oldest", *probes], HIPSHIM_REPORT="r.json", HIPSHIM_LAZY=lazy)
            self.assertEqual(result.stderr, "")
            self.assertEqual(read_json("r.json")["missing_kernels"], [{"name": "nowhere", "lookups": 2}])

    def test_sticky_errors(self) -> None:
        steps = ["load a.hsaco", "path absent", "lookup answer"]
        report = report_of(steps)
        self.assert_has(report, sticky_errors=1)
        self.assert_has(
            report["unread_errors"][0], code=301, name="hipErrorFileNotFound", call='hipModuleLoad("absent")'
        )
        self.assertIn('hipErrorFileNotFound (301) from hipModuleLoad("absent") was unread', summary_of(steps))

    def test_odd_names_stay_text(self) -> None:
        name = 'q"\\\x1b[2J\u00e9\udcff'
        shutil.copy(KERNELS / "a.hsaco", name)
        steps = [f"path {name}", f"lookup {name}"]
        report = report_of(steps)
        shown = name.replace("\udcff", "\\xff")
        self.assertEqual([report["modules"][0]["path"], report["missing_kernels"][0]["name"]], [shown, shown])
        self.assertNotRegex(summary_of(steps), "[\x1b\udcff]")

    def test_full_tables_are_owned_up_to(self) -> None:
        steps = ["load a.hsaco", *[f"lookup absent_{number}" for number in range(5000)]]
        report = report_of(steps)
        self.assertGreater(report["dropped_events"], 0)
        self.assertEqual(len(report["missing_kernels"]) + report["dropped_events"], 5000)
        self.assertIn("dropped", summary_of(steps))

    def test_modules_past_the_table_still_count(self) -> None:
        steps = [step for number in range(16_400) for step in [f"variant {number}", "unload"]]
        report = report_of(steps, HIPSHIM_LAZY="on")
        self.assert_has(report, loads=16_400, dropped_events=16)
        self.assertEqual((len(report["modules"]), report["never_on_device"]["loads"]), (16_384, 16_400))


class Files(Case):
    def test_a_process_that_never_used_hip_writes_nothing(self) -> None:
        outputs = {"HIPSHIM_REPORT": "report", "HIPSHIM_TRACE": "trace", "HIPSHIM_DUMP": "dump"}
        execute("ls", stdin="", code=0, LD_PRELOAD=str(LIBRARY), **outputs)
        act([], 0, **outputs)
        self.assertEqual((os.listdir(), summary_of([])), ([], ""))

    def test_a_forked_child_reports_only_its_own_work(self) -> None:
        act(["load a.hsaco", "fork", "join"], HIPSHIM_REPORT="idle/%p", HIPSHIM_TRACE="idle/%p.trace")
        self.assertEqual(len(os.listdir("idle")), 2)
        act(["load a.hsaco", "fork", "load b.hsaco", "load b.hsaco", "join"], HIPSHIM_REPORT="busy/%p")
        reports = {int(path.name): read_json(path) for path in Path("busy").iterdir()}
        self.assertEqual(sorted(report["loads"] for report in reports.values()), [1, 2])
        for pid, report in reports.items():
            self.assertEqual((report["processes"][0]["pid"], len(report["modules"])), (pid, 1))

    def test_the_file_is_replaced_whole(self) -> None:
        Path("r.json").write_text("old")
        os.link("r.json", "reader")
        os.symlink("r.json", "link")
        act(["load a.hsaco"], HIPSHIM_REPORT="link")
        self.assert_has(read_json("r.json"), loads=1)
        self.assertEqual(
            (Path("reader").read_text(), sorted(os.listdir())), ("old", ["link", "r.json", "reader"])
        )

    def test_a_pipe_is_written_to_and_not_replaced(self) -> None:
        os.mkfifo("pipe")
        reader = os.open("pipe", os.O_RDONLY | os.O_NONBLOCK)
        act(["load a.hsaco"], HIPSHIM_REPORT="pipe")
        self.assertIn(b'"loads": 1', os.read(reader, 1 << 16))
        os.close(reader)
        self.assertIn("warn[write-failed]", act(["load a.hsaco"], HIPSHIM_REPORT="pipe").stderr)
        self.assertTrue(stat.S_ISFIFO(os.stat("pipe").st_mode))

    def test_the_programs_own_output_is_not_replaced(self) -> None:
        script = '"$0" > out'
        steps = "path absent\nload a.hsaco"
        execute(
            "sh", "-c", script, ACTOR, stdin=steps, LD_PRELOAD=str(LIBRARY), HIPSHIM_REPORT="/proc/self/fd/1"
        )
        self.assertRegex(Path("out").read_text(), r'^301\n\{\s*"format"')

    def test_the_path_does_not_follow_the_program_around(self) -> None:
        os.mkdir("elsewhere")
        self.assert_has(report_of(["load a.hsaco", "cd elsewhere"]), loads=1)

    def test_a_path_that_cannot_be_written_costs_one_warning(self) -> None:
        Path("file").touch()
        os.mkdir("directory")
        for path in ["file/r.json", "directory"]:
            (warning,) = act(["load a.hsaco", "run"], HIPSHIM_REPORT=path).stderr.splitlines()
            self.assert_says(warning, "warn[write-failed]", path)
        self.assertEqual((sorted(os.listdir()), os.listdir("directory")), (["directory", "file"], []))

    def test_no_descriptor_is_kept(self) -> None:
        steps = ["load a.hsaco", "load b.hsaco", "descriptors"]
        watched = act(steps, HIPSHIM_REPORT="report", HIPSHIM_TRACE="trace", HIPSHIM_DUMP="dump")
        self.assertEqual(watched.stdout, act(steps).stdout)
