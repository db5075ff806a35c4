"""Every case in PyTorch, on the CPU or a GPU.

`torch.compile` is given the variant that is the plain formula. What depends only on
the offsets is worked out before the timing.
"""

import time
import warnings
from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np
import torch
from order import ORDER, order_variants
from protocol import POISON, TYPES, Array, Call, Operand, Variant, option_values, row_blocks
from series import SERIES, Library
from torch import Tensor
from torch.nn import functional

Variants = Iterator[Variant]
# On the CPU, temporaries of this many elements stay in the cache and still occupy every thread.
BLOCK = 1 << 19
# Below this length it is faster to loop over the columns than to scan each row.
SHORT = 16


def blockwise(name: str, x: Tensor, step: Callable[[slice], object]) -> Variant:
    blocks = [slice(None)] if x.is_cuda else row_blocks(len(x), x.shape[1], BLOCK)

    def run() -> None:
        for rows in blocks:
            step(rows)

    return Variant(name, run)


def along_axes(call: Call[Tensor], x: Tensor, out: Tensor) -> Variants:
    def product() -> None:
        partial = x
        for axis in reversed(call.axes[1:]):
            partial = partial.prod(axis, dtype=x.dtype)
        torch.prod(partial, call.axes[0], dtype=x.dtype, out=out)

    if call.op == "product":
        yield Variant("prod", product)
        return
    yield Variant("sum", lambda: torch.sum(x, call.axes, dtype=out.dtype, out=out))
    if x.ndim == 2 and x.dtype in (torch.float32, torch.float64):
        matrix, ones = x if call.axes == (1,) else x.T, x.new_ones(call.length)
        yield Variant("mv", lambda: torch.mv(matrix, ones, out=out))


def argmax(_: Call[Tensor], x: Tensor, out: Tensor) -> Variants:
    if x.is_cuda or len(x) < torch.get_num_threads():
        yield Variant("argmax", lambda: torch.argmax(x, 1, out=out))
    else:  # a tighter loop than argmax's
        values = x.new_zeros(len(x))
        yield Variant("max", lambda: torch.max(x, 1, out=(values, out)))


def mss(call: Call[Tensor], x: Tensor, out: Tensor) -> Variants:
    def kadane(rows: slice) -> None:
        tail = best = x[rows, 0].clamp(min=0)
        for column in range(1, call.length):
            tail = (tail + x[rows, column]).clamp_(min=0)
            best = torch.maximum(best, tail)
        out[rows] = best

    def scans(rows: slice) -> None:
        sums = x[rows].cumsum(1, dtype=x.dtype)
        out[rows] = (sums - sums.cummin(1).values.clamp_(max=0)).amax(1)

    yield blockwise("kadane", x, kadane) if call.length <= SHORT else blockwise("scans", x, scans)


def black_scholes(call: Call[Tensor], rates: Tensor, volatilities: Tensor, out: Tensor) -> Variants:
    def step(rows: slice) -> None:
        days = torch.arange(call.length, dtype=out.dtype, device=out.device)
        out[rows] = option_values(torch, rates[rows, None], volatilities[rows, None], days).sum(1)

    yield blockwise("broadcast", out[:, None].expand(-1, call.length), step)


def spread(x: Tensor, mean: Tensor) -> Tensor:
    """Two passes, which on the CPU are many times faster than `torch.var`."""
    return (x - mean[:, None]).square_().mean(1)


def variance(_: Call[Tensor], x: Tensor, out: Tensor) -> Variants:
    def step(rows: slice) -> None:
        wide = x[rows] if x.dtype == torch.float64 else x[rows].float()
        out[rows] = spread(wide, wide.mean(1))

    yield blockwise("two passes", x, step)
    if x.is_cuda and x.is_floating_point():
        yield Variant("var", lambda: torch.var(x, 1, correction=0, out=out))


def backprop(_: Call[Tensor], weights: Tensor, x: Tensor, out: Tensor) -> Variants:
    yield Variant(
        "sum", lambda: out.copy_((weights[0] + (weights[1:] * x[:, None]).sum(0)).sigmoid())
    )
    yield Variant("addmv", lambda: torch.addmv(weights[0], weights[1:].T, x, out=out).sigmoid_())


def dot(_: Call[Tensor], x: Tensor, y: Tensor, out: Tensor) -> Variants:
    yield blockwise("sum", x, lambda rows: out[rows].copy_((x[rows] * y[rows]).sum(1)))
    yield Variant("bmm", lambda: torch.bmm(x[:, None], y[..., None], out=out[:, None, None]))


