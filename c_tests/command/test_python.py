"""import hipshim, and the C function beneath it."""

import json
import re
import sys
from pathlib import Path
from typing import Any

from .support import COMMAND, KERNELS, LAUNCHER, LIBRARY, Case, execute

PRELUDE = f"""
import ctypes, json, sys
sys.path.insert(0, {str(Path(__file__).parents[2] / "python")!r})
module = ctypes.c_void_p()
def hip(): return ctypes.CDLL("libamdhip64.so")
def load(): assert hip().hipModuleLoad(ctypes.byref(module), {bytes(KERNELS / "a.hsaco")!r}) == 0
def show(*values): print(json.dumps(values))
"""
PRELOAD = ["env", f"LD_PRELOAD={LIBRARY}"]


def python(script: str, *before: str | Path) -> Any:
    return json.loads(execute(*before, *LAUNCHER, sys.executable, "-B", "-c", PRELUDE + script).stdout)


class Package(Case):
    def test_it_follows_the_running_program(self) -> None:
        script = """
import hipshim
before = hipshim.report(), hipshim.last_message()
load(); load()
hip().hipModuleGetFunction(ctypes.byref(ctypes.c_void_p()), module, b"<anser>")
summary = hipshim.summary()
show(hipshim.is_active(), *before, hipshim.report(), hipshim.last_message(), repr(summary), summary._repr_html_())
"""
        for command in [PRELOAD, [str(COMMAND), "run"]]:
            active, empty, no_message, report, message, shown, page = python(script, *command)
            self.assertEqual((active, empty["loads"], no_message), (True, 0, ""))
            self.assert_has(report, format="hipshim-report", loads=2, real_loads=1)
            self.assert_has(report["processes"][0], partial=False, ended=None)
            self.assertRegex(message, '^kernel-not-found: .*"<anser>"')
            self.assertRegex(shown, "^hipshim summary: .*\n  spent ")
            self.assertRegex(page, "(?s)^<pre[^<]*&lt;anser&gt;[^<]*</pre>$")

    def test_a_late_import_says_what_it_missed(self) -> None:
        script = (
            "load(); import hipshim; load(); show(hipshim.report()['loads'], 'partial' in hipshim.summary())"
        )
        self.assertEqual(python(script, *PRELOAD), [1, True])
        self.assertEqual(python(script, COMMAND, "run"), [2, False])

    def test_without_the_shim_it_says_how_to_start_it(self) -> None:
        script = """
import hipshim
try: hipshim.report()
except hipshim.NotActiveError as error: show(hipshim.is_active(), str(error), hipshim.summary(), hipshim.last_message())
"""
        for command, remedy in [
            ([], "hipshim run -- python"),
            ([*PRELOAD, "HIPSHIM_DISABLE=1"], "HIPSHIM_DISABLE"),
        ]:
            active, *answers = python(script, *command)
            self.assertEqual((active, [remedy in answer for answer in answers]), (False, [True] * 3))

    def test_the_report_agrees_with_the_tables_own_counters(self) -> None:
        header = Path(__file__).parents[2].joinpath("include/hipshim.h").read_text()
        names = re.findall(r"uint64_t (\w+);", header.split("struct hipshim_stats {")[1].split("}")[0])
        script = f"""
import hipshim, random
choose, live, out, seen = random.Random(3).choice, [], ctypes.c_void_p(), []
for _ in range(150):
    step = choose(["load", "load", "unload", "unload", "lookup"]) if live else "load"
    if step == "load":
        name = choose([b"a", b"b", b"many", b"variable", b"absent"])
        if hip().hipModuleLoad(ctypes.byref(out), {bytes(KERNELS)!r} + b"/%s.hsaco" % name) == 0:
            live.append(ctypes.c_void_p(out.value))
    elif step == "unload":
        hip().hipModuleUnload(live.pop(choose(range(len(live)))))
    else:
        hip().hipModuleGetFunction(ctypes.byref(out), choose(live), choose([b"answer", b"helper", b"kernel_5"]))
    stats = (ctypes.c_uint64 * {len(names) + 1})({8 * (len(names) + 1)})
    ctypes.CDLL(None).hipshim_get_stats(stats)
    seen.append([stats[1:], hipshim.report()])
show(*seen)
"""
        for lazy in ["off", "on", "kernels"]:
            settings = [f"HIPSHIM_LAZY={lazy}", "HIPSHIM_KEEP=12K", "HIPSHIM_FALLBACK=on"]
            for values, report in python(script, *PRELOAD, *settings):
                stats = dict(zip(names, values))
                del stats["deferred_modules"]
                self.assert_has(report, **stats)

    def test_bad_arguments_to_the_c_function(self) -> None:
        script = """
get, text = ctypes.CDLL(None).hipshim_get_report, ctypes.c_void_p(1)
show(get(0, None), get(2, ctypes.byref(text)), text.value)
"""
        self.assertEqual(python(script, *PRELOAD), [1, 1, None])
