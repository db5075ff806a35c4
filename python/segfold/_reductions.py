"""Reductions and scans."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, TypeAlias

from . import _arrays
from ._arrays import axis_in, move_axis, segmented
from ._core import Error, Monoid, Value
from ._function import operation
from ._monoids import NamedReduction, with_operator
from ._tracing import builder, index, rebuild, value_of, values_of

__all__ = [
    "all", "any", "argmax", "argmin", "cumsum", "exclusive_scan", "logsumexp", "max", "max_by",
    "mean", "median", "min", "min_by", "product", "reduce", "reduce_by_index", "reproducible_sum",
    "scan", "segmented_reduce", "segmented_scan", "sum", "variance",
]  # fmt: skip

Axes: TypeAlias = int | Sequence[int] | None


def _rank_of(arrays: list[Value]) -> int:
    if not arrays:
        raise Error("there is no array to reduce")
    return [*sorted(array.rank for array in arrays)][-1]


def _reduce_axes(
    axes: list[int], arrays: list[Value], monoid: Monoid, initial: list[Value]
) -> list[Value]:
    """Kept outer axes are mapped, and reduced ones joined, so that any of them may be ragged."""
    make = builder()
    if axes[0] > 0:
        inner, count = [axis - 1 for axis in axes], len(arrays)
        mapped = make.repeat_scalars([*arrays, *initial], 1)
        return make.map(
            mapped, lambda rows: _reduce_axes(inner, rows[:count], monoid, rows[count:])
        )
    if axes != list(range(len(axes))):
        return make.reduce_axes(arrays, axes, monoid, initial)
    for _ in axes[1:]:
        arrays = [make.concat(array) for array in arrays]
    return make.reduce(arrays, monoid, initial)


def _over_axes(
    axis: Axes, keepdims: bool, arrays: list[Value], monoid: Monoid, initial: list[Value]
) -> list[Value]:
    make, rank = builder(), _rank_of(arrays)
    arrays = make.repeat_scalars(arrays, rank)
    named = range(rank) if axis is None else axis if isinstance(axis, Sequence) else [axis]
    axes = sorted(axis_in(one, rank) for one in named)
    if len(set(axes)) < len(axes):
        raise Error(f"an axis is named twice in {axis}")
    if not axes:
        return make.reduce([make.stack([array]) for array in arrays], monoid, initial)
    results = _reduce_axes(axes, arrays, monoid, initial)
    for kept in axes if keepdims else ():
        results = [make.broadcast(result, index(1), kept) for result in results]
    return results


def _over_segments(
    fold: Callable[..., list[Value]],
    segments: Any,
    axis: Any,
    arrays: list[Value],
    monoid: Monoid,
    initial: list[Value],
) -> list[Value]:
    rank = _rank_of(arrays)
    along = axis_in(0 if axis is None else axis, rank)
    arrays = [move_axis(array, along, 0) for array in builder().repeat_scalars(arrays, rank)]
    initial = [move_axis(x, along, 0) if x.rank == rank else x for x in initial]
    results = fold(*segmented(arrays, segments), monoid, initial)
    return [move_axis(result, 0, along) for result in results]


@operation("op", "axis", "keepdims")
def reduce(
    x: Any,
    op: Any,
    axis: Axes = 0,
    *,
    initial: Any = None,
    segments: Any = None,
    keepdims: bool = False,
    out: Any = None,
) -> Any:
    """Over the axes, in row-major order, or over the ragged `segments` of one axis.

    `initial` is applied once, on the left. It is one value for all results, or one for each.
    """
    if segments is None:
        return with_operator(op, x, initial, partial(_over_axes, axis, keepdims))
    fold = partial(_over_segments, builder().segmented_reduce, segments, axis)
    return with_operator(op, x, initial, fold)


def _along_axis(
    fold: Callable[..., list[Value]],
    axis: int,
    arrays: list[Value],
    monoid: Monoid,
    initial: list[Value],
) -> list[Value]:
    rank = _rank_of(arrays)
    return fold(builder().repeat_scalars(arrays, rank), monoid, initial, axis_in(axis, rank))


def _exclusive_in_segments(
    arrays: list[Value], segments: Value, monoid: Monoid, initial: list[Value]
) -> list[Value]:
    make = builder()
    rows = [make.split(array, segments) for array in arrays]
    return [make.concat(scanned) for scanned in make.exclusive_scan(rows, monoid, initial, 1)]


@operation("op", "axis")
def scan(
    x: Any, op: Any, axis: int = 0, *, initial: Any = None, segments: Any = None, out: Any = None
) -> Any:
    """Place i along the axis holds the reduction of the first i + 1, of its segment if any."""
    if segments is None:
        return with_operator(op, x, initial, partial(_along_axis, builder().scan, axis))
    fold = partial(_over_segments, builder().segmented_scan, segments, axis)
    return with_operator(op, x, initial, fold)


@operation("op", "axis")
def exclusive_scan(
    x: Any, op: Any, axis: int = 0, *, initial: Any = None, segments: Any = None, out: Any = None
) -> Any:
    """Place i along the axis holds the reduction of the first i, of its segment if any."""
    if segments is None:
        return with_operator(op, x, initial, partial(_along_axis, builder().exclusive_scan, axis))
    fold = partial(_over_segments, _exclusive_in_segments, segments, axis)
    return with_operator(op, x, initial, fold)


@operation("op")
def segmented_reduce(x: Any, op: Any, *, initial: Any = None, segments: Any = None) -> Any:
    """Over the innermost axis, or over ragged `segments` of the outer one."""
    return reduce(x, op, -1 if segments is None else 0, initial=initial, segments=segments)


@operation("op")
def segmented_scan(x: Any, op: Any, *, initial: Any = None, segments: Any = None) -> Any:
    """Along the innermost axis, or within ragged `segments` of the outer one."""
    return scan(x, op, -1 if segments is None else 0, initial=initial, segments=segments)


@operation("axis")
def cumsum(x: Any, axis: int | None = None, *, segments: Any = None, out: Any = None) -> Any:
    """`scan` with `sum`. With neither an axis nor segments, it runs over all elements."""
    if axis is None and segments is None:
        x = _arrays.reshape(x, -1)
    return scan(x, sum, axis or 0, segments=segments)


@operation("op", "any_order")
def reduce_by_index(
    keys: Any,
    x: Any,
    bins: Any,
    op: Any,
    *,
    initial: Any = None,
    any_order: bool = False,
    out: Any = None,
) -> Any:
    """Combines `x[i]` into bin `keys[i]`. A scalar `x` goes with every key.

    `any_order` gives up the order of operands, and repeatable float sums, for speed.
    """

    def fold(arrays: list[Value], monoid: Monoid, start: list[Value]) -> list[Value]:
        places, *arrays = builder().repeat_scalars([value_of(keys), *arrays], 1)
        return builder().reduce_by_index(places, arrays, value_of(bins), monoid, any_order, start)

    return with_operator(op, x, initial, fold)


@operation()
def min_by(keys: Any, values: Any) -> Any:
    """The element or row of `values` at the `argmin` of `keys`, or zeros if there is none."""
    arrays, recipe = values_of(values)
    return rebuild(recipe, builder().min_by(value_of(keys), arrays))


@operation()
def max_by(keys: Any, values: Any) -> Any:
    """The element or row of `values` at the `argmax` of `keys`, or zeros if there is none."""
    arrays, recipe = values_of(values)
    return rebuild(recipe, builder().max_by(value_of(keys), arrays))


def _named(name: str, summary: str) -> NamedReduction:
    def function(
        x: Any,
        axis: Axes = None,
        *,
        initial: Any = None,
        segments: Any = None,
        keepdims: bool = False,
    ) -> Any:
        return reduce(x, made, axis, initial=initial, segments=segments, keepdims=keepdims)

    function.__name__ = function.__qualname__ = name
    function.__doc__ = f"{summary}\n\nOver all axes, the given ones, or ragged `segments` of one."
    made = NamedReduction(function, static=("axis", "keepdims"))
    return made


sum = _named("sum", "The sum, in 64 bits for integers.")
reproducible_sum = _named("reproducible_sum", "A sum whose bits do not depend on the order.")
product = _named("product", "The product, in 64 bits for integers.")
min = _named("min", "The least element, or the greatest of its type if there is none.")
max = _named("max", "The greatest element, or the least of its type if there is none.")
argmin = _named("argmin", "The place of the first least element, or -1 if there is none.")
argmax = _named("argmax", "The place of the first greatest element, or -1 if there is none.")
mean = _named("mean", "The mean, or NaN if there is no element.")
median = _named("median", "The median, or NaN if there is no element or one is NaN.")
variance = _named("variance", "The population variance, or NaN if there is no element.")
logsumexp = _named("logsumexp", "The logarithm of the sum of exponentials, without overflow.")
any = _named("any", "Whether an element is not zero.")
all = _named("all", "Whether no element is zero.")
