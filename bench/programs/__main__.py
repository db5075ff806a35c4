"""Checks and times real jobs in segfold, from Python and from C++, and in its peers."""

import argparse
import importlib.metadata
import math
import re
import statistics
import sys
import time
from pathlib import Path

import numpy as np
from allocator import keep_temporaries_cheap

from . import arithmetic, graphs, models, physics, series, tables  # noqa: F401
from .contenders import LIBRARIES, OURS, Contender, contenders, expected_of
from .job import JOBS, THREADS, A, Draw

#: A tie or the edge of a bin may round either way.
MOST_WRONG = 2e-3
#: For the threads of the contender before to stop spinning.
PAUSE = 0.02


def is_right(contender: Contender, expected: list[A], tolerance: float) -> bool:
    result = contender.run()
    places = contender.places(result)
    pairs = [
        (np.ravel(found), np.ravel(wanted[places]))
        for found, wanted in zip(contender.arrays(result), expected, strict=True)
    ]
    return all(
        found.size == wanted.size
        and np.mean(~np.isclose(found, wanted, tolerance, 10 * tolerance)) <= MOST_WRONG
        for found, wanted in pairs
    )


def sample(contender: Contender) -> float:
    """The median of the calls in 20 ms."""
    time.sleep(PAUSE)
    times: list[float] = []
    while sum(times) < 0.02:
        start = time.perf_counter()
        contender.run()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def race(field: dict[str, Contender], rounds: int) -> dict[str, float]:
    """In turns. One that is five times behind the leader stops after two rounds."""
    samples: dict[str, list[float]] = {name: [] for name in field}
    for done in range(rounds):
        for name, contender in field.items():
            if done < 2 or name in OURS or min(samples[name]) < 5 * min(map(min, samples.values())):
                samples[name].append(sample(contender))
    return {name: statistics.median_low(times) for name, times in samples.items()}


def speedups(times: dict[str, float]) -> list[float]:
    """Over the fastest peer and the fastest library, of segfold's slower interface."""
    ours = max(times[name] for name in OURS if name in times)
    library = min((times[name] for name in LIBRARIES if name in times), default=math.nan)
    return [np.nanmin([times["numba"], library]) / ours, library / ours]


def print_row(*cells: str) -> None:
    print("|", " | ".join(cells), "|", flush=True)


def main() -> int:
    parser = argparse.ArgumentParser("scripts/bench programs", description=__doc__)
    parser.add_argument("--library", type=Path, required=True, help="libsegfold_programs.so")
    parser.add_argument("-m", "--match", default="", help="a regular expression for the names")
    parser.add_argument("-n", "--size", type=int, default=24, help="about 2^N elements")
    parser.add_argument("--seed", type=int, default=0, help="draw fresh shapes")
    parser.add_argument("--rounds", type=int, default=7)
    optional = ["c++", *LIBRARIES]
    parser.add_argument("--only", nargs="*", choices=optional, default=optional)
    options = parser.parse_args()
    keep_temporaries_cheap()

    packages = ("numba", "torch", "jax", "polars", "duckdb")
    versions = ", ".join(f"{name} {importlib.metadata.version(name)}" for name in packages)
    print(
        f"Milliseconds at 2^{options.size}, seed {options.seed}, {THREADS} threads; {versions}.\n"
    )
    columns = [*OURS, "numba", *LIBRARIES]
    print_row("Job", *columns, "Over any peer", "Over libraries")
    print_row(*["---"] * (len(columns) + 3))
    ratios = []
    wrong = []
    for name in filter(re.compile(options.match).search, JOBS):
        job = JOBS[name](Draw(options.size, options.seed))
        expected = expected_of(job)
        field = dict(contenders(name, job, expected, options.library, options.only))
        wrong += [
            f"{key} is wrong on {name}."
            for key, contender in field.items()
            if not is_right(contender, expected, job.tolerance)
        ]
        times = race(field, options.rounds)
        ratios.append(speedups(times))
        print_row(
            name,
            *[f"{1e3 * times[key]:.3g}" if key in times else "" for key in columns],
            *[f"{ratio:.2f}x" if ratio > 0 else "" for ratio in ratios[-1]],
        )
    if not ratios:
        parser.error(f"no job matches {options.match}. They are: {', '.join(JOBS)}")
    logarithms = np.ma.masked_invalid(np.log(ratios))
    for label, row in (("Geometric mean", logarithms.mean(0)), ("Worst", logarithms.min(0))):
        shown = [f"{x:.2f}x" if x else "" for x in np.exp(row.filled(-np.inf))]
        print_row(f"**{label}**", *[""] * len(columns), *shown)
    for line in wrong:
        print(line, file=sys.stderr)
    return int(bool(wrong))


sys.exit(main())
