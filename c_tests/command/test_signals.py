"""Signals and the terminal pass through hipshim run as if it were not there."""

from __future__ import annotations

import os
import pty
import select
import shlex
import signal
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path

from .support import COMMAND, Case, execute

# Prints each signal that it gets. They are real-time ones, which are never merged, and SIGINT.
LISTENER = """
import os, signal, sys
numbers = {signal.SIGINT, signal.SIGRTMIN, signal.SIGRTMAX}
signal.pthread_sigmask(signal.SIG_BLOCK, numbers)
print("ready", os.getpid(), flush=True)
while (number := signal.sigwait(numbers)) != signal.SIGRTMAX:
    print("got", int(number), flush=True)
"""
RUN = [str(COMMAND), "run", "--"]


class Terminal:
    """An interactive shell, with job control."""

    def __init__(self) -> None:
        self.shell, self.screen = pty.fork()
        if self.shell == 0:
            os.execvp(
                "env",
                ["env", "--default-signal", "PS1=prompt>", "bash", "--norc", "--noediting", "+o", "history"],
            )
        self.type("", "prompt>")

    def type(self, keys: str, until: str) -> str:
        os.write(self.screen, keys.encode())
        shown = ""
        while until not in shown:
            if not select.select([self.screen], [], [], 30)[0]:
                raise AssertionError(f"the terminal shows {shown!r}, and not {until!r}")
            shown += os.read(self.screen, 1).decode()
        return shown

    def close(self) -> None:
        os.close(self.screen)
        os.waitpid(self.shell, 0)


class Signals(Case):
    def test_a_signal_arrives_once_however_it_is_sent(self) -> None:
        own_group = "import os; os.setpgid(0, 0)"
        for send, prelude in [(os.kill, ""), (os.killpg, ""), (os.killpg, own_group)]:
            command = [*RUN, sys.executable, "-c", prelude + LISTENER]
            with subprocess.Popen(
                command, stdout=subprocess.PIPE, text=True, start_new_session=True
            ) as process:
                assert process.stdout
                process.stdout.readline()
                for _ in range(3):
                    send(process.pid, signal.SIGRTMIN)
                os.kill(process.pid, signal.SIGRTMAX)
                self.assertEqual(process.stdout.read(), f"got {int(signal.SIGRTMIN)}\n" * 3)
            self.assertEqual(process.returncode, 0)

    def test_a_signal_for_the_programs_parent_goes_to_the_commands(self) -> None:
        script = "trap 'echo told' USR1; \"$@\" sh -c 'kill -USR1 $PPID; sleep 0.5'"
        self.assertEqual(execute("sh", "-c", script, "sh", *RUN).stdout, "told\n")

    def test_a_signal_for_the_programs_group_stays_in_it_even_at_the_start(self) -> None:
        program = "sh -c 'trap \"\" USR1; kill -USR1 0; sleep 0.03'"
        script = f"trap 'echo told' USR1; for _ in $(seq 30); do setsid \"$@\" {program}; done"
        self.assertEqual(execute("sh", "-c", script, "sh", *RUN).stdout, "")

    def test_ignored_and_blocked_signals_stay_as_they_were(self) -> None:
        for flags in [[], ["--ignore-signal=PIPE,HUP,CHLD", "--block-signal=USR2"]]:
            show = ["grep", "-E", "Sig(Ign|Blk)", "/proc/self/status"]
            self.assertEqual(execute("env", *flags, *RUN, *show).stdout, execute("env", *flags, *show).stdout)

    def test_a_program_that_is_stopped_and_continued_by_its_own_pid(self) -> None:
        script = (
            "(until grep -q 'State:.T' /proc/$$/status; do :; done; kill -CONT $$) & kill -STOP $$; exit 7"
        )
        execute(*RUN, "sh", "-c", script, code=7)

    def test_typing_at_a_terminal(self) -> None:
        Path("listener.py").write_text(f"print('read', input().upper())\n{LISTENER}")
        terminal = Terminal()
        self.addCleanup(terminal.close)
        terminal.type(f"'{COMMAND}' run '{sys.executable}' listener.py\nwords\n", "read WORDS\r\nready ")
        program = int(terminal.type("", "\n"))
        self.assertIn("Stopped", terminal.type("\x1a", "prompt>"))
        self.assertIn("State:\tT", Path(f"/proc/{program}/status").read_text())
        terminal.type("fg\n", "listener.py")
        os.kill(program, signal.SIGRTMIN)
        terminal.type("", f"got {int(signal.SIGRTMIN)}")
        terminal.type("\x03", "got 2")
        command = int(Path(f"/proc/{program}/stat").read_text().rsplit(")")[-1].split()[1])
        os.kill(command, signal.SIGRTMAX)
        self.assertNotIn("got", terminal.type("", "prompt>"))
        terminal.type("echo status=$?.\n", "status=0.")


