"""Rewrites the figures in docs/benchmarks.md and bench/results/README.md.

Each CSV file in bench/results gives a section of both: the headline table in the first, and the
other tables in the second.
"""

import argparse
import subprocess
import sys
from pathlib import Path

from results import read

ROOT = Path(__file__).resolve().parents[2]
BEGIN = "<!-- figures: written by scripts/bench document -->\n"
END = "<!-- end of figures -->\n"


def sections(path: Path) -> tuple[str, str]:
    """The headline, and the details."""
    results = read(path)
    command = ["segfold-sweep", "--summarize", str(path)]
    summary = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout
    facts = [
        f"- {key}: `{value}`" if key == "command" else f"- {key}: {value}"
        for key, value in results.metadata.items()
        if key not in ("device", "hardware")
    ]
    title = f"### {results.machine()}: {path.name}"
    headline, _, tables = summary.strip().partition("\n\n")
    details = [title, "\n".join(facts), tables]
    if (latency := path.with_suffix(".md")).exists():
        details.append(f"Latencies are in [{latency.name}]({latency.name}).")
    measured = f"segfold {results.metadata['segfold']}, on {results.metadata['host']}."
    return f"{title}\n\n{measured}\n\n{headline}", "\n\n".join(details)


def rewrite(page: Path, parts: list[str]) -> None:
    head, begin, rest = page.read_text().partition(BEGIN)
    _, end, tail = rest.partition(END)
    if not end:
        sys.exit(f"{page} lacks the lines {BEGIN.strip()} and {END.strip()}")
    page.write_text(head + begin + "\n" + "\n\n".join(parts) + "\n\n" + end + tail)
    print(f"Wrote {page}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--results", type=Path, default=ROOT / "bench/results")
    parser.add_argument("--page", type=Path, default=ROOT / "docs/benchmarks.md")
    arguments = parser.parse_args()

    paths = sorted(arguments.results.glob("*.csv"))
    if not paths:
        sys.exit(f"{arguments.results} has no CSV file")
    headlines, details = map(list, zip(*map(sections, paths), strict=True))
    if all(read(path).metadata["device"] != "cuda" for path in paths):
        headlines.insert(0, "No GPU has been measured, so this page gives no GPU speed.")
    rewrite(arguments.page, headlines)
    rewrite(arguments.results / "README.md", details)


if __name__ == "__main__":
    main()
