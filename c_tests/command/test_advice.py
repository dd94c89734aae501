"""Following the report's advice gives what it promised."""

import random
import re
import shutil
from typing import Any

from .support import COMMAND, KERNELS, Case, execute, report_of, size_of, summary_of


def advice(report: Any) -> dict[str, str]:
    return {item["id"]: item["text"] for item in report["advice"]}


def cycle(kernel: str) -> list[str]:
    return [f"load {kernel}", "lookup answer", "unload"]


class Advice(Case):
    def test_keep(self) -> None:
        steps = cycle("a.hsaco") + cycle("large.hsaco")
        # As many reloads as it takes this machine to spend 50 ms on them.
        while (report := report_of(steps))["reloads"]["ns"] < 50_000_000:
            self.assertNotIn("keep", advice(report))
            steps *= 4
        reloads = report["loads"] - 2
        text = advice(report)["keep"]
        self.assertRegex(text, f"^{reloads:,} reloads of just-unloaded code took .*: set HIPSHIM_KEEP=4M$")
        followed = report_of(steps, HIPSHIM_KEEP=re.split("=", text)[1])
        self.assert_has(followed, real_loads=2, shared_loads=reloads, kept_modules=2)
        self.assertNotIn("keep", advice(followed))

    def test_the_size_to_keep_is_exact(self) -> None:
        choose = random.Random(7).choice
        for _ in range(5):
            steps: list[str] = []
            for _ in range(40):
                steps += [f"variant {choose(range(12))}", f"variant {choose(range(12))}", "oldest", "unload"]
                steps += choose([[], ["unload"], ["unload"]])
            report = report_of(steps)
            promised, needed = report["real_loads"] - report["reloads"]["loads"], report["keep_needed_bytes"]
            self.assertEqual(report_of(steps, HIPSHIM_KEEP=str(needed))["real_loads"], promised)
            self.assertGreater(report_of(steps, HIPSHIM_KEEP=str(needed - 1))["real_loads"], promised)

    def test_keep_is_not_advised_where_it_cannot_help(self) -> None:
        for kernel, share in [("variable.hsaco", "on"), ("large_variable.hsaco", "on"), ("a.hsaco", "off")]:
            self.assertEqual(report_of(cycle(kernel) * 5, HIPSHIM_SHARE=share)["reloads"]["loads"], 0, kernel)

    def test_the_state_can_be_seen_as_advised(self) -> None:
        shutil.copy(KERNELS / "large_variable.hsaco", "it's here")
        command = advice(report_of(["path it's here", "lookup answer"] * 5))["state"].split("run hipshim ")[1]
        self.assertIn("variable", execute("sh", "-c", f'"$0" {command}', COMMAND).stdout)

    def test_unused_modules_stay_off_the_device_when_lazy(self) -> None:
        steps = ["load large.hsaco", "lookup absent", "load large.hsaco", *["load large_variable.hsaco"] * 3]
        steps += ["load b.hsaco", "unload", "load a.hsaco", "run"]
        idle = {
            "loads": 5,
            "bytes": sum(map(size_of, ["large.hsaco", "b.hsaco", *["large_variable.hsaco"] * 3])),
        }
        report = report_of(steps)
        self.assert_has(report["unused"], **idle)
        self.assertIn("HIPSHIM_LAZY=kernels", advice(report)["kernels"])

        followed = report_of(steps, HIPSHIM_LAZY="on")
        self.assert_has(followed["never_on_device"], **idle)
        self.assert_has(followed, loads=7, real_loads=1, real_load_bytes=size_of("a.hsaco"))
        self.assert_has(followed["callers"][0], loads=7, real_loads=1)
        self.assertEqual(list(advice(followed)), ["explain"])
        self.assertRegex(summary_of(steps, HIPSHIM_LAZY="on"), "loading 5 modules that nothing used")

    def test_kernels(self) -> None:
        report = report_of(["load many.hsaco", "run", "load a.hsaco", "run"])
        self.assert_has(report["barely_used"], loads=1, bytes=size_of("many.hsaco"))
        self.assert_has(report, barely_used_kernels=1)
        steps = ["load many.hsaco", "run", "lookup kernel_7", "load a.hsaco", "run"]
        for is_warm in [False, True]:
            followed = report_of(steps, HIPSHIM_LAZY="kernels", HIPSHIM_CACHE="cache")
            self.assertEqual(
                (followed["slices"]["loads"], followed["working_set_kernels"]), (0, 2) if is_warm else (2, 0)
            )
            self.assert_has(followed["barely_used"], loads=0)
            self.assertEqual(
                (followed["cache_hits"] > 0, followed["cache_misses"] > 0), (is_warm, not is_warm)
            )
        summary = summary_of([*steps[:3], "lookup kernel_8"], HIPSHIM_LAZY="kernels", HIPSHIM_CACHE="cache")
        self.assertIn(
            "kernels  400 available: 2 loaded together in 1 working set, 1 loaded singly\n", summary
        )

    def test_a_module_is_barely_used_while_it_has_256_kib_for_each_kernel_found(self) -> None:
        most = size_of("many.hsaco") // (256 << 10)
        for lookups, barely_used in [(most, 1), (most + 1, 0)]:
            steps = ["load many.hsaco", *[f"lookup kernel_{number + 1}" for number in range(lookups)]]
            self.assert_has(report_of(steps)["barely_used"], loads=barely_used)

    def test_a_tidy_program_gets_none(self) -> None:
        self.assertEqual(advice(report_of(["load a.hsaco", "load a.hsaco", "run", "unload", "unload"])), {})
