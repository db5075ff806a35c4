"""The scan and filter families, written once for NumPy and PyTorch."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from types import ModuleType

from protocol import Call, Either, Variant, row_blocks

Variants = Iterator[Variant]
THRESHOLD = 0.5  # filters and masks keep the elements of a greater magnitude
SHORT = 16  # below this length it may be faster to loop over the columns than to scan each row


@dataclass
class Library:
    """What the two spell differently."""

    module: ModuleType
    block: int  # elements whose temporaries stay in the cache
    running_max: Callable[[Either], Either]
    repeat: Callable[[Either, Either], Either]
    compress: Callable[[Either, Either], Either]
    variants: Callable[[Call[Either]], list[Variant]]


def running_sum(library: Library, call: Call[Either], x: Either, out: Either) -> Variants:
    cumsum = library.module.cumsum
    if call.offsets is not None:
        starts, lengths = call.offsets[:-1], library.module.diff(call.offsets)

        def ragged() -> None:
            cumsum(x, 0, out=out)
            out[:] -= library.repeat(out[starts - 1] * (starts > 0), lengths)

        yield Variant("cumsum, less each start", ragged)
        return

    def by_columns() -> None:
        for rows in row_blocks(len(x), call.length, library.block):
            out[rows, 0] = x[rows, 0]
            for column in range(1, call.length):
                library.module.add(out[rows, column - 1], x[rows, column], out=out[rows, column])

    yield Variant("cumsum", lambda: cumsum(x, call.axes[0], out=out))
    if call.axes == (1,) and call.length <= SHORT:
        yield Variant("columns", by_columns)


def running_max(library: Library, call: Call[Either], x: Either, out: Either) -> Variants:
    def run() -> None:
        peaks = library.running_max(x)
        out[...] = peaks if call.op == "running-max" else (peaks - x).max()

    if call.offsets is None:
        yield Variant("running maximum", run)


def compact(library: Library, call: Call[Either], x: Either, out: Either, ends: Either) -> Variants:
    def values() -> int:
        end = 0
        for part in row_blocks(len(x), 1, library.block):
            kept = library.compress(x[part], abs(x[part]) > THRESHOLD)
            out[end : end + len(kept)] = kept
            end += len(kept)
        return end

    def flat() -> None:
        ends[...] = values()

    def ragged(offsets: Either) -> None:
        values()
        counts = library.module.cumsum(abs(x) > THRESHOLD, 0, dtype=offsets.dtype)
        ends[:] = counts[offsets - 1] * (offsets > 0)

    yield Variant("compress", flat if call.offsets is None else partial(ragged, call.offsets))


def masked_sum(library: Library, call: Call[Either], *_: Either) -> Variants:
    """The plain reduction, after zeros have replaced what is dropped."""
    *keys, x = call.inputs
    masked = library.module.empty_like(x)

    def run(plain: Variant) -> None:
        for part in row_blocks(len(x), 1, library.block):
            library.module.multiply(x[part], abs(x[part]) > THRESHOLD, out=masked[part])
        plain.run()

    unmasked = replace(call, op=call.op.removeprefix("masked-"), inputs=[*keys, masked])
    for plain in library.variants(unmasked):
        yield replace(plain, run=partial(run, plain))


def masked_mean(library: Library, call: Call[Either], x: Either, out: Either) -> Variants:
    def flat() -> None:
        total = count = 0
        for part in row_blocks(len(x), 1, library.block):
            mask = abs(x[part]) > THRESHOLD
            total, count = (
                total + (x[part] * mask).sum(),
                count + library.module.count_nonzero(mask),
            )
        out[...] = total / count

    def rows() -> None:
        for part in row_blocks(len(x), call.length, library.block):
            mask = abs(x[part]) > THRESHOLD
            out[part] = (x[part] * mask).sum(1) / mask.sum(1)

    yield Variant("blocks", flat if x.ndim == 1 else rows)


SERIES: dict[str, Callable[..., Variants]] = {
    "running-sum": running_sum,
    "running-max": running_max,
    "ema": lambda *_: iter(()),  # neither library has a recurrence
    "drawdown": running_max,
    "filter": compact,
    "masked-sum": masked_sum,
    "masked-mean": masked_mean,
    "masked-keyed-sum": masked_sum,
}
