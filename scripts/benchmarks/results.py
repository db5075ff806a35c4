"""Runs segfold-sweep, and reads the CSV files that it writes."""

import argparse
import csv
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path


@dataclass
class Row:
    case: str
    family: str
    operator: str
    size: int
    segments: int
    length: int
    contender: str
    role: str
    status: str
    seconds: float
    ceiling_share: float | None
    detail: str


@dataclass
class Results:
    metadata: dict[str, str]
    rows: list[Row]

    def timed(self, family: str) -> list[Row]:
        return [row for row in self.rows if row.family == family and row.status == "ok"]

    def machine(self) -> str:
        return f"{self.metadata['hardware']} ({self.metadata['device']})"


def read(path: Path) -> Results:
    try:
        lines = path.read_text().splitlines()
        notes = [line[2:].split(": ", 1) for line in lines if line.startswith("# ")]
        rows = [
            Row(
                row["case"],
                row["family"],
                row["operator"],
                int(row["size"]),
                int(row["segments"]),
                int(row["length"]),
                row["contender"],
                row["role"],
                row["status"],
                float(row["seconds"]),
                float(row["ceiling_share"]) if row["ceiling_share"] else None,
                row["detail"],
            )
            for row in csv.DictReader(line for line in lines if not line.startswith("# "))
        ]
        if not rows:
            raise ValueError("it has no rows")
        return Results({key: value for key, value in notes}, rows)
    except (OSError, KeyError, TypeError, ValueError) as error:
        sys.exit(f"cannot read {path} as results of segfold-sweep: {error}")


def plot_parser(description: str | None, name: str) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        description=description,
        epilog="Other arguments go to segfold-sweep.",
        allow_abbrev=False,
    )
    parser.add_argument("--results", type=Path, help="draw this CSV file, and measure nothing")
    parser.add_argument("--picture", type=Path, default=Path(f"{name}.png"))
    return parser


def read_or_measure(
    arguments: argparse.Namespace, defaults: dict[str, str], extra: list[str]
) -> Results:
    """New results are saved beside the picture. `extra` overrules the `defaults`."""
    if arguments.results:
        return read(arguments.results)
    path = arguments.picture.with_suffix(".csv")
    given = {word.split("=")[0] for word in extra}
    options = [
        f"{flags.split()[0]}={value}"
        for flags, value in defaults.items()
        if given.isdisjoint(flags.split())
    ]
    command = ["segfold-sweep", "--families=regular", *options, *extra, f"--output={path}"]
    if status := subprocess.run(command, check=False).returncode:
        sys.exit(status)
    return read(path)
