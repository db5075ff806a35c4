"""Runs clang-tidy on every C++ source file that a configured build compiles.

Much of its time goes on library headers, so files with the same flags are checked in groups,
as one translation unit. Files whose private names clash with earlier ones are checked again.
"""

import argparse
import json
import os
import re
import shlex
import subprocess
import sys
import tempfile
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
# The flags that change what the code means. Others may be GCC's own.
LANGUAGE_FLAG = re.compile(r"(?<!\S)(?:-isystem |-[DUI]|-std=|-fopenmp)(?:\"[^\"]*\"|\\.|\S)*")
# Their programs take traced values by value, on which one check takes longer than all the others.
PROGRAM_FOLDERS = ("bench", "examples", "tests")
NOT_COMPILED = "[clang-diagnostic-error]"


@dataclass
class Group:
    files: list[Path]
    flags: str


def read_groups(build: Path, folders: list[Path]) -> list[Group]:
    """One group for each second-level folder and set of flags, the largest first."""
    tracked = ["git", "ls-files", "--cached", "--others", "--exclude-standard", "*.cpp"]
    own = {ROOT / name for name in subprocess.check_output(tracked, cwd=ROOT, text=True).split()}
    files: dict[tuple[tuple[str, ...], str], set[Path]] = defaultdict(set)
    for entry in json.loads((build / "compile_commands.json").read_text()):
        path = Path(entry["file"]).resolve()
        if path in own and any(path.is_relative_to(folder) for folder in folders):
            flags = " ".join(LANGUAGE_FLAG.findall(entry["command"]))
            files[path.parent.relative_to(ROOT).parts[:2], flags].add(path)
    groups = [Group(sorted(paths), flags) for (_, flags), paths in files.items()]
    return sorted(groups, key=lambda group: -len(group.files))


def check(group: Group) -> str:
    """The findings, or nothing."""
    with tempfile.NamedTemporaryFile("w", suffix=".cpp") as unit:
        for number, path in enumerate(group.files):
            unit.write(f'#define main main_{number}\n#include "{path}"\n#undef main\n')
        unit.flush()
        command = ["clang-tidy-22", "--quiet", f"--config-file={ROOT / '.clang-tidy'}", unit.name]
        if group.files[0].relative_to(ROOT).parts[0] in PROGRAM_FOLDERS:
            command.append("--checks=-performance-unnecessary-value-param")
        command += ["--", "-ferror-limit=0", *shlex.split(group.flags)]
        result = subprocess.run(command, capture_output=True, text=True, check=False)
    if result.returncode == 0:
        return ""
    errors = [line for line in result.stdout.splitlines(keepends=True) if ": error: " in line]
    broken = {line.partition(":")[0] for line in errors if NOT_COMPILED in line}
    again = [path for path in group.files[1:] if str(path) in broken]
    if not again or str(group.files[0]) in broken:
        return result.stdout or result.stderr or f"clang-tidy failed on {group.files}\n"
    others = [line for line in errors if line.partition(":")[0] not in broken]
    return "".join(others) + check(Group(again, group.flags))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="a folder that CMake has configured")
    parser.add_argument("folders", type=Path, nargs="*", default=[ROOT], help="check only these")
    arguments = parser.parse_args()

    groups = read_groups(arguments.build.resolve(), [path.resolve() for path in arguments.folders])
    if not groups:
        parser.error("the build compiles no file in those folders")
    failed = False
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        for findings in pool.map(check, groups):
            print(findings, end="", flush=True)
            failed = failed or bool(findings)
    count = sum(len(group.files) for group in groups)
    print(f"clang-tidy: {count} files, {'with findings' if failed else 'clean'}")
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