class OwnProcessGroup(Case):
    """At an interactive shell, a program that makes its own group keeps the terminal, as it does bare."""

    def shells(self) -> Iterator[tuple[Terminal, str]]:
        """A new shell and the words to put before the program: first none, and then the command."""
        for run in ["", shlex.join(RUN)]:
            terminal = Terminal()
            self.addCleanup(terminal.close)
            yield terminal, run

    def test_its_child_reads_the_terminal(self) -> None:
        for terminal, run in self.shells():
            shown = terminal.type(f"{run} timeout 10 sed 's/./-&/g;q'\nwords\n", "prompt>")
            self.assertIn("-w-o-r-d-s", shown)

    def test_it_is_stopped_continued_and_interrupted_once(self) -> None:
        reader = "import os; os.setpgid(0, 0)\nfor _ in 1, 2: print('read', input().upper(), os.getpid())"
        Path("listener.py").write_text(reader + LISTENER)
        for terminal, run in self.shells():
            terminal.type(f"{run} '{sys.executable}' listener.py\none\n", "read ONE ")
            program = int(terminal.type("", "\n"))
            self.assertIn("Stopped", terminal.type("\x1a", "prompt>"))
            self.assertIn("State:\tT", Path(f"/proc/{program}/status").read_text())
            terminal.type("fg\ntwo\n", "ready ")
            terminal.type("\x03", "got 2")
            time.sleep(0.2)  # A second SIGINT would have arrived by now.
            os.kill(program, signal.SIGRTMAX)
            self.assertNotIn("got", terminal.type("", "prompt>"))

    def test_in_the_background_it_stops_until_fg(self) -> None:
        Path("reader.py").write_text("import os; os.setpgid(0, 0); print(input().upper())")
        for terminal, run in self.shells():
            terminal.type(f"set -b; {run} '{sys.executable}' reader.py &\n", "Stopped")
            terminal.type("fg\nwords\n", "WORDS")

    def test_it_shares_the_terminal_with_its_pipeline(self) -> None:
        # The two sides take turns to read, and Ctrl-C comes while the left one has the terminal.
        Path("left").write_text(
            "read a; echo $a; until [ -e turn ]; do sleep 0.1; done; read c; echo $c; read d"
        )
        Path("right").write_text(
            'read a; read b </dev/tty; >turn; read c; echo "$a+$b+$c"; read d; sleep 100'
        )
        for terminal, run in self.shells():
            terminal.type(f"rm -f turn; {run} timeout 100 sh left | sh right\n1\n2\n3\n", "1+2+3")
            terminal.type("\x03", "prompt>")

    def test_its_pipeline_has_the_terminal_after_it_ends(self) -> None:
        Path("right").write_text('a=$(cat); sleep 0.5; read b </dev/tty; echo "$a+$b"')
        for terminal, run in self.shells():
            terminal.type(f"{run} timeout 100 head -1 | sh right\n1\n2\n", "1+2")

    def test_ctrl_z_stops_its_children_too(self) -> None:
        Path("child").write_text("sleep 0.5; echo child=$$; exec sleep 100")
        for terminal, run in self.shells():
            terminal.type(f"{run} timeout 100 sh child\n", "child=")
            child = int(terminal.type("", "\n"))
            self.assertIn("Stopped", terminal.type("\x1a", "prompt>"))
            terminal.type(f"until grep State:.T /proc/{child}/status; do sleep 0.1; done\n", "(stopped)")
            terminal.type("kill %1; wait; echo done=$?\n", "done=0")

    def test_it_can_still_start_a_session(self) -> None:
        for terminal, run in self.shells():
            terminal.type(f"{run} setsid --wait sh -c 'sleep 0.2; exit 7'; echo status=$?\n", "status=7")
