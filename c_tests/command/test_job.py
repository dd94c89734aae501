"""Under hipshim run, one report covers a job's processes, however they end."""

from __future__ import annotations

import os
import platform
import re
import signal
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

from .support import ACTOR, COMMAND, KERNELS, LAUNCHER, Case, execute, read_json, report_of

LOADS = "load a.hsaco\nload a.hsaco\nrun\n"
# Before this, only a process's parent is sure to learn its status.
KNOWS_EVERY_STATUS = tuple(map(int, re.findall(r"\d+", platform.release())[:2])) >= (6, 15)
FILES = ["--report=r.json", "--trace=t.json"]


def endings(report: Any) -> list[Any]:
    return [process["ended"] for process in report["processes"]]


def await_file(name: str) -> None:
    deadline = time.monotonic() + 100
    while not os.path.exists(name):
        assert time.monotonic() < deadline, f"{name} never came"
        time.sleep(0.01)


class OneProcess(Case):
    def assert_files(self, ending: dict[str, object]) -> None:
        report = read_json("r.json")
        self.assert_has(report, loads=2, real_loads=1, live_handles=2)
        self.assertEqual(endings(report), [ending])
        calls = [event["name"] for event in read_json("t.json")["traceEvents"] if event["ph"] == "X"]
        self.assertEqual(calls, ["load", "hit"])
        for name in ["r.json", "t.json"]:
            os.remove(name)

    def test_it_ends_by_itself(self) -> None:
        for step, code, ending, words in [
            ("segfault", -11, {"how": "signal", "signal": 11}, 'SIGSEGV; its newest kernel was "answer"'),
            ("abort", -6, {"how": "signal", "signal": 6}, "killed by SIGABRT"),
            ("raise 9", -9, {"how": "signal", "signal": 9}, "killed by SIGKILL"),
            ("_exit 3", 3, {"how": "exit", "code": 3}, "exited with 3"),
        ]:
            execute(COMMAND, "run", *FILES, ACTOR, stdin=LOADS + step, code=code)
            self.assert_files(ending)
            summary = execute(COMMAND, "run", ACTOR, stdin=LOADS + step, code=code).stderr
            self.assert_says(summary, "2: 1 made at once, 1 shared", words)

    def test_a_signal_to_the_command_or_its_group(self) -> None:
        Path("steps").write_text(f"{LOADS}say ready\nawait never")
        for send in [os.kill, os.killpg]:
            for number in [signal.SIGINT, signal.SIGTERM, signal.SIGKILL]:
                command = ["env", "--default-signal", str(COMMAND), "run", *FILES, str(ACTOR)]
                with open("steps") as steps:
                    process = subprocess.Popen(
                        command, stdin=steps, stdout=subprocess.PIPE, start_new_session=True
                    )
                with process:
                    assert process.stdout
                    self.assertEqual(process.stdout.readline(), b"ready\n")
                    send(process.pid, number)
                self.assertEqual(process.returncode, -number)
                if number == signal.SIGKILL:  # the command could not wait for them
                    await_file("r.json")
                self.assert_files({"how": "signal", "signal": number})

    def test_it_dies_inside_a_load(self) -> None:
        steps = f"path {KERNELS}/a.hsaco\nrun"
        crashing = {"LD_PRELOAD": os.environ["TEST_CRASHING_LOAD"]}
        for flag, what in [("--lazy=off", ""), ("--lazy=on", '"answer" from ')]:
            result = execute(COMMAND, "run", flag, "--trace=t.json", ACTOR, stdin=steps, code=-11, **crashing)
            self.assertRegex(
                result.stderr, rf"killed by SIGSEGV while loading {what}\S*/a.hsaco for {ACTOR.name}\n"
            )
            self.assert_has(read_json("t.json")["traceEvents"][-1], name="unfinished load", ph="B")

    def test_a_long_journal_gives_what_the_process_itself_counts(self) -> None:
        steps = [
            "load b.hsaco",
            "variant 0",
            "variant 1",
            *["threads 4"] * 20,
            "lookup absent",
            "path absent",
        ]
        execute(COMMAND, "run", "--report=r.json", ACTOR, stdin="\n".join([*steps, "abort"]), code=-6)
        collected, own = read_json("r.json"), report_of(steps)
        counts = [
            name for name, value in own.items() if isinstance(value, int) and not re.search("_ns|peak", name)
        ]
        self.assert_has(
            collected, **{name: own[name] for name in [*counts, "missing_kernels", "load_errors"]}
        )
        self.assert_has(collected, loads=8003)

    def test_the_program_gets_no_handler(self) -> None:
        def handlers(*command: str | Path) -> list[str]:
            Path("steps").write_text(f"{LOADS}say ready\nawait done")
            script = 'echo $$; exec "$0" < steps'
            with subprocess.Popen([*command, "sh", "-c", script, ACTOR], stdout=subprocess.PIPE) as process:
                assert process.stdout
                pid, _ = int(process.stdout.readline()), process.stdout.readline()
                status = Path(f"/proc/{pid}/status").read_text()
                Path("done").touch()
            os.remove("done")
            return re.findall(r"Sig(?:Cgt|Ign|Blk).*", status)

        self.assertEqual(handlers(COMMAND, "run", *FILES), handlers())

    def test_without_a_journal_it_reports_for_itself(self) -> None:
        result = execute(COMMAND, "run", "sh", "-c", 'ulimit -f 8; exec "$0"', ACTOR, stdin="path absent")
        self.assertEqual(result.stderr.count("hipshim summary"), 1, result.stderr)


