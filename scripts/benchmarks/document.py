"""Rewrites the figures in docs/benchmarks.md from the files in bench/results.

Each CSV file gives a section. A Markdown file of the same name, which holds the output of
segfold-latency, ends it.
"""

import argparse
import subprocess
import sys
from pathlib import Path

from results import read

ROOT = Path(__file__).resolve().parents[2]
BEGIN = "<!-- figures: written by scripts/bench document -->\n"
END = "<!-- end of figures -->\n"


def section(path: Path) -> str:
    results = read(path)
    command = ["segfold-sweep", "--summarize", str(path)]
    summary = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout
    facts = [
        f"- {key}: `{value}`" if key == "command" else f"- {key}: {value}"
        for key, value in results.metadata.items()
        if key not in ("device", "hardware")
    ]
    latency = path.with_suffix(".md")
    parts = [
        f"### {results.machine()}: {path.name}",
        "\n".join(facts),
        summary.strip(),
        *([latency.read_text().strip()] if latency.exists() else []),
    ]
    return "\n\n".join(parts)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--results", type=Path, default=ROOT / "bench/results")
    parser.add_argument("--page", type=Path, default=ROOT / "docs/benchmarks.md")
    arguments = parser.parse_args()

    paths = sorted(arguments.results.glob("*.csv"))
    if not paths:
        sys.exit(f"{arguments.results} has no CSV file")
    sections = [section(path) for path in paths]
    if all(read(path).metadata["device"] != "cuda" for path in paths):
        sections.insert(0, "No GPU has been measured, so this page gives no GPU speed.")

    head, begin, rest = arguments.page.read_text().partition(BEGIN)
    _, end, tail = rest.partition(END)
    if not end:
        sys.exit(f"{arguments.page} lacks the lines {BEGIN.strip()} and {END.strip()}")
    arguments.page.write_text(head + begin + "\n" + "\n\n".join(sections) + "\n\n" + end + tail)
    print(f"Wrote {arguments.page}")


if __name__ == "__main__":
    main()
