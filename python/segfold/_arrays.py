"""`map`, `loop`, and the operations that rearrange arrays."""

import operator
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from . import _scalars
from ._core import Error, Value
from ._function import operation
from ._indexing import position
from ._states import State
from ._traced import Traced, TracedSegments
from ._tracing import (
    builder,
    captured,
    current,
    elementwise,
    index,
    operand,
    rebuild,
    stored_as,
    trace_body,
    typed,
    unified,
    value_of,
    values_of,
)
from ._trees import Recipe, flatten, flatten_like, map_leaves

__all__ = [
    "append", "broadcast", "concat", "filter", "iota", "length", "loop", "lower_bound", "map",
    "matmul", "reshape", "reverse", "scatter", "segments_from_lengths", "slice", "split", "stack",
    "transpose", "upper_bound",
]  # fmt: skip


def _each(tree: Any, change: Callable[[Value], Value]) -> Any:
    return map_leaves(lambda leaf: Traced(change(value_of(leaf))), tree)


def axis_in(axis: Any, rank: int) -> int:
    place = operator.index(axis)
    if not -rank <= place < rank:
        raise Error(f"there is no axis {place} in an array of rank {rank}")
    return place % rank


def move_axis(array: Value, source: int, destination: int) -> Value:
    if source == destination:
        return array
    order = [axis for axis in range(max(source, destination) + 1) if axis != source]
    order.insert(destination, source)
    return builder().transpose(array, order)


@operation("function")
def map(function: Callable[..., Any], /, *arrays: Any) -> Any:
    """Calls `function` on the rows, or elements, of the arrays in step."""
    if not callable(function):
        raise Error("map takes the function first, and then the arrays")
    values, recipe = values_of(arrays)
    returned: list[Recipe] = []

    def body(rows: list[Value]) -> list[Value]:
        result = function(*rebuild(recipe, rows))
        if result is None:
            raise Error("map: the function returns nothing")
        results, form = values_of(result)
        returned.append(form)
        return results

    make = builder()
    mapped = make.map(make.repeat_scalars(values, 1), lambda rows: trace_body(lambda: body(rows)))
    return rebuild(returned[0], mapped)


@operation("condition", "body")
def loop(state: Any, condition: Callable[[Any], Any], body: Callable[[Any], Any]) -> Any:
    """`while condition(state): state = body(state)`, on a scalar or a tuple of them."""
    leaves, recipe = flatten(state)
    start = [operand(leaf) for leaf in leaves]
    kept = State("loop: what the body returns", recipe, [typed(x) for x in start])

    def goes_on(values: list[Value]) -> Value:
        return trace_body(lambda: [value_of(condition(kept.tree(values)), "bool")])[0]

    def step(values: list[Value]) -> list[Value]:
        return trace_body(lambda: kept.values(body(kept.tree(values))))

    return kept.tree(kept.settle(lambda: builder().loop(kept.convert(start), goes_on, step)))


@operation()
def iota(count: Any) -> Any:
    """0, 1, ..., `count` - 1."""
    return Traced(builder().iota(value_of(count)))


@operation("axis")
def length(x: Any, axis: int = 0) -> Any:
    """The extent of an axis, or the number of `Segments`. It mixes as a Python integer does."""
    array = x.value if isinstance(x, TracedSegments) else values_of(x)[0][0]
    return Traced(builder().length(array, axis), weak=True)


@operation("axis")
def slice(x: Any, begin: Any, end: Any, axis: int = 0) -> Any:
    """Like `x[begin:end]`, but bounds out of range are an error, so a window keeps its width."""
    return _each(x, lambda array: builder().slice(array, value_of(begin), value_of(end), axis))


@operation("axes")
def transpose(x: Any, axes: Sequence[int] | None = None) -> Any:
    """Axis k of the result is axis `axes[k]`. By default the axes are reversed."""

    def permute(array: Value) -> Value:
        order = range(array.rank)[::-1] if axes is None else axes
        if len(order) != array.rank:
            raise Error(f"transpose: {order} does not name each of {array.rank} axes")
        return builder().transpose(array, list(order)) if order else array

    return _each(x, permute)


@operation("shape")
def reshape(x: Any, shape: Any) -> Any:
    """The same elements in row-major order. One extent may be -1, for whatever fits."""
    extents = [value_of(n) for n in (shape if isinstance(shape, tuple | list) else (shape,))]

    def reshaped(array: Value) -> Value:
        make = builder()
        array = make.stack([array]) if array.rank == 0 else array
        if not extents:
            return make.gather(make.reshape(array, [index(1)]), index(0))
        if len(extents) == 1 and extents[0].known_index == -1:
            while array.rank > 1:
                array = make.concat(array)
            return array
        return make.reshape(array, extents)

    return _each(x, reshaped)


@operation("axis")
def broadcast(x: Any, count: Any, axis: int = 0) -> Any:
    """Repeats `x` along a new axis, which becomes axis `axis` of the result."""
    return _each(x, lambda value: builder().broadcast(value, value_of(count), axis))


