"""hipshim report, on the files of a real job."""

import json
import os
from pathlib import Path

from .support import COMMAND, Case, act, execute

FILES = ["job-0.json", "job-1.json", "job-2.json"]


class Merge(Case):
    def setUp(self) -> None:
        super().setUp()
        for rank, launcher in enumerate(["RANK", "OMPI_COMM_WORLD_RANK", "SLURM_PROCID"]):
            steps = ["load a.hsaco"] * (rank + 1) + ["run", f"variant {rank}"]
            act(steps, 0, HIPSHIM_REPORT="job-%r.json", **{launcher: str(rank)})

    def test_ranks_add_up(self) -> None:
        self.assertEqual(sorted(os.listdir()), FILES)
        summary = execute(COMMAND, "report", *FILES).stdout
        self.assert_says(summary, "3 processes", "9: 6 made at once, 3 shared")
        self.assertNotIn("\x1b", summary)
        self.assertIn("and 3 more", execute(COMMAND, "report", "--top=1", *FILES).stdout)

        merged = execute(COMMAND, "report", "--json", *FILES).stdout
        self.assert_has(json.loads(merged), loads=9, real_loads=6, unloads=0, live_handles=9)
        self.assertEqual([process["rank"] for process in json.loads(merged)["processes"]], [0, 1, 2])
        self.assertEqual(sorted(module["loads"] for module in json.loads(merged)["modules"]), [1, 1, 1, 6])
        self.assertEqual(execute(COMMAND, "report", "-", stdin=merged).stdout, summary)

    def test_a_report_reads_back_however_it_was_saved(self) -> None:
        marked = "\ufeff" + Path(FILES[0]).read_text().replace("\n", "\r\n")
        for encoding in ["utf-8", "utf-16-le", "utf-16-be"]:
            Path("saved").write_bytes(marked.encode(encoding))
            self.assertEqual(
                execute(COMMAND, "report", "saved").stdout, execute(COMMAND, "report", FILES[0]).stdout
            )

    def test_no_process_counts_twice(self) -> None:
        Path("merged.json").write_text(execute(COMMAND, "report", "--json", *FILES).stdout)
        result = execute(COMMAND, "report", *FILES, "merged.json")
        self.assertIn("9: 6 made at once", result.stdout)
        self.assertIn("merged.json", result.stderr)
        self.assertIn("each process once", execute(COMMAND, "report", FILES[0], "merged.json", code=1).stderr)

    def test_each_bad_file_is_named_and_no_partial_sum_is_printed(self) -> None:
        whole = Path(FILES[0]).read_text()
        Path("cut.json").write_text(whole[:200])
        Path("newer.json").write_text(whole.replace('"format_version": 1', '"format_version": 2'))
        act(["load a.hsaco"], HIPSHIM_TRACE="trace.json")
        causes = {
            "cut.json": "truncated",
            "newer.json": "upgrade",
            "trace.json": "timeline",
            "absent": "No such file",
        }
        result = execute(COMMAND, "report", *FILES, *causes, code=1)
        self.assertEqual((result.stdout, len(result.stderr.splitlines())), ("", len(causes)))
        for line, (name, cause) in zip(result.stderr.splitlines(), causes.items()):
            self.assert_says(line, name, cause)