class ManyProcesses(Case):
    def ranks(self, *flags: str) -> str:
        for rank, last in enumerate(["", "segfault", "_exit 0"]):
            Path(f"steps{rank}").write_text(LOADS + last)
        script = 'for rank in 0 1 2; do RANK=$rank "$0" < steps$rank & done; wait'
        return execute(COMMAND, "run", *flags, "sh", "-c", script, ACTOR).stderr

    def test_one_summary_says_which_died(self) -> None:
        summary = self.ranks()
        self.assertEqual(summary.count("hipshim summary"), 1)
        self.assert_says(summary, "3 processes", "6: 3 made at once, 3 shared", "rank 1): killed by")
        if KNOWS_EVERY_STATUS:
            self.assertRegex(summary, r"\n  ended [^\n]*rank 1\): killed by SIGSEGV[^\n]*\n  loads")

    def test_one_file_for_each_path(self) -> None:
        self.ranks("--report=all.json", "--trace=all.trace")
        self.assert_has(read_json("all.json"), loads=6)
        hits = [event for event in read_json("all.trace")["traceEvents"] if event["name"] == "hit"]
        self.assertEqual(len({event["pid"] for event in hits}), 3)
        self.ranks("--report=rank-%r.json")
        self.assertEqual([read_json(f"rank-{rank}.json")["loads"] for rank in range(3)], [2, 2, 2])

    def test_fork_and_exec(self) -> None:
        Path("steps").write_text("load b.hsaco")
        steps = f"load a.hsaco\nfork\nload b.hsaco\n_exit 0\njoin\nload a.hsaco\nexec {ACTOR}"
        execute(COMMAND, "run", "--report=r.json", ACTOR, stdin=steps)
        report = read_json("r.json")
        self.assert_has(report, loads=4, real_loads=3)
        first, child, replaced = report["processes"]
        self.assertEqual((first["ended"], replaced["ended"]), ({"how": "exec"}, {"how": "exit", "code": 0}))
        self.assertEqual([child["pid"] == first["pid"], replaced["pid"] == first["pid"]], [False, True])

    def test_a_pool_that_terminates_its_workers(self) -> None:
        pool = Path(__file__).with_name("pool.py")
        summary = execute(COMMAND, "run", *LAUNCHER, sys.executable, pool, KERNELS / "a.hsaco").stderr
        self.assert_says(summary, "(3 processes)", "6: 3 made at once, 3 shared", "killed by")
        if KNOWS_EVERY_STATUS:
            self.assertRegex(summary, r"ended +3 processes \(pids .*\): killed by SIGTERM\n")

    def test_a_process_that_outlives_the_program_loses_nothing(self) -> None:
        Path("steps").write_text(f"{LOADS}say ready\nawait done\nload b.hsaco")
        script = 'mkfifo ready; "$0" < steps > ready 2> /dev/null & read line < ready'
        execute(COMMAND, "run", "--report=r.json", "sh", "-c", script, ACTOR)
        report = read_json("r.json")
        Path("done").touch()
        self.assertEqual((report["loads"], endings(report)), (2, [{"how": "running"}]))
        own = f"r.json.{report['processes'][0]['pid']}"
        await_file(own)
        self.assertEqual((read_json(own)["loads"], read_json("r.json")), (3, report))

    def test_a_process_keeps_its_own_standard_output(self) -> None:
        script = 'HIPSHIM_REPORT=- "$0" > own.json'
        result = execute(COMMAND, "run", "sh", "-c", script, ACTOR, stdin=LOADS)
        self.assertEqual((read_json("own.json")["loads"], result.stdout, result.stderr), (2, "", ""))
