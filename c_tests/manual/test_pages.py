"""The manual as text: every example has a test, and every link and path leads somewhere."""

import re
import unittest

from c_tests.manual.pages import PAGES, ROOT, example, examples, read

# These fetch the examples that they run by name, through pages.py.
RUNNERS = ["c_tests/manual/test_examples.py", "c_tests/manual/CMakeLists.txt", "scripts/test-install"]
NAME = re.compile(r"[\w/-]+\.md#[\w/-]+")

# The rest, each with the file that runs it. A test below ties that file to the page.
FIRST_COMMANDS = "README.md#hipshim"
RUN_ELSEWHERE = {
    FIRST_COMMANDS: ".ci/run",
    "docs/command.md#check": "crates/cli/tests/command/check.rs",
    "docs/command.md#inspect": "crates/cli/tests/command/inspect.rs",
}
DIAGRAMS = ["docs/architecture.md#the-table"]


def text_of(path: str) -> str:
    return (ROOT / path).read_text(encoding="utf-8")


class Examples(unittest.TestCase):
    def test_each_is_run_once(self) -> None:
        run = [name for runner in RUNNERS for name in set(NAME.findall(text_of(runner)))]
        self.assertCountEqual(
            examples(), [*run, *RUN_ELSEWHERE, *DIAGRAMS], "first is the manual, second what the tests run"
        )

    def test_none_hides_from_the_tests(self) -> None:
        for path in PAGES:
            with self.subTest(path.name):
                self.assertNotRegex(read(path).prose, r"```|~~~|<pre|\n\n(    |\t)", "use a closed fence")

    def test_ci_runs_the_first_commands(self) -> None:
        steps = [line.split() for line in text_of(RUN_ELSEWHERE[FIRST_COMMANDS]).splitlines()]
        for line in example(FIRST_COMMANDS).splitlines():
            command = line.partition("#")[0].split()
            self.assertIn(command, [step[: len(command)] for step in steps])

    def test_the_examples_of_inspect_and_check_are_read_by_their_tests(self) -> None:
        for name in "docs/command.md#inspect", "docs/command.md#check":
            command = example(name).splitlines()[0].removeprefix("$ ")
            self.assertIn(f'manual_example("{command}")', text_of(RUN_ELSEWHERE[name]))


class References(unittest.TestCase):
    def test_links_and_anchors_resolve(self) -> None:
        for path in PAGES:
            for link in re.findall(r"\]\((?!https?:)([^)]*)\)", read(path).prose):
                with self.subTest(page=path.name, link=link):
                    file, _, anchor = link.partition("#")
                    target = (path.parent / file).resolve() if file else path
                    self.assertTrue(target.exists())
                    if anchor:
                        self.assertIn(anchor, read(target).anchors)

    def test_paths_in_the_tree_exist(self) -> None:
        in_tree = r"`((?:\.ci|bench|c_tests|crates|examples|include|packaging|scripts|src)/[\w./-]*)"
        for path in PAGES:
            for name in re.findall(in_tree, read(path).prose):
                with self.subTest(page=path.name, path=name):
                    self.assertTrue((ROOT / name).exists())

    def test_the_manual_stays_short(self) -> None:
        self.assertLessEqual(sum(len(path.read_text(encoding="utf-8").split()) for path in PAGES), 13_000)

    def test_the_readme_lists_every_page(self) -> None:
        listed = re.findall(r"^\| \[[^]]+\]\((docs/[\w-]+\.md)\) \|", text_of("README.md"), re.MULTILINE)
        self.assertCountEqual([ROOT / name for name in listed], PAGES[1:])
