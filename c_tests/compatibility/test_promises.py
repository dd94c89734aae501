"""Holds the current header, library and command to one frozen release."""

import json
import os
import re
import subprocess
import tempfile
import unittest
from pathlib import Path
from typing import Any

HERE = Path(__file__).parent
FROZEN = HERE / os.environ["TEST_RELEASE"]
CURRENT_INCLUDE = HERE.parents[1] / "include"
COMMAND, KERNELS = os.environ["TEST_COMMAND"], Path(os.environ["TEST_KERNELS"])
PROGRAM = [os.environ["TEST_PROGRAM"], KERNELS / "a.hsaco", KERNELS / "b.hsaco"]
NAMES = json.loads((FROZEN / "names.json").read_text())
OLD_REPORT = json.loads((FROZEN / "report.json").read_text())
OLD_HEADER = re.sub(r"//.*", "", (FROZEN / "hipshim.h").read_text())
COUNTS = "loads real_loads shared_loads failed_loads unloads real_unloads live_handles sticky_errors".split()


def layout_printer() -> str:
    """A C program that prints every constant of the old header, and the place and size of every field."""
    values = re.findall(r"^(?:#define| ) (HIPSHIM_\w+) =? ?\d", OLD_HEADER, re.M)
    for struct, body in re.findall(r"typedef struct (hipshim_\w+) \{(.*?)\}", OLD_HEADER, re.S):
        for field in map("".join, re.findall(r"\(\*(\w+)\)|(\w+);", body)):
            values += [f"offsetof({struct}, {field})", f"sizeof((({struct} *)0)->{field})"]
    lines = "".join(f'printf("%s = %d\\n", "{value}", (int){value});\n' for value in values)
    return f"#include <hipshim.h>\n#include <stdio.h>\nint main(void) {{\n{lines}}}\n"


def leaves(value: Any, path: str = "") -> dict[str, Any]:
    """Every number, string and flag of a JSON value, by its path."""
    if not isinstance(value, (dict, list)):
        return {path: value}
    parts = value.items() if isinstance(value, dict) else enumerate(value)
    return {at: leaf for key, part in parts for at, leaf in leaves(part, f"{path}/{key}").items()}


def field_types(report: Any) -> set[tuple[str, type]]:
    return {(re.sub(r"/\d+", "", at), type(leaf)) for at, leaf in leaves(report).items() if leaf is not None}


class Promises(unittest.TestCase):
    maxDiff = None

    def setUp(self) -> None:
        directory = tempfile.TemporaryDirectory()
        self.addCleanup(directory.cleanup)
        self.directory = Path(directory.name)

    def output(self, *command: object, stdin: str = "", check: bool = True, **variables: str) -> str:
        done = subprocess.run(
            list(map(str, command)),
            input=stdin,
            env=os.environ | variables,
            cwd=self.directory,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        self.assertTrue(done.returncode == 0 or (not check and done.returncode > 0), done.stdout)
        return done.stdout

    def compile(self, source: str, include: Path) -> Path:
        options = ["-DHIPSHIM_NO_HIP_HEADERS", f"-I{include}", "-x", "c", "-", "-o", "compiled"]
        self.output(os.environ["CC"], *options, stdin=source)
        return self.directory / "compiled"

    def test_the_program_runs_and_gets_its_messages(self) -> None:
        ids = re.findall(r"^hipshim: warn\[(.*?)\]: ", self.output(*PROGRAM), re.M)
        self.assertEqual(ids, ["truncated-image", "sticky-error"])

    def test_the_library_goes_by_the_same_name(self) -> None:
        dynamic = self.output("readelf", "--dynamic", os.environ["TEST_LIBRARY"], LC_ALL="C")
        self.assertIn(f"soname: [{NAMES['soname']}]", dynamic)

    def test_fields_and_constants_have_not_moved(self) -> None:
        old, new = (self.output(self.compile(layout_printer(), each)) for each in (FROZEN, CURRENT_INCLUDE))
        for sample in ("HIPSHIM_LOAD_PRIVATE = 1", "HIPSHIM_SHARING_OFF = 2", "allocator, deallocate) = 24"):
            self.assertIn(sample, old)
        self.assertEqual(old, new)

    def test_functions_have_the_same_types(self) -> None:
        declarations = re.findall(
            r"^(?:hipError_t |const char \*)hipshim_\w+\(.*?\);", OLD_HEADER, re.M | re.S
        )
        names = re.findall(r"(hipshim_\w+)\(", "".join(declarations))
        self.assertEqual(names, re.findall(r"(hipshim_\w+)\(", OLD_HEADER))
        uses = "".join(f"typedef __typeof__({name}) has_{name};\n" for name in names)
        self.compile(
            f"#include <hipshim.h>\n{uses}{''.join(declarations)}\nint main(void) {{}}", CURRENT_INCLUDE
        )

    def test_variables_and_their_values_are_understood(self) -> None:
        # Most settings change what the program counts, so only the shim's parsing of them matters here.
        self.assertIn("bad-setting", self.output(*PROGRAM, HIPSHIM_SHARE="unheard of"))
        for variable, values in NAMES["variables"].items():
            for value in values:
                with self.subTest(variable=variable, value=value):
                    self.assertNotIn("bad-setting", self.output(*PROGRAM, check=False, **{variable: value}))

    def test_flags_set_their_variables(self) -> None:
        for variable, values in NAMES["variables"].items():
            flag = variable.removeprefix("HIPSHIM_").lower().replace("_", "-")
            with self.subTest(flag=flag):
                value = self.output(COMMAND, "run", f"--{flag}={values[-1]}", "--", "printenv", variable)
                self.assertTrue(value.strip().endswith(values[-1]), value)

    def test_message_ids_are_known(self) -> None:
        every_id = ",".join(f"hipshim::{each}=warn" for each in NAMES["message_ids"])
        self.assertNotIn("bad-setting", self.output(*PROGRAM, HIPSHIM_LOG=every_id))
        self.assertIn("bad-setting", self.output(*PROGRAM, HIPSHIM_LOG=f"{every_id},unheard-of=warn"))

    def test_the_old_report_reads_back(self) -> None:
        read = leaves(json.loads(self.output(COMMAND, "report", "--json", FROZEN / "report.json")))
        facts = {at: leaf for at, leaf in leaves(OLD_REPORT).items() if not at.startswith("/advice")}
        self.assertEqual({at: read.get(at, "lost") for at in facts}, facts)
        self.assertIn("absent", self.output(COMMAND, "report", FROZEN / "report.json"))

    def test_a_new_report_has_the_old_fields_and_merges_with_the_old_one(self) -> None:
        self.output(*PROGRAM, HIPSHIM_REPORT="new.json")
        new = json.loads((self.directory / "new.json").read_text())
        self.assertEqual(field_types(OLD_REPORT) - field_types(new), set())
        merged = json.loads(self.output(COMMAND, "report", "--json", FROZEN / "report.json", "new.json"))
        for count in COUNTS:
            self.assertEqual((count, new[count], merged[count]), (count, OLD_REPORT[count], 2 * new[count]))


if __name__ == "__main__":
    unittest.main()
