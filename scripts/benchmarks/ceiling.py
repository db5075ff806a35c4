"""Share of the memory ceiling over segment count and length, with the chosen strategy marked."""

import math
import sys

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.ticker import MaxNLocator
from results import plot_parser, read_or_measure


def main() -> None:
    parser = plot_parser(__doc__, "ceiling")
    parser.add_argument("--operator", choices=["sum", "argmax", "mss"], default="sum")
    arguments, extra = parser.parse_known_args()
    defaults = {
        "--operators": arguments.operator,
        "--sizes -n": ",".join(map(str, range(18, 28))),
        "--strategies -s": "selector",
        "--interfaces -i": "typed",
        "--peers -p": "none",
    }
    results = read_or_measure(arguments, defaults, extra)
    cells = {
        (round(math.log2(row.segments)), round(math.log2(row.length))): row
        for row in results.timed("regular")
        if row.operator == arguments.operator and row.contender == "typed"
    }
    if not cells:
        sys.exit(f"the results have no regular case of {arguments.operator}")

    shares = np.full(np.max(list(cells), axis=0) + 1, np.nan)
    figure, axes = plt.subplots(figsize=(9, 8), layout="constrained")
    for (y, x), row in cells.items():
        shares[y, x] = 100 * (row.ceiling_share or math.nan)
        axes.text(x, y, row.detail[0].upper(), ha="center", va="center", fontsize=8)
    image = axes.imshow(shares, origin="lower", cmap="RdYlGn", vmin=0, vmax=100, alpha=0.7)
    figure.colorbar(image, label="% of the ceiling", extend="max", shrink=0.8)

    key = [f"{name[0].upper()}: {name}" for name in sorted({row.detail for row in cells.values()})]
    axes.text(0.98, 0.98, "\n".join(key), transform=axes.transAxes, ha="right", va="top", ma="left")
    axes.set_xlabel("log2 of the segment length")
    axes.set_ylabel("log2 of the number of segments")
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.yaxis.set_major_locator(MaxNLocator(integer=True))
    axes.set_title(f"{arguments.operator} on {results.machine()}")
    figure.savefig(arguments.picture, dpi=110)
    print(f"Drew {arguments.picture}")


if __name__ == "__main__":
    main()
