"""Lists segfold's regressions between two results files, and exits with 1 if there are any."""

import argparse
import statistics
import sys
from pathlib import Path

from results import Results, Row, read


def own_rows(results: Results) -> dict[tuple[str, str], Row]:
    return {
        (row.case, row.contender): row for row in results.rows if row.role in ("selector", "forced")
    }


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("before", type=Path)
    parser.add_argument("after", type=Path)
    parser.add_argument("--percent", type=float, default=10, help="the least slowdown to list")
    arguments = parser.parse_args()

    before, after = read(arguments.before), read(arguments.after)
    if before.machine() != after.machine():
        print(f"Different hardware: {before.machine()}, then {after.machine()}")
    old, new = own_rows(before), own_rows(after)
    shared = [key for key, row in old.items() if row.status == "ok" and key in new]
    if not shared:
        parser.error("the files have no measurement in common")

    broken = [key for key in shared if new[key].status != "ok"]
    ratios = {key: new[key].seconds / old[key].seconds for key in shared if key not in broken}
    slower = [key for key, ratio in ratios.items() if ratio > 1 + arguments.percent / 100]
    for key in broken:
        print(f"{key[0]:<48} {key[1]:<14} now {new[key].status}: {new[key].detail}")
    for key in sorted(slower, key=lambda key: -ratios[key]):
        was, now = old[key], new[key]
        change = "" if was.detail == now.detail else f"  {was.detail} -> {now.detail}"
        print(
            f"{key[0]:<48} {key[1]:<14} {was.seconds * 1e3:9.4g} -> {now.seconds * 1e3:9.4g} ms"
            f"  {ratios[key] - 1:+.0%}{change}"
        )

    print(f"{len(slower)} slower and {len(broken)} broken, of {len(shared)} measurements.")
    if ratios:
        print(f"Time changed by {statistics.geometric_mean(ratios.values()) - 1:+.1%} in the mean.")
    if absent := old.keys() - new.keys():
        print(f"{len(absent)} earlier measurements are not in {arguments.after}.")
    return int(bool(slower or broken))


if __name__ == "__main__":
    sys.exit(main())
