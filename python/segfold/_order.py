"""Sorting, selection and groups. A tuple of arrays is one key, and compares lexicographically."""

from typing import Any

from . import _arrays
from ._function import operation
from ._monoids import Quantile
from ._reductions import Axes, reduce
from ._traced import Traced
from ._tracing import builder, rebuild, value_of, values_of

__all__ = ["argsort", "group_by", "quantile", "sort", "top_k", "unique"]


def _along(x: Any, axis: int | None) -> tuple[Any, int]:
    return (_arrays.reshape(x, -1), 0) if axis is None else (x, axis)


@operation("axis", "descending")
def sort(x: Any, axis: int | None = -1, *, descending: bool = False, out: Any = None) -> Any:
    """Stable in both directions. NaN is greatest."""
    x, axis = _along(x, axis)
    arrays, recipe = values_of(x)
    return rebuild(recipe, builder().sort(arrays, descending, axis))


@operation("axis", "descending")
def argsort(x: Any, axis: int | None = -1, *, descending: bool = False, out: Any = None) -> Any:
    """Where each element of `sort(x)` stands in `x`."""
    x, axis = _along(x, axis)
    return Traced(builder().argsort(values_of(x)[0], descending, axis))


@operation("axis")
def top_k(x: Any, k: Any, axis: int | None = -1) -> Any:
    """The `k` greatest elements, or all if there are fewer, and their indices. Greatest first."""
    x, axis = _along(x, axis)
    arrays, recipe = values_of(x)
    *best, indices = builder().top_k(arrays, value_of(k), axis)
    return rebuild(recipe, best), Traced(indices)


@operation("axis", "keepdims")
def quantile(
    x: Any, q: Any, axis: Axes = None, *, segments: Any = None, keepdims: bool = False
) -> Any:
    """The line between the nearest two elements, at `q` from 0 to 1, or at each of an array."""

    def at(fraction: Any) -> Any:
        op = Quantile(value_of(fraction))
        return reduce(x, op, axis, segments=segments, keepdims=keepdims)

    fractions = Traced(value_of(q))
    return _arrays.map(at, fractions) if fractions.ndim > 0 else at(fractions)


@operation()
def group_by(keys: Any, x: Any) -> Any:
    """The distinct keys, ascending, and for each a ragged row of `x`, in the original order."""
    members, key_recipe = values_of(keys)
    arrays, recipe = values_of(x)
    both = builder().repeat_scalars([*members, *arrays], 1)
    distinct, rows = builder().group_by(both[: len(members)], both[len(members) :])
    return rebuild(key_recipe, distinct), rebuild(recipe, rows)


@operation()
def unique(keys: Any) -> Any:
    """The distinct keys, ascending."""
    members, recipe = values_of(_arrays.reshape(keys, -1))
    return rebuild(recipe, builder().unique(members))
