"""Copies the tests that use a GPU into a bundle, each with a script that starts it."""

import argparse
import json
import shlex
import shutil
import subprocess
from pathlib import Path


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path)
    parser.add_argument("bundle", type=Path)
    parser.add_argument("programs", nargs="+", help="the names of the test executables")
    arguments = parser.parse_args()

    listing = subprocess.check_output(["ctest", "--show-only=json-v1"], cwd=arguments.build)
    copied = set()
    for test in json.loads(listing)["tests"]:
        program, *options = test.get("command", [""])  # a test that is not built has none
        name = Path(program).name
        if name in arguments.programs:
            shutil.copy(program, arguments.bundle / "bin")
            script = arguments.bundle / "tests" / test["name"]
            script.write_text(f"#!/bin/sh\nexec {shlex.join([name, *options])}\n")
            script.chmod(0o755)
            copied.add(name)
    if missing := set(arguments.programs) - copied:
        parser.error(f"no test runs {', '.join(sorted(missing))}")


if __name__ == "__main__":
    main()
