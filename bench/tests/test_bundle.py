"""The bundle's `run`, over shell scripts in place of its programs."""

import json
import shutil
import sys
from pathlib import Path

from support import ROOT, FolderTest

sys.path.append(str(ROOT / "scripts/bundle"))
from pack import write_bundle  # noqa: E402

# Each notes its call in $CALLS, and goes wrong in the ways that $PLANTED names.
PRELUDE = """#!/bin/sh
echo "${0##*/} $*" >> "$CALLS"
planted() { case " $PLANTED " in *" $1 "*) ;; *) return 1 ;; esac; }
"""
PROGRAMS = {
    "segfold-demo": "if planted no-card; then echo no NVIDIA driver; exit 1; fi",
    "test_cuda": """
        if planted "wrong-$1"; then echo "$1 is 41, not 42"; exit 1; fi
        if planted "endless-$1"; then sleep 600; fi""",
    "compute-sanitizer": """
        if planted blind; then echo Device not supported; exit 0; fi
        case "$*" in
          *segfold-overrun) echo Invalid __global__ write; exit 1 ;;
          *racecheck*) if planted race; then echo Race reported; exit 1; fi ;;
        esac""",
    "segfold-sweep": """
        case "$*" in
          *--list-peers*torch) planted no-torch || echo peer torch is ready ;;
          *--list-peers*) echo peer cub is ready ;;
          --summarize*) cat "$2" ;;
          *)
            while [ "$1" != --output ]; do shift; done
            if planted wrong-case; then echo segfold is wrong or fails >> "$2"; exit 1; fi
            if [ ! -e "$2" ]; then echo first part > "$2"; exit 3; fi
            echo second part >> "$2" ;;
        esac""",
}
TESTS = [
    {"name": "rows", "command": ["test_cuda", "rows"], "sanitized": True},
    {"name": "graphs", "command": ["test_cuda", "graphs"]},
]


class Bundle(FolderTest):
    def setUp(self) -> None:
        super().setUp()
        self.contents = self.folder / "contents"
        (self.contents / "bin").mkdir(parents=True)
        for name, text in PROGRAMS.items():
            (self.contents / "bin" / name).write_text(PRELUDE + text)
            (self.contents / "bin" / name).chmod(0o755)
        (self.contents / "tests.json").write_text(json.dumps(TESTS))
        write_bundle(self.contents, self.folder / "a bundle")

    def run_bundle(self, status: int, planted: str, *options: str | Path) -> str:
        log = self.folder / "calls"
        log.write_text("")
        command: list[str | Path] = [sys.executable, "a bundle/run", "--peers", "cub,torch"]
        output = self.call(status, *command, *options, PLANTED=planted, CALLS=str(log))
        self.calls = log.read_text()
        return output

    def read(self, name: str) -> str:
        return (self.folder / name).read_text()

    def test_one_call_runs_the_parts_in_order_and_writes_four_files(self) -> None:
        self.run_bundle(0, "", "out", "--jobs", "1")
        marks = ["segfold-demo", "test_cuda rows", "test_cuda graphs", "initcheck", "--sample"]
        self.assertEqual(sorted(marks, key=self.calls.index), marks)
        files = sorted(path.name for path in (self.folder / "out").iterdir())
        self.assertEqual(files, ["log.txt", "steps.json", "summary.md", "sweep.csv"])
        self.assertEqual(self.read("out/sweep.csv"), "first part\nsecond part\n")
        self.assertIn("| sanitizer | 4 | 0 | 0 | 0 |", self.read("out/summary.md"))

    def test_each_kind_of_fault_fails_it_for_good(self) -> None:
        planted = "wrong-rows endless-graphs race wrong-case"
        self.run_bundle(1, planted, "out", "--step-seconds", "2")
        for cause in ("rows is 41, not 42", "Stopped after 2 s", "Race reported"):
            self.assertIn(cause, self.read("out/log.txt"))
        output = self.run_bundle(1, "", "out")
        for step in ("rows", "graphs", "racecheck: rows", "sweep --sample 8"):
            self.assertIn(f"- FAILED: {step}\n", output)

    def test_a_call_on_a_wiped_host_does_only_what_is_left(self) -> None:
        self.run_bundle(0, "", "first", "--only", "^rows")
        self.run_bundle(3, "endless-graphs", "first", "--seconds", "2")
        shutil.move(self.folder / "first", self.folder / "kept")
        self.run_bundle(0, "", "second", "--from", "kept")
        self.assertIn("\ntest_cuda graphs", self.calls)
        self.assertNotIn("\ntest_cuda rows", self.calls)

        self.assertIn("has results already", self.run_bundle(2, "", "second", "--from", "kept"))
        (self.contents / "tests.json").write_text("[]")
        write_bundle(self.contents, self.folder / "a bundle")
        self.assertIn("from another bundle", self.run_bundle(2, "", "second"))

    def test_what_the_host_lacks_is_named(self) -> None:
        self.assertIn("no NVIDIA driver", self.run_bundle(1, "no-card", "out"))
        self.assertNotIn("test_cuda", self.calls)
        output = self.run_bundle(4, "blind no-torch", "out")
        self.assertIn("- MISSING: compute-sanitizer\n- MISSING: peer torch\n", output)
        self.assertIn("| sanitizer | 0 | 0 | 0 | 4 |", output)
        self.assertIn("--peers cub --seconds", self.calls)
