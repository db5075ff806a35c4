"""Packs built programs, the libraries that they need and a list of their tests into a bundle."""

import argparse
import json
import re
import shlex
import shutil
import subprocess
import sys
import tarfile
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

Test = dict[str, Any]

ROOT = Path(__file__).resolve().parents[2]
MAX_MEGABYTES = 50
# Every test program and example travels, except those that never use a GPU.
TRAVELS = re.compile(r"(?!test_(cpu|ir|runtime)$)(test|example)_.*")
# These run first.
FIRST = ["test_cuda", "test_kernels", "test_interop", "test_cuda_application", "test_language"]
# The run times and CUDA come from the host, whose driver and compiler depend on them.
FROM_THE_HOST = re.compile(r"lib(c|m|mvec|stdc\+\+|gcc_s|dl|rt|pthread)\.so|lib(cu|nv)")
PLAIN_PROPERTIES = {"ENVIRONMENT", "LABELS", "SKIP_RETURN_CODE", "TIMEOUT", "WORKING_DIRECTORY"}
# By CTest label: how to list test cases, and how to make a name that matches none a failure.
CATCH = {
    "catch2": (["--list-test-names-only"], ["--warn", "NoTests"]),
    "catch3": (["--list-tests", "--verbosity", "quiet"], []),
}


def catch_tests(program: Path, label: str) -> Iterator[Test]:
    """A process for each test case, since one fault on a GPU would fail all that follow."""
    listing, strict = CATCH[label]

    def names(tags: str) -> list[str]:
        done = subprocess.run([program, *listing, f"{tags}~[.]"], capture_output=True, text=True)
        return done.stdout.splitlines()

    sanitized = names("[sanitizer]")
    cases = names("~[nvdisasm]")
    if not cases:
        sys.exit(f"{program} lists no test case")
    for name in cases:
        pattern = re.sub(r'[\\,\[\]*"~]', r"\\\g<0>", name)
        yield {
            "name": f"{program.name}: {name}",
            "command": [program.name, *strict, pattern],
            "sanitized": name in sanitized,
        }


def find_tests(build: Path) -> dict[Path, list[Test]]:
    listing = json.loads(subprocess.check_output(["ctest", "--show-only=json-v1"], cwd=build))
    found: dict[Path, list[Test]] = {}
    split = set()
    for test in listing["tests"]:
        path, *options = test.get("command", [""])  # a test that is not built has none
        program = Path(path)
        properties = {entry["name"]: entry["value"] for entry in test["properties"]}
        if not TRAVELS.fullmatch(program.name) or program in split:
            continue
        if labels := CATCH.keys() & properties.get("LABELS", []):
            found[program] = list(catch_tests(program, labels.pop()))
            split.add(program)
            continue
        # The bundle chooses the device, so tests that differ only in that are one.
        settings = properties.get("ENVIRONMENT", [])
        settings = [setting for setting in settings if not setting.startswith("SEGFOLD_DEVICE=")]
        command = [*settings, program.name, *options]
        if properties.keys() - PLAIN_PROPERTIES or any(str(ROOT) in word for word in command):
            print(f"Left out, since it needs CTest or files of this tree: {test['name']}")
        elif all(command != other["command"] for other in found.setdefault(program, [])):
            found[program].append({"name": shlex.join(command), "command": command})
    if missing := set(FIRST) - {program.name for program in found}:
        sys.exit(f"{build} has not built {', '.join(sorted(missing))}")
    return found


def libraries_of(programs: list[Path]) -> dict[str, str]:
    listing = subprocess.check_output(["ldd", *programs], text=True)
    needed = re.findall(r"^\s+(\S+) => (.+) \(0x", listing, re.MULTILINE)
    return {name: path for name, path in needed if not FROM_THE_HOST.match(name)}


def write_bundle(contents: Path, bundle: Path) -> None:
    bundle.mkdir(parents=True, exist_ok=True)
    shutil.copy(Path(__file__).with_name("run.py"), bundle / "run")
    # Every test program holds the whole library, and xz stores most of that once.
    with tarfile.open(bundle / "programs.tar.xz", "w:xz", preset=3) as archive:
        archive.add(contents, ".")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="the build folder of the tests")
    parser.add_argument("bench", type=Path, help="the folder of a sweep that has the GPU peers")
    parser.add_argument("bundle", type=Path)
    arguments = parser.parse_args()

    found = find_tests(arguments.build)
    order = sorted(found, key=lambda program: [*FIRST, program.name].index(program.name))
    tests = [test for path in order for test in found[path]]
    programs = [
        *order,
        arguments.build / "examples/demo/segfold-demo",
        arguments.bench / "segfold-sweep",
        arguments.bench / "segfold-overrun",
    ]
    files = {f"bin/{program.name}": str(program) for program in programs}
    files |= {f"lib/{name}": path for name, path in libraries_of(programs).items()}
    with tempfile.TemporaryDirectory() as folder:
        contents = Path(folder)
        shutil.copytree(arguments.bench / "python", contents / "bin/python")
        (contents / "lib").mkdir()
        for name, source in files.items():
            subprocess.run(["strip", source, "-o", contents / name], check=True)
        (contents / "tests.json").write_text(json.dumps(tests, indent=1))
        write_bundle(contents, arguments.bundle)

    megabytes = (arguments.bundle / "programs.tar.xz").stat().st_size / 1e6
    print(f"{arguments.bundle}: {len(tests)} tests of {len(order)} programs, {megabytes:.0f} MB")
    if megabytes > MAX_MEGABYTES:
        sys.exit(f"That is over the limit of {MAX_MEGABYTES} MB.")


if __name__ == "__main__":
    main()
