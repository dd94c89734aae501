"""Signals and the terminal pass through hipshim run as if it were not there."""

from __future__ import annotations

import os
import pty
import signal
import subprocess
import sys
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
