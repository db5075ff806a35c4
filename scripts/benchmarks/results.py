"""Runs segfold-sweep, and reads the CSV files that it writes."""

import argparse
import csv
import math
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import TextIO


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


def parse_row(header: list[str], cells: list[str]) -> Row:
    if len(cells) != len(header):
        raise ValueError(f"it has {len(cells)} cells, and the header has {len(header)}")
    row = {name.strip().lower(): cell.strip() for name, cell in zip(header, cells, strict=True)}
    if row["status"] == "ok" and not 0 < float(row["seconds"]) < math.inf:
        raise ValueError(f"{row['seconds']} is not a time above zero")
    return Row(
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


def parse(file: TextIO) -> Results:
    """The rows may come in any order, the header and the notes among them."""
    results = Results({}, [])
    header: list[str] = []
    body = []
    reader = csv.reader(file, strict=True)
    for cells in reader:
        if cells and cells[0].startswith("# "):
            # A note's commas cut it into cells, and a spreadsheet adds empty ones.
            key, _, value = ",".join(cells).rstrip(",").removeprefix("# ").partition(": ")
            results.metadata[key] = value
        elif not header and "contender" in (cell.strip().lower() for cell in cells):
            header = cells
        elif cells != header and "".join(cells).strip():
            body.append((reader.line_num, cells))
    if not header or not body:
        raise ValueError("it has no rows" if header else "it has no header")
    if missing := {"device", "hardware"} - results.metadata.keys():
        raise ValueError(f"it has no line '# {min(missing)}: ...'")

    rows = {}
    for line, cells in body:
        try:
            row = parse_row(header, cells)
            if (row.case, row.contender) in rows:
                raise ValueError(f"it is a second row for {row.contender} on {row.case}")
        except KeyError as column:
            raise ValueError(f"it has no column {column}") from None
        except ValueError as error:
            raise ValueError(f"line {line}: {error}") from None
        rows[row.case, row.contender] = row
    results.rows = [rows[key] for key in sorted(rows)]
    return results


def read(path: Path) -> Results:
    try:
        with path.open(encoding="utf-8-sig", newline="") as file:
            return parse(file)
    except (OSError, ValueError, csv.Error) as error:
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
