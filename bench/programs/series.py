"""A time series for each instrument."""

import numpy as np
import polars as pl

import segfold as sf

from .job import A, Draw, Function, Job, job, kernel, prange

X = pl.col("x")
WINDOW = 20


def _per_row(
    draw: Draw, mean: int, of_row: Function, loop: Function, expression: pl.Expr | list[pl.Expr]
) -> Job:
    """Polars gets a row number for each element, as the column `row`."""

    def ours(offsets: A, x: A) -> A:
        results = sf.map(of_row, sf.split(x, offsets))
        return sf.concat(results) if getattr(results, "ndim", 1) > 1 else results

    def frame(t: A) -> A:
        if isinstance(expression, list):
            return t.group_by(pl.col("row").alias("key")).agg(expression)
        return t.select(expression.over("row"))

    offsets = draw.offsets(draw.elements, mean, least=1)
    arguments = {"offsets": offsets, "x": draw.floats(offsets[-1])}
    return Job(arguments, ours, kernel(loop), {"polars": frame})


@job
def running_sum(draw: Draw) -> Job:
    def loop(offsets: A, x: A) -> A:
        result = np.empty_like(x)
        for row in prange(len(offsets) - 1):
            total = np.float32(0)
            for i in range(np.uint32(offsets[row]), np.uint32(offsets[row + 1])):
                total += x[i]
                result[i] = total
        return result

    return _per_row(draw, 200, sf.cumsum, loop, X.cum_sum())


@job
def exponential_average(draw: Draw) -> Job:
    decay = sf.monoid((1.0, 0.0), lambda a, b: (a[0] * b[0], a[1] * b[0] + b[1]))

    def loop(offsets: A, x: A) -> A:
        result = np.empty_like(x)
        for row in prange(len(offsets) - 1):
            level = np.float32(0)
            for i in range(np.uint32(offsets[row]), np.uint32(offsets[row + 1])):
                level = np.float32(0.9) * level + np.float32(0.1) * x[i]
                result[i] = level
        return result

    # Polars starts from the first element, and not from 0.
    first_scaled = pl.when(pl.int_range(pl.len()) == 0).then(0.1 * X).otherwise(X)
    expression = first_scaled.ewm_mean(alpha=0.1, adjust=False)
    return _per_row(draw, 200, lambda x: sf.scan((0.9, 0.1 * x), decay)[1], loop, expression)


@job
def drawdown(draw: Draw) -> Job:
    def loop(offsets: A, x: A) -> A:
        result = np.empty(len(offsets) - 1, np.float32)
        for row in prange(len(result)):
            peak, worst = np.float32(-1e30), np.float32(0)
            for i in range(np.uint32(offsets[row]), np.uint32(offsets[row + 1])):
                peak = max(peak, x[i])
                worst = max(worst, peak - x[i])
            result[row] = worst
        return result

    deepest = [(X.cum_max() - X).max()]
    return _per_row(draw, 200, lambda x: sf.max(sf.scan(x, sf.max) - x), loop, deepest)


@job
def moving_average(draw: Draw) -> Job:
    def ours(x: A) -> A:
        def at(i: A) -> A:
            return sf.mean(x[sf.maximum(i + 1 - WINDOW, 0) : i + 1])

        return sf.map(at, sf.iota(sf.length(x)))

    def loop(offsets: A, x: A) -> A:
        result = np.empty_like(x)
        for row in prange(len(offsets) - 1):
            own, averages = x[offsets[row] : offsets[row + 1]], result[offsets[row] :]
            total = 0.0
            for i in range(min(WINDOW, len(own))):
                total += own[i]
                averages[i] = total / (i + 1)
            for i in range(WINDOW, len(own)):
                total += own[i] - own[i - WINDOW]
                averages[i] = total / WINDOW
        return result

    return _per_row(draw, 200, ours, loop, X.rolling_mean(WINDOW, min_samples=1))


@job
def forward_fill(draw: Draw) -> Job:
    """Values below 0 are missing."""
    latest = sf.monoid(-1.0, lambda a, b: sf.where(b >= 0, b, a))

    def loop(offsets: A, x: A) -> A:
        result = np.empty_like(x)
        for row in prange(len(offsets) - 1):
            last = np.int32(np.float32(-1).view(np.int32))
            bits, filled = x.view(np.int32), result.view(np.int32)
            for i in range(np.uint32(offsets[row]), np.uint32(offsets[row + 1])):
                last = bits[i] ^ (bits[i] ^ last) & (bits[i] >> 31)
                filled[i] = last
        return result

    filled = pl.when(X >= 0).then(X).forward_fill().fill_null(-1)
    return _per_row(draw, 200, lambda x: sf.scan(sf.where(x >= 0, x, -1), latest), loop, filled)


@job
def statistics(draw: Draw) -> Job:
    def loop(offsets: A, x: A) -> A:
        results = np.empty((4, len(offsets) - 1), np.float32)
        for row in prange(len(offsets) - 1):
            begin, end = np.uint32(offsets[row]), np.uint32(offsets[row + 1])
            total, peak, squares = np.float32(0), np.float32(-1e30), np.float32(0)
            for i in range(begin, end):
                total += x[i]
                peak = max(peak, x[i])
                squares += x[i] * x[i]
            mean = total / np.float32(end - begin)
            results[0, row], results[1, row], results[2, row] = total, peak, mean
            results[3, row] = squares / np.float32(end - begin) - mean * mean
        return results[0], results[1], results[2], results[3]

    four = [X.sum().alias("a"), X.max().alias("b"), X.mean().alias("c"), X.var(ddof=0)]
    return _per_row(draw, 30, lambda x: (x.sum(), x.max(), x.mean(), x.var()), loop, four)


@job
def median(draw: Draw) -> Job:
    def loop(offsets: A, x: A) -> A:
        result = np.empty(len(offsets) - 1, np.float32)
        for row in prange(len(result)):
            result[row] = np.median(x[offsets[row] : offsets[row + 1]])
        return result

    return _per_row(draw, 200, sf.median, loop, [X.median()])


@job
def top_two(draw: Draw) -> Job:
    def loop(offsets: A, x: A) -> A:
        result = np.empty(len(offsets) - 1, np.float32)
        for row in prange(len(result)):
            first = second = np.float32(-1e30)
            for i in range(np.uint32(offsets[row]), np.uint32(offsets[row + 1])):
                second = max(second, min(first, x[i]))
                first = max(first, x[i])
            result[row] = first + (second if second > -1e30 else 0)
        return result

    return _per_row(draw, 80, lambda x: sf.sum(sf.top_k(x, 2)[0]), loop, [X.top_k(2).sum()])
