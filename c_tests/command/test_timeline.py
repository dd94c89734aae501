"""HIPSHIM_TRACE."""

import shutil
from pathlib import Path
from typing import Any

from .support import KERNELS, Case, act, read_json, size_of

A, B = size_of("a.hsaco"), size_of("b.hsaco")


def events_of(steps: list[str], phase: str, **variables: str) -> Any:
    act(steps, 0, HIPSHIM_TRACE="trace.json", **variables)
    return [event for event in read_json("trace.json")["traceEvents"] if event["ph"] == phase]


class Timeline(Case):
    def test_loads_hits_and_unloads_in_order(self) -> None:
        name = 'a"\x1b.hsaco'
        shutil.copy(KERNELS / "a.hsaco", name)
        steps = [f"path {name}", "load a.hsaco", "load b.hsaco", "unload", "unload", "unload", "path absent"]
        calls = events_of(steps, "X")
        expected = ["load", "hit", "load", "unload", "unload", "unload", "failed load"]
        self.assertEqual([call["name"] for call in calls], expected)
        self.assert_has(calls[0]["args"], path=name, bytes=A, device=0, key=calls[1]["args"]["key"])
        self.assert_has(calls[-1]["args"], path="absent", code=301)
        for before, after in zip(calls, calls[1:]):
            self.assertLessEqual(before["ts"] + before["dur"], after["ts"] + 0.001)
            self.assertEqual(before["tid"], after["pid"])
        self.assertEqual([counter["args"]["bytes"] for counter in events_of(steps, "C")], [A, A + B, A, 0])

    def test_events_name_the_kernel_and_the_caller(self) -> None:
        for lazy in ["off", "on"]:
            calls = events_of(["plugin a.hsaco", "run", "unload"], "X", HIPSHIM_LAZY=lazy)
            named = {(call["args"]["kernel"], Path(call["args"]["caller"]).name) for call in calls}
            self.assertEqual(named, {("answer", "libactor_plugin.so")})

    def test_lazy_code_counts_from_its_first_use(self) -> None:
        steps = ["load b.hsaco", "load a.hsaco", "run"]
        names = [call["name"] for call in events_of(steps, "X", HIPSHIM_LAZY="on")]
        self.assertEqual(names, ["deferred load", "deferred load", "load"])
        self.assertEqual(
            [counter["args"]["bytes"] for counter in events_of(steps, "C", HIPSHIM_LAZY="on")], [A]
        )

    def test_kept_code_counts_until_its_eviction(self) -> None:
        steps = ["load a.hsaco", "unload", "load a.hsaco", "unload", "load b.hsaco", "unload"]
        names = [call["name"] for call in events_of(steps, "X", HIPSHIM_KEEP=str(B))]
        self.assertEqual(names, ["load", "unload", "hit", "unload", "load", "unload", "eviction"])
        counters = events_of(steps, "C", HIPSHIM_KEEP=str(B))
        self.assertEqual([counter["args"]["bytes"] for counter in counters], [A, A + B, B])

    def test_each_thread_has_its_own_track(self) -> None:
        calls = events_of(["threads 4"], "X")
        self.assertEqual((len(calls), len({call["tid"] for call in calls})), (800, 4))

    def test_a_long_run_keeps_its_start_and_says_so(self) -> None:
        calls = events_of(["variant 0", "variant 1", *["threads 8"] * 100], "X")
        trace = read_json("trace.json")
        dropped = trace["otherData"]["dropped_events"]
        self.assertEqual((calls[0]["name"], len(calls) + dropped), ("load", 2 + 100 * 1600))
        self.assertIn(f"{dropped} later events", trace["traceEvents"][-1]["name"])
