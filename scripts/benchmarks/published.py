"""Larsen and Henriksen's experiment: time against shape, for each operator and strategy."""

import math
import sys
from collections import defaultdict
from typing import Any

import matplotlib.pyplot as plt
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullFormatter
from results import Results, Row, plot_parser, read_or_measure

TITLES = {
    "sum": "Sum",
    "argmax": "Index of maximum",
    "mss": "Maximum segment sum",
    "black-scholes": "Black-Scholes",
}
STRATEGY_COLOURS = {
    "large-segment": "tab:blue",
    "small-segment": "tab:green",
    "many-segment": "tab:orange",
}
PEERS = {
    "cub": ("CUB", "tab:red", "s"),
    "scan": ("segmented scan", "tab:purple", "v"),
    "thrust": ("Thrust", "tab:brown", "^"),
    "openmp": ("OpenMP", "tab:red", "s"),
    "eigen": ("Eigen", "tab:brown", "^"),
    "torch": ("PyTorch", "tab:pink", "D"),
    "torch-compile": ("torch.compile", "tab:cyan", "P"),
    "numpy": ("NumPy", "tab:purple", "v"),
}
STYLES: dict[str, dict[str, Any]] = {
    "typed": {"label": "segfold", "color": "black", "linewidth": 2.4, "zorder": 3},
    **{name: {"label": name, "color": colour} for name, colour in STRATEGY_COLOURS.items()},
    "published": {"label": "published rule", "color": "black", "linestyle": "", "marker": "x"},
    **{
        name: {"label": label, "color": colour, "linestyle": "--", "marker": marker}
        for name, (label, colour, marker) in PEERS.items()
    },
    "flat": {"label": "flat reduction", "color": "grey", "linestyle": "-."},
    "ceiling": {"label": "memory ceiling", "color": "grey", "linestyle": ":"},
}


def draw_panel(axes: Axes, rows: list[Row]) -> None:
    for contender, style in STYLES.items():
        points = sorted((row.segments, row.seconds) for row in rows if row.contender == contender)
        if points:
            x = [math.log2(segments) for segments, _ in points]
            y = [seconds * 1e3 for _, seconds in points]
            axes.plot(x, y, **{"linewidth": 1.2, "markersize": 3.5, **style})
    size = rows[0].size
    axes.set_title(f"{TITLES[rows[0].operator]}, $2^{{{size}}}$ elements", fontsize=11)
    axes.set_xlabel(f"k, for $2^k$ segments of $2^{{{size}-k}}$")
    axes.set_ylabel("ms")
    axes.set_yscale("log")
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.yaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
    axes.yaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
    axes.yaxis.set_minor_formatter(NullFormatter())
    axes.grid(alpha=0.25)


def panels_of(results: Results) -> list[list[Row]]:
    panels: dict[tuple[int, int], list[Row]] = defaultdict(list)
    for row in results.timed("regular"):
        panels[list(TITLES).index(row.operator), row.size].append(row)
    return [rows for _, rows in sorted(panels.items())]


def main() -> None:
    arguments, extra = plot_parser(__doc__, "published").parse_known_args()
    defaults = {"--sizes -n": "18,26", "--interfaces -i": "typed"}
    results = read_or_measure(arguments, defaults, extra)
    panels = panels_of(results)
    if not panels:
        sys.exit("the results have no case of the regular family")

    columns = min(len(panels), 2)
    lines = math.ceil(len(panels) / columns)
    figure = plt.figure(figsize=(5.5 * columns, 3.3 * lines + 1), layout="constrained")
    legend: dict[str, Artist] = {}
    for number, rows in enumerate(panels, 1):
        axes = figure.add_subplot(lines, columns, number)
        draw_panel(axes, rows)
        handles, labels = axes.get_legend_handles_labels()
        legend.update(zip(labels, handles, strict=True))
    place: Any = "outside lower center"  # which matplotlib's own types leave out
    figure.legend(legend.values(), legend, loc=place, ncols=3 * columns)
    figure.suptitle(results.machine())
    figure.savefig(arguments.picture, dpi=110)
    print(f"Drew {arguments.picture}")


if __name__ == "__main__":
    main()
