"""hipshim run, and the command's help."""

import json
import os
import platform
import pty
import re
import subprocess
from pathlib import Path

from .support import ACTOR, COMMAND, LIBRARY, Case, act, execute, install, read_json

TWO_LOADS = "load a.hsaco\nload a.hsaco\nrun"


class Run(Case):
    def test_the_summary_goes_to_stderr(self) -> None:
        result = execute(COMMAND, "run", "--", ACTOR, stdin=TWO_LOADS)
        self.assertEqual(result.stdout, "")
        self.assert_says(result.stderr, f"hipshim summary: {ACTOR.name}", "2: 1 made at once, 1 shared")
        self.assertNotIn("\x1b", result.stderr)
        self.assertEqual(execute(COMMAND, "run", "--quiet", ACTOR, stdin=TWO_LOADS).stderr, "")
        inherited = execute("env", "HIPSHIM_REPORT=stderr", COMMAND, "run", "-q", ACTOR, stdin=TWO_LOADS)
        self.assertEqual(inherited.stderr, "")

    def test_a_terminal_gets_colour_unless_it_is_refused(self) -> None:
        for no_color, has_colour in [("", True), ("1", False)]:
            screen, terminal = pty.openpty()
            environment = os.environ | {"NO_COLOR": no_color, "TERM": "xterm"}
            subprocess.run(
                [COMMAND, "run", ACTOR],
                input=TWO_LOADS.encode(),
                stderr=terminal,
                env=environment,
                check=True,
            )
            self.assertEqual(b"\x1b[" in os.read(screen, 4096), has_colour)

    def test_streams_arguments_and_exit_code_pass_through(self) -> None:
        script = 'cat; printf "[%s]" "$@"; echo problem >&2; exit 42'
        result = execute(
            COMMAND, "run", "sh", "-c", script, "sh", "--lazy", "", "a \udcff", stdin="in", code=42
        )
        self.assertEqual((result.stdout, result.stderr), ("in[--lazy][][a \udcff]", "problem\n"))

    def test_with_nothing_to_collect_it_becomes_the_program(self) -> None:
        with subprocess.Popen(
            [COMMAND, "run", "-q", "sh", "-c", "echo $$"], stdout=subprocess.PIPE
        ) as process:
            self.assertEqual(int(process.communicate()[0]), process.pid)

    def test_the_program_has_its_descriptors_to_itself(self) -> None:
        listing = ["sh", "-c", 'exec 7</dev/null; exec "$@" ls /proc/self/fd', "sh"]
        self.assertEqual(execute(*listing, COMMAND, "run").stdout, execute(*listing).stdout)
        command = [str(COMMAND), "run", "sh", "-c", "exec >&-; read line"]
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
            assert process.stdout
            self.assertEqual((process.stdout.read(), process.poll()), (b"", None))

    def test_outputs_that_are_no_file_names(self) -> None:
        for flag, field in [
            ("--report=-", "loads"),
            ("--report=stdout", "loads"),
            ("--trace=-", "traceEvents"),
        ]:
            self.assertIn(field, json.loads(execute(COMMAND, "run", flag, ACTOR, stdin=TWO_LOADS).stdout))
        off = execute(COMMAND, "run", "--report=off", "--trace=off", "--dump=0", ACTOR, stdin=TWO_LOADS)
        self.assertEqual((off.stdout, off.stderr, os.listdir()), ("", "", []))
        execute(COMMAND, "run", "--report=~/r.json", ACTOR, stdin=TWO_LOADS, HOME=f"{os.getcwd()}/home")
        self.assertEqual((os.listdir(), os.listdir("home")), (["home"], ["r.json"]))
        self.assertEqual(json.loads(act([TWO_LOADS], HIPSHIM_REPORT="-").stdout)["loads"], 2)

    def test_a_file_that_cannot_be_written_changes_no_exit_code(self) -> None:
        result = execute(COMMAND, "run", "--report=/dev/full", ACTOR, stdin=f"{TWO_LOADS}\nexit 3", code=3)
        self.assert_says(result.stderr, "write-failed", "/dev/full", "No space")

    def test_a_program_that_cannot_start(self) -> None:
        self.assert_says(execute(COMMAND, "run", "./absent", code=127).stderr, "./absent", "No such file")
        Path("data").touch()
        self.assert_says(execute(COMMAND, "run", "./data", code=126).stderr, "./data", "Permission denied")

    def test_each_setting_has_a_flag_that_beats_the_environment(self) -> None:
        flags = re.findall(r"--([a-z-]+) \[?<", execute(COMMAND, "run", "--help").stdout)
        manual = Path(__file__).parents[2].joinpath("docs/settings.md").read_text()
        variables = re.findall(r"^\| `(HIPSHIM_\w+)`", manual, re.MULTILINE)
        self.assertEqual(len(flags), len(variables))
        for flag, variable in zip(flags, variables):
            value = "error" if flag == "bad-launch" else "off"
            script = f'{variable}=on "$0" run --{flag} {value} -- printenv {variable}'
            self.assertEqual(execute("sh", "-c", script, COMMAND).stdout, f"{value}\n")
        self.assertEqual(execute(COMMAND, "run", "--lazy", "--", "printenv", "HIPSHIM_LAZY").stdout, "on\n")

    def test_a_bad_flag_stops_before_the_program_starts(self) -> None:
        for flag, hint in [
            ("--log=inof", "did you mean info"),
            ("--keep=lots", "a size"),
            ("--lasy", "--lazy"),
        ]:
            self.assertIn(hint, execute(COMMAND, "run", flag, "--", "touch", "started", code=2).stderr)
        self.assertIn("put -- before", execute(COMMAND, "run", "--lazy", "touch", "started", code=2).stderr)
        self.assertEqual(os.listdir(), [])

    def test_paths_mean_the_directory_where_they_were_typed(self) -> None:
        os.mkdir("elsewhere")
        execute(COMMAND, "run", "--report", "r.json", "--", ACTOR, stdin=f"cd elsewhere\n{TWO_LOADS}")
        self.assert_has(read_json("r.json"), loads=2)

    def test_it_adds_to_ld_preload_once(self) -> None:
        result = execute(
            COMMAND, "run", COMMAND, "run", "printenv", "LD_PRELOAD", LD_PRELOAD="libm.so.6 libz.so.1"
        )
        self.assertEqual(result.stdout, f"{LIBRARY}:libm.so.6:libz.so.1\n")

    def test_a_sanitizers_runtime_stays_first(self) -> None:
        os.symlink(os.environ["TEST_BROKEN_RUNTIME"], "libasan.so.8")
        result = execute(COMMAND, "run", "printenv", "LD_PRELOAD", LD_PRELOAD="./libasan.so.8")
        self.assertEqual(result.stdout, f"./libasan.so.8:{LIBRARY}\n")

    def test_it_finds_its_library_in_any_layout(self) -> None:
        multiarch = f"lib/{platform.machine()}-linux-gnu"
        for number, directory in enumerate(["bin", "lib", "lib64", multiarch, "lib/hipshim"]):
            os.symlink(install(f"prefix{number}", directory), f"link{number}")
            preload = execute(f"./link{number}", "run", "printenv", "LD_PRELOAD").stdout
            self.assertEqual(preload, f"{os.getcwd()}/prefix{number}/{directory}/libhipshim.so\n")
        self.assertIn(
            "cannot find libhipshim.so", execute(install("alone", None), "run", "true", code=125).stderr
        )

    def test_a_prefix_that_ld_preload_cannot_spell(self) -> None:
        for prefix in ["my tools", "a:b", "$LIB"]:
            command = install(prefix, "lib")
            for _ in range(2):
                result = execute(command, "run", "env", ACTOR, stdin=TWO_LOADS, TMPDIR=os.getcwd())
                self.assertTrue(result.stderr.startswith("hipshim summary"), result.stderr)
        os.chmod(f"hipshim-{os.geteuid()}", 0o777)
        self.assertIn("only you", execute(command, "run", "true", code=125, TMPDIR=os.getcwd()).stderr)

    def test_completions_and_the_man_page_know_the_flags(self) -> None:
        for shell in ["bash", "zsh", "fish"]:
            self.assert_says(execute(COMMAND, "completions", shell).stdout, "doctor", "log-file")
        execute("bash", "-n", stdin=execute(COMMAND, "completions", "bash").stdout)
        self.assert_says(execute(COMMAND, "man").stdout, ".TH hipshim 1", "HIPSHIM DOCTOR", "HIPSHIM_KEEP")
