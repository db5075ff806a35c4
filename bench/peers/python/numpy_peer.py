"""Every case in NumPy. What depends only on the offsets is worked out before the timing."""

import time
from collections.abc import Callable, Iterator

import numpy as np
from order import ORDER, order_variants
from protocol import POISON, TYPES, Array, Call, Operand, Variant, option_values, row_blocks
from series import SERIES, Library

Variants = Iterator[Variant]
# Temporaries of this many elements stay in the second-level cache.
BLOCK = 1 << 16
# Below this length it is faster to loop over the columns than to reduce each row.
SHORT = 16


def blockwise(name: str, x: Array, step: Callable[[slice], object]) -> Variant:
    blocks = row_blocks(len(x), x.shape[1], BLOCK)

    def run() -> None:
        for rows in blocks:
            step(rows)

    return Variant(name, run)


def along_axes(call: Call[Array], x: Array, out: Array) -> Variants:
    def by_columns(rows: slice) -> None:
        out[rows] = x[rows, 0]
        for column in range(1, call.length):
            out[rows] += x[rows, column]

    if call.op == "product":
        yield Variant("prod", lambda: np.multiply.reduce(x, call.axes, out.dtype, out=out))
        return
    blas = x.ndim == 2 and x.dtype in (np.float32, np.float64)
    if blas:
        ones = np.ones(call.length, x.dtype)
        left, right = (x, ones) if call.axes == (1,) else (ones, x)
        yield Variant("matmul", lambda: np.matmul(left, right, out=out))
    if x.ndim == 2 and call.axes == (1,) and call.length <= 4 and x.dtype == out.dtype:
        yield blockwise("columns", x, by_columns)
    elif x.dtype == out.dtype != np.float16:
        every = list(range(x.ndim))
        kept = [axis for axis in every if axis not in call.axes]
        yield Variant("einsum", lambda: np.einsum(x, every, kept, out=out))
    if call.length > 256 or x.dtype.itemsize < 4:
        yield Variant("sum", lambda: np.add.reduce(x, call.axes, out.dtype, out=out))


def argmax(_: Call[Array], x: Array, out: Array) -> Variants:
    yield Variant("argmax", lambda: x.argmax(1, out))


def mss(call: Call[Array], x: Array, out: Array) -> Variants:
    def kadane(rows: slice) -> None:
        tail = np.maximum(x[rows, 0], 0)
        out[rows] = tail
        for column in range(1, call.length):
            tail += x[rows, column]
            np.maximum(tail, 0, out=tail)
            np.maximum(out[rows], tail, out=out[rows])

    def scans(rows: slice) -> None:
        sums = x[rows].cumsum(1, x.dtype)
        lowest = np.minimum.accumulate(sums, 1)
        sums -= np.minimum(lowest, 0, out=lowest)
        sums.max(1, out[rows])

    yield blockwise("kadane", x, kadane) if call.length <= SHORT else blockwise("scans", x, scans)


def black_scholes(call: Call[Array], rates: Array, volatilities: Array, out: Array) -> Variants:
    def step(rows: slice) -> None:
        days = np.arange(call.length, dtype=np.float64)
        option_values(np, rates[rows, None], volatilities[rows, None], days).sum(1, out=out[rows])

    yield blockwise("broadcast", np.broadcast_to(0, (len(out), call.length)), step)


def variance(_: Call[Array], x: Array, out: Array) -> Variants:
    real = np.promote_types(x.dtype, np.float32)
    share = np.full(x.shape[1], 1 / x.shape[1], real)

    def step(rows: slice) -> None:
        wide = x[rows].astype(real, copy=False)
        centred = wide - (wide @ share)[:, None]
        out[rows] = np.square(centred, out=centred) @ share

    yield blockwise("two passes", x, step)


def backprop(_: Call[Array], weights: Array, x: Array, out: Array) -> Variants:
    yield Variant("matmul", lambda: np.divide(1, 1 + np.exp(-weights[0] - x @ weights[1:]), out))


def dot(_: Call[Array], x: Array, y: Array, out: Array) -> Variants:
    yield Variant("einsum", lambda: np.einsum("ij,ij->i", x, y, out=out))
    yield Variant("vecdot", lambda: np.vecdot(x, y, out=out))


def statistics(_: Call[Array], x: Array, *outputs: Array) -> Variants:
    low, high, mean, spread = outputs

    def step(rows: slice) -> None:
        x[rows].min(1, low[rows])
        x[rows].max(1, high[rows])
        mean[rows] = np.einsum("ij->i", x[rows]) / x.shape[1]
        centred = x[rows] - mean[rows, None]
        spread[rows] = np.einsum("ij,ij->i", centred, centred) / x.shape[1]

    yield blockwise("blocks", x, step)


def kfusion(_: Call[Array], pixels: Array, out: Array) -> Variants:
    upper = np.triu_indices(7)

    def run() -> None:
        out[:] = 0
        for rows in row_blocks(len(pixels), pixels.shape[1] * 8, BLOCK):
            block = pixels[rows].reshape(-1, 8)
            result = block[:, 0].view(np.int32).copy()
            accepted = block.compress(result >= 1, 0)[:, 1:]
            out[:28] += (accepted.T @ accepted)[upper]
            kinds = (result >= 1, result == -4, result == -5, (result > -4) & (result < 1))
            out[28:] += [np.count_nonzero(kind) for kind in kinds]

    yield Variant("matmul", run)


