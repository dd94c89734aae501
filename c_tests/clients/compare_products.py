"""Runs check_products bare, with hipshim's cache empty, and with it warm. Every result must be the same, bit for bit."""

import argparse
import json
import os
import subprocess
import tempfile
from pathlib import Path
from typing import Any


def run(command: list[str], variables: dict[str, str]) -> Any:
    done = subprocess.run(command, env=os.environ | variables, stdout=subprocess.PIPE, text=True, check=False)
    assert done.returncode in (0, 1), f"{command} ended with status {done.returncode}"
    return json.loads(done.stdout)


def compare(command: list[str], work: Path) -> Any:
    """Returns the bare result."""
    bare = run(command, {})
    print("bare", bare)
    assert bare["products"] > 0, "no product ran"
    report = work / "report.json"
    shim = {
        "LD_PRELOAD": os.environ["TEST_LIBRARY"],
        "XDG_CACHE_HOME": str(work),
        "HIPSHIM_REPORT": str(report),
    }
    for cache, part in [("empty", "slices"), ("warm", "working_sets")]:
        result, loads = run(command, shim), json.loads(report.read_text())[part]["loads"]
        print(cache, result, f"{loads} {part}")
        assert result == bare, "the results differ from the bare run's"
        assert loads > 0, f"no {part} were loaded, so nothing was shown"
    return bare


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--simulated", action="store_true", help="run few products, and expect no right result"
    )
    parser.add_argument("command", nargs="+")
    options = parser.parse_args()
    for library in ["rocblas", "hipblaslt"]:
        few = ["50", "0", "f16>f16 NN"] if options.simulated else []
        with tempfile.TemporaryDirectory() as work:
            bare = compare([*options.command, library, *few], Path(work))
        assert options.simulated or bare["wrong"] == 0, "results are wrong without hipshim too"


if __name__ == "__main__":
    main()