def statistics(_: Call[Tensor], x: Tensor, *outputs: Tensor) -> Variants:
    low, high, mean, variances = outputs

    def step(rows: slice) -> None:
        low[rows], high[rows], mean[rows] = x[rows].amin(1), x[rows].amax(1), x[rows].mean(1)
        variances[rows] = spread(x[rows], mean[rows])

    def paired() -> None:
        torch.aminmax(x, dim=1, out=(low, high))
        variances[:], mean[:] = torch.var_mean(x, 1, correction=0)

    yield blockwise("separate", x, step)
    if x.is_cuda:
        yield Variant("aminmax and var_mean", paired)


def kfusion(_: Call[Tensor], pixels: Tensor, out: Tensor) -> Variants:
    first, second = torch.triu_indices(7, 7, device=out.device)
    results = pixels.view(torch.int32)[..., 0]

    def run() -> None:
        accepted = torch.where(results[..., None] >= 1, pixels[..., 1:], 0)
        out[:28] = (accepted.mT @ accepted).sum(0)[first, second]
        kinds = (results >= 1, results == -4, results == -5, (results > -4) & (results < 1))
        out[28:] = torch.stack([kind.count_nonzero() for kind in kinds])

    yield Variant("matmul", run)


def nearest_centre(_: Call[Tensor], points: Tensor, centres: Tensor, out: Tensor) -> Variants:
    def run() -> None:
        scores = torch.addmm(centres.square().sum(1), points, centres.T, alpha=-2)
        torch.argmin(scores, 1, out=out)

    yield Variant("addmm", run)


def heat(_: Call[Tensor], before: Tensor, after: Tensor, out: Tensor) -> Variants:
    old, new = before[1:-1, 1:-1], after[1:-1, 1:-1]
    blocks = [slice(None)] if out.is_cuda else row_blocks(len(old), old.shape[1], BLOCK)
    yield Variant(
        "amax",
        lambda: out.copy_(torch.stack([(old[b] - new[b]).abs_().amax() for b in blocks]).amax()),
    )


def softmax(_: Call[Tensor], x: Tensor, out: Tensor) -> Variants:
    yield Variant("softmax", lambda: torch.softmax(x, 1, out=out))


def rms_norm(_: Call[Tensor], x: Tensor, gains: Tensor, out: Tensor) -> Variants:
    def step(rows: slice) -> None:
        norms = torch.linalg.vector_norm(x[rows], dim=1, keepdim=True)
        torch.mul(x[rows], (norms.square_() / len(gains) + 1e-6).rsqrt_(), out=out[rows]).mul_(
            gains
        )

    yield blockwise("vector_norm", x, step)
    if x.is_cuda:  # fused there. It takes no output, so its result stands in for one, uncopied.
        yield Variant(
            "rms_norm", lambda: out.set_(functional.rms_norm(x, gains.shape, gains, 1e-6))
        )


def keyed(_: Call[Tensor], keys: Tensor, *rest: Tensor) -> Variants:
    *values, out = rest
    if not values:
        ones = out.new_ones(1).expand(len(keys))
        yield Variant("index_add", lambda: out.zero_().index_add_(0, keys, ones))
        yield Variant("bincount", lambda: out.copy_(torch.bincount(keys, minlength=len(out))))
        return
    yield Variant("index_add", lambda: out.zero_().index_add_(0, keys, values[0]), not out.is_cuda)
    if out.is_cuda:  # sorts the keys
        yield Variant("index_put", lambda: out.zero_().index_put_((keys,), values[0], True))