def nearest_centre(_: Call[Array], points: Array, centres: Array, out: Array) -> Variants:
    yield Variant(
        "matmul", lambda: ((centres * centres).sum(1) / 2 - points @ centres.T).argmin(1, out)
    )


def heat(_: Call[Array], before: Array, after: Array, out: Array) -> Variants:
    old, new = before[1:-1, 1:-1], after[1:-1, 1:-1]
    blocks = row_blocks(len(old), old.shape[1], BLOCK // 2)
    yield Variant("blocks", lambda: out.fill(max(abs(old[b] - new[b]).max() for b in blocks)))


def softmax(_: Call[Array], x: Array, out: Array) -> Variants:
    def step(rows: slice) -> None:
        y = np.subtract(x[rows], x[rows].max(1, keepdims=True), out=out[rows])
        y /= np.einsum("ij->i", np.exp(y, out=y))[:, None]

    yield blockwise("blocks", x, step)


def rms_norm(_: Call[Array], x: Array, gains: Array, out: Array) -> Variants:
    def step(rows: slice) -> None:
        scale = 1 / np.sqrt(np.einsum("ij,ij->i", x[rows], x[rows]) / x.shape[1] + 1e-6)
        np.multiply(x[rows], scale[:, None], out=out[rows])
        out[rows] *= gains

    yield blockwise("blocks", x, step)


def keyed(_: Call[Array], keys: Array, *rest: Array) -> Variants:
    *values, out = rest

    def run() -> None:
        out[:] = 0
        np.add.at(out, keys, values[0] if values else np.int32(1))

    yield Variant("add.at", run)


def ragged(call: Call[Array], offsets: Array) -> Variants:
    """`reduceat` cannot take empty segments, so it runs over the others."""
    x, out = call.inputs[0], call.outputs[0]
    filled = np.flatnonzero(offsets[1:] > offsets[:-1])
    starts = offsets[filled].astype(np.intp)
    lengths = np.diff(starts, append=len(x))

    def store(results: Array, empty: int = 0) -> None:
        out[:] = empty
        out[filled] = results

    def ragged_argmax() -> None:
        hits = np.flatnonzero(x == np.maximum.reduceat(x, starts).repeat(lengths))
        store(hits[hits.searchsorted(starts)] - starts, -1)

    def ragged_mss() -> None:
        # Each segment starts so far below the last that a running minimum starts afresh.
        steps = x.astype(np.int64)
        steps[starts] -= 1 << 30
        sums = steps.cumsum(out=steps)
        lowest = np.minimum.accumulate(sums - x)
        store(np.maximum.reduceat(np.subtract(sums, lowest, out=sums), starts).clip(0))

    def ragged_softmax() -> None:
        np.exp(x - np.maximum.reduceat(x, starts).repeat(lengths), out=out)
        np.divide(out, np.add.reduceat(out, starts).repeat(lengths), out=out)

    def spmv() -> None:
        store(np.add.reduceat(x * call.inputs[2].take(call.inputs[1]), starts))

    runs = {"argmax": ragged_argmax, "mss": ragged_mss, "softmax": ragged_softmax, "spmv": spmv}
    yield Variant("reduceat", runs.get(call.op, lambda: store(np.add.reduceat(x, starts))))


REGULAR: dict[str, Callable[..., Variants]] = {
    "sum": along_axes,
    "product": along_axes,
    "argmax": argmax,
    "mss": mss,
    "black-scholes": black_scholes,
    "variance": variance,
    "backprop": backprop,
    "dot": dot,
    "statistics": statistics,
    "kfusion": kfusion,
    "nearest-centre": nearest_centre,
    "heat": heat,
    "softmax": softmax,
    "rms-norm": rms_norm,
    "count": keyed,
    "keyed-sum": keyed,
}


class NumPy:
    version = np.__version__

    def view(self, block: Array, operand: Operand) -> Array:
        strides = [stride * operand.element_bytes for stride in operand.strides]
        return np.ndarray(operand.extents, TYPES[operand.type], block, operand.first_byte, strides)

    def drop(self, key: str) -> None:
        """It keeps no copies."""

    def poisoned(self, operand: Operand) -> Array:
        return np.full(operand.extents, POISON, TYPES[operand.type])

    def variants(self, call: Call[Array]) -> list[Variant]:
        if call.op in ORDER:
            return list(order_variants(np, call))
        if call.op in SERIES:
            library = Library(
                np, BLOCK, np.maximum.accumulate, np.repeat, np.ndarray.compress, self.variants
            )
            return list(SERIES[call.op](library, call, *call.inputs, *call.outputs))
        if call.offsets is not None:
            return list(ragged(call, call.offsets))
        return list(REGULAR[call.op](call, *call.inputs, *call.outputs))

    def seconds(self, work: Callable[[], None]) -> float:
        start = time.perf_counter()
        work()
        return time.perf_counter() - start

    def on_host(self, output: Array) -> Array:
        return output
