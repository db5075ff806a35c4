"""The order and groups families, for NumPy and PyTorch."""

from collections.abc import Iterator
from types import ModuleType

from protocol import Call, Either, Variant

ORDER = ("sort", "top-k", "median", "group-sum")


def sort_ragged(library: ModuleType, x: Either, offsets: Either) -> Either:
    """One sort of 64-bit words. The bits of floats that are not negative order as they do."""
    lengths = library.diff(offsets)
    if library.__name__ == "numpy":
        rows = library.repeat(library.arange(len(lengths)) << 32, lengths)
        rows |= x.view(library.int32)
        rows.sort()
        return rows.astype(library.int32).view(x.dtype)
    rows = library.repeat_interleave(lengths).long() << 32
    return (rows | x.view(library.int32)).sort().values.int().view(x.dtype)


def ragged(library: ModuleType, call: Call[Either], offsets: Either) -> None:
    out = call.outputs[0]
    ordered = sort_ragged(library, call.inputs[0], offsets)
    begins, ends = offsets[:-1], offsets[1:]
    if call.op == "sort":
        out[:] = ordered
    elif call.op == "median":
        low, high = (begins + ends - 1) // 2, ((begins + ends) // 2).clip(max=len(ordered) - 1)
        out[:] = library.where(begins < ends, (ordered[low] + ordered[high]) / 2, library.nan)
    else:
        for place in range(out.shape[1]):
            at = ends - 1 - place
            out[:, place] = library.where(at >= begins, ordered[at], -library.inf)


def regular(library: ModuleType, call: Call[Either]) -> None:
    (x,), (out,) = call.inputs, call.outputs
    k = out.shape[-1]
    if library.__name__ == "torch":
        out[...] = (x.sort() if call.op == "sort" else x.topk(k)).values
    elif call.op == "sort":
        out[...] = x
        out.sort()
    else:
        out[...] = library.sort(library.partition(x, -k)[:, -k:])[:, ::-1]


def group_sum(library: ModuleType, call: Call[Either]) -> None:
    (keys, x), (ids, sums) = call.inputs, call.outputs
    ids[:], ranks = library.unique(keys, return_inverse=True)
    sums[:] = library.bincount(ranks, x)


def order_variants(library: ModuleType, call: Call[Either]) -> Iterator[Variant]:
    offsets = call.offsets
    if call.op == "group-sum":
        yield Variant("unique, then bincount", lambda: group_sum(library, call), False)
    elif offsets is not None:
        yield Variant("one sort", lambda: ragged(library, call, offsets))
    else:
        yield Variant(call.op, lambda: regular(library, call))