def ragged(call: Call[Tensor], offsets: Tensor) -> Variants:
    x, out = call.inputs[0], call.outputs[0]

    def reduced(values: Tensor, how: str) -> Tensor:
        return torch.segment_reduce(values, how, offsets=offsets, unsafe=True)

    if call.op == "spmv":
        columns, vector = call.inputs[1:]
        matrix = torch.sparse_csr_tensor(offsets, columns, x, (len(out), len(vector)))
        yield Variant("csr", lambda: torch.mv(matrix, vector, out=out))
        return
    if call.op == "embedding-bag":
        table, starts = call.inputs[1], offsets[:-1]
        yield Variant(
            "embedding_bag",
            lambda: out.set_(functional.embedding_bag(x, table, starts, mode="sum")),
        )
        return
    if call.op == "vector-sum":
        rows = torch.arange(len(x), dtype=offsets.dtype, device=x.device)
        yield Variant(
            "embedding_bag",
            lambda: out.set_(functional.embedding_bag(rows, x, offsets[:-1], mode="sum")),
        )
    if call.op in ("sum", "vector-sum") and (x.is_cuda or call.op == "sum"):
        yield Variant("segment_reduce", lambda: out.set_(reduced(x, "sum")))
    if call.op in ("sum", "vector-sum") and not x.is_cuda:
        return

    owner = torch.repeat_interleave(offsets.diff().long(), output_size=len(x))

    def largest(values: Tensor, empty: float) -> Tensor:
        start = values.new_full((len(offsets) - 1,), empty)
        return start.scatter_reduce_(0, owner, values, "amax")

    def ragged_argmax() -> None:
        remaining = torch.arange(len(x), 0, -1, dtype=offsets.dtype, device=x.device)
        first = largest(remaining * (x == largest(x, -torch.inf)[owner]), 0)
        out.copy_(torch.where(first > 0, len(x) - first - offsets[:-1], -1))

    def ragged_mss() -> None:
        # Each segment starts so far below the last that a running minimum starts afresh.
        sums = x.cumsum(0).sub_(owner, alpha=1 << 30)
        out.copy_(largest(sums.sub_((sums - x).cummin(0).values), 0))

    def ragged_softmax() -> None:
        weights = (x - largest(x, -torch.inf)[owner]).exp_()
        sums = x.new_zeros(len(offsets) - 1, dtype=torch.float64).index_add_(
            0, owner, weights.double()
        )
        torch.div(weights, sums.float()[owner], out=out)

    runs = {"argmax": ragged_argmax, "mss": ragged_mss, "softmax": ragged_softmax}
    yield Variant("scatter", runs.get(call.op, lambda: out.zero_().index_add_(0, owner, x)))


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


class Torch:
    def __init__(self, device: str, compiled: bool) -> None:
        warnings.filterwarnings("ignore", "Sparse")
        self.device = device
        self.compiled = compiled
        self.version = f"{torch.__version__}, {torch.get_num_threads()} threads"
        self.blocks: dict[str, Tensor] = {}
        torch.ones(1 << 20, device=device).sum()  # starts the threads, or the GPU
        # Loading BLAS can take seconds, which a limit on one call would count against a case.
        square = torch.ones(64, 64, device=device)
        (square @ square).sum().item()

    def view(self, block: Array, operand: Operand) -> Tensor:
        if operand.key not in self.blocks:
            self.blocks[operand.key] = torch.from_numpy(block).to(self.device)
        elements = self.blocks[operand.key].view(getattr(torch, TYPES[operand.type]))
        first = operand.first_byte // operand.element_bytes
        return elements.as_strided(operand.extents, operand.strides, first)

    def drop(self, key: str) -> None:
        self.blocks.pop(key, None)

    def poisoned(self, operand: Operand) -> Tensor:
        # Through NumPy, for its huge pages.
        host = np.full(operand.extents, POISON, TYPES[operand.type])
        return torch.from_numpy(host).to(self.device)

    def variants(self, call: Call[Tensor]) -> list[Variant]:
        variants = self.eager(call)
        return self.compile(call, variants) if self.compiled else variants

    def eager(self, call: Call[Tensor]) -> list[Variant]:
        if call.op in ORDER:
            return list(order_variants(torch, call))
        if call.op in SERIES:
            library = Library(
                torch,
                BLOCK if self.device == "cpu" else call.inputs[0].numel(),
                lambda x: x.cummax(0).values,
                torch.repeat_interleave,
                torch.masked_select,
                self.eager,
            )
            return list(SERIES[call.op](library, call, *call.inputs, *call.outputs))
        if call.offsets is not None:
            return list(ragged(call, call.offsets))
        return list(REGULAR[call.op](call, *call.inputs, *call.outputs))

    def compile(self, call: Call[Tensor], variants: list[Variant]) -> list[Variant]:
        # It cannot trace sparse tensors, or slice by a length that depends on data.
        if call.op in ("spmv", "filter", *ORDER) or not variants:
            return []
        # Past a few recompilations it would quietly run eagerly.
        torch.compiler.reset()
        torch._dynamo.config.fail_on_recompile_limit_hit = True
        plain = variants[0 if call.offsets is None else -1]
        compiled = replace(plain, run=torch.compile(plain.run, fullgraph=True, dynamic=False))
        compiled.run()
        for output in call.outputs:
            output.fill_(POISON)
        return [compiled]

    def seconds(self, work: Callable[[], None]) -> float:
        if self.device == "cpu":
            begin = time.perf_counter()
            work()
            return time.perf_counter() - begin
        start, stop = (torch.cuda.Event(enable_timing=True) for _ in range(2))
        start.record()
        work()
        stop.record()
        stop.synchronize()
        return float(start.elapsed_time(stop)) / 1e3

    def on_host(self, output: Tensor) -> Array:
        result: Array = output.cpu().numpy()
        return result
