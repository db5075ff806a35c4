"""What the tests of the benchmarks share. CTest names the sweep in SEGFOLD_SWEEP."""

import csv
import os
import subprocess
import tempfile
import unittest
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]


class FolderTest(unittest.TestCase):
    def setUp(self) -> None:
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.folder = Path(folder.name)

    def call(self, status: int, *command: str | Path, **environment: str) -> str:
        """Checks the exit status, and gives the output."""
        done = subprocess.run(
            command,
            env=os.environ | environment,
            cwd=self.folder,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        self.assertEqual(done.returncode, status, done.stdout)
        return done.stdout

    def sweep(self, status: int, *options: str | Path, **environment: str) -> str:
        return self.call(status, os.environ["SEGFOLD_SWEEP"], *options, **environment)


def rows_by_contender(path: Path) -> dict[str, dict[str, str]]:
    lines = [line for line in path.read_text().splitlines() if not line.startswith("#")]
    return {row["contender"]: row for row in csv.DictReader(lines)}