@operation("axis")
def stack(items: Any, axis: int = 0) -> Any:
    """A new axis over scalars, or over arrays of one shape."""
    stacked = items.value if isinstance(items, Traced) else builder().stack(unified(items))
    return Traced(move_axis(stacked, 0, axis_in(axis, stacked.rank)))


@operation("axis")
def reverse(x: Any, axis: int = 0) -> Any:
    """Last to first."""
    return _each(x, lambda array: builder().reverse(array, axis))


@operation("axis")
def append(first: Any, second: Any, axis: int = 0) -> Any:
    """`first`, then `second`."""
    leaves, recipe = flatten(first)
    pairs = zip(leaves, flatten_like(recipe, second, "append: the second array"), strict=True)
    make = builder()
    joined = []
    for pair in pairs:
        head, tail = (make.stack([x]) if x.rank == 0 else x for x in unified(pair))
        joined.append(make.append(head, tail, axis))
    return rebuild(recipe, joined)


@operation("axis")
def filter(x: Any, mask: Any, axis: int = 0) -> Any:
    """The elements or rows where `mask` is true, in order. `x` may be a tuple."""
    values, recipe = values_of(x)
    return rebuild(recipe, builder().filter(values, value_of(mask), axis))


@operation("any_order")
def scatter(destination: Any, indices: Any, values: Any, *, any_order: bool = False) -> Any:
    """A copy of `destination` with those places replaced. The last of equal indices wins."""
    targets, recipe = values_of(destination)
    pairs = zip(flatten_like(recipe, values, "scatter: the values"), targets, strict=True)
    sources = [stored_as(x, target.type, "scatter: a value") for x, target in pairs]
    count = builder().length(targets[0], 0)
    places = elementwise([value_of(indices)], lambda place: position(place[0], count))
    return rebuild(recipe, builder().scatter(targets, places, sources, any_order))


@operation()
def segments_from_lengths(lengths: Any) -> Any:
    """Runs of these lengths, end to end from 0."""
    return TracedSegments(builder().segments_from_lengths(value_of(lengths)))


def segmented(arrays: list[Value], segments: Any) -> tuple[list[Value], Value]:
    """The builder's `Segments`, and the arrays that they split."""
    if not isinstance(segments, Traced | TracedSegments | list):
        segments = captured(segments)
    if isinstance(segments, TracedSegments):
        return arrays, segments.value
    offsets = operand(segments)
    if offsets.ndim != 1 or offsets.value.type[0] not in "iu":
        raise Error(f"offsets must be integers of rank 1, and are {offsets!r}")
    if (made := current().segments_of(offsets.value)) is not None:
        return arrays, made
    offsets = offsets.astype("int64")
    lengths = builder().segments_from_lengths((offsets[1:] - offsets[:-1]).value)
    first = offsets[0].value
    return [builder().slice(x, first, builder().length(x, 0), 0) for x in arrays], lengths


@operation()
def split(x: Any, segments: Any) -> Any:
    """The ragged rows of `x`."""
    values, recipe = values_of(x)
    values, runs = segmented(values, segments)
    return rebuild(recipe, [builder().split(array, runs) for array in values])


@operation()
def concat(rows: Any) -> Any:
    """Joins rows of any lengths end to end. On a regular array it merges the outer two axes."""
    if isinstance(rows, list):
        joined = rows[0]
        for row in rows[1:]:
            joined = append(joined, row)
        return joined
    return _each(rows, builder().concat)


def _search(search: Callable[..., Value], sorted: Any, x: Any) -> Traced:
    leaves, recipe = flatten(sorted)
    pairs = zip(leaves, flatten_like(recipe, x, "what is sought"), strict=True)
    return Traced(search(*zip(*[unified(pair) for pair in pairs], strict=True)))


@operation()
def lower_bound(sorted: Any, x: Any) -> Any:
    """The first place in `sorted` whose element is not less than `x`, for each `x`."""
    return _search(builder().lower_bound, sorted, x)


@operation()
def upper_bound(sorted: Any, x: Any) -> Any:
    """The first place in `sorted` whose element is greater than `x`, for each `x`."""
    return _search(builder().upper_bound, sorted, x)


@operation()
def matmul(a: Any, b: Any) -> Any:
    """`a @ b`, for a vector or a matrix `b`. It fuses, but a BLAS is faster on large matrices."""
    a, b = Traced(value_of(a)), Traced(value_of(b))
    if a.ndim == 0 or b.ndim not in (1, 2):
        raise Error(f"matmul: the operands have ranks {a.ndim} and {b.ndim}. Use sf.map")
    if a.ndim > 1:
        return map(partial(matmul, b=b), a)
    terms = map(_scalars.multiply, a, b).value
    adds = builder().monoid("bit_or" if terms.type == "bool" else "add", [terms])
    return Traced(builder().reduce([terms], adds, [])[0])
