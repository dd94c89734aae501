"""HIPSHIM_DUMP."""

import os
import signal
from pathlib import Path

from .support import COMMAND, KERNELS, Case, act, execute, report_of


def dumped(directory: str) -> list[bytes]:
    return sorted(path.read_bytes() for path in Path(directory).iterdir())


def kernels(*names: str) -> list[bytes]:
    return sorted((KERNELS / name).read_bytes() for name in names)


class Dump(Case):
    def test_each_content_is_saved_once_under_its_key(self) -> None:
        steps = ["load a.hsaco", f"path {KERNELS}/a.hsaco", "load a.bundle", f"path {KERNELS}/large.hsaco"]
        for lazy in ["off", "on"]:
            report = report_of(steps, HIPSHIM_DUMP=f"new/{lazy}", HIPSHIM_LAZY=lazy)
            self.assertEqual(dumped(f"new/{lazy}"), kernels("a.hsaco", "a.bundle", "large.hsaco"))
            stems = {path.stem for path in Path("new", lazy).iterdir()}
            self.assertEqual(stems, {module["key"] for module in report["modules"]})
        for path in Path("new/on").iterdir():
            self.assertIn(path.stem, execute(COMMAND, "inspect", path).stdout)

    def test_an_image_survives_a_crash_and_a_failed_load(self) -> None:
        steps = [
            f"path {KERNELS}/other_arch.hsaco",
            f"path {KERNELS}/other_arch.bundle",
            "load b.hsaco",
            "abort",
        ]
        act(steps, -signal.SIGABRT, HIPSHIM_DUMP="dump")
        self.assertEqual(dumped("dump"), kernels("other_arch.hsaco", "other_arch.bundle", "b.hsaco"))

    def test_a_refused_image_is_saved_as_far_as_it_goes(self) -> None:
        start = (KERNELS / "a.hsaco").read_bytes()[:1000]
        Path("cut.hsaco").write_bytes(start)
        act(["path cut.hsaco"], HIPSHIM_DUMP="dump")
        (saved,) = Path("dump").iterdir()
        self.assertEqual((saved.suffix, saved.read_bytes()), (".partial", start))

    def test_a_later_run_repairs_a_truncated_file_and_leaves_a_whole_one(self) -> None:
        act(["load a.hsaco", "load b.hsaco"], HIPSHIM_DUMP="dump")
        truncated, whole = Path("dump").iterdir()
        os.truncate(truncated, 100)
        inode = whole.stat().st_ino
        act(["load a.hsaco", "load b.hsaco"], HIPSHIM_DUMP="dump")
        self.assertEqual((dumped("dump"), whole.stat().st_ino), (kernels("a.hsaco", "b.hsaco"), inode))

    def test_a_directory_that_cannot_be_made_does_not_stop_the_program(self) -> None:
        Path("file").touch()
        self.assert_says(
            act(["load a.hsaco", "run"], HIPSHIM_DUMP="file").stderr, "warn[write-failed]", "file"
        )
