"""`x[key]`, as NumPy defines it."""

import operator
from collections.abc import Sequence
from typing import Any

from ._core import Error, Value
from ._numpy_rules import apply
from ._traced import Traced
from ._tracing import builder, current, elementwise, index, value_of
from ._types import dtype_of, is_integer

_ALL = slice(None)


def position(place: Value, length: Value) -> Value:
    """A negative one counts from the end. One out of range stays as it is, for the error."""
    if not is_integer(place.type):
        raise Error(f"an index must be an integer or a mask, and is {dtype_of(place.type)}")
    if builder().is_natural(place):
        return place
    place = builder().cast(place, "i64")
    from_end = apply("add", place, length)
    wraps = apply("less", builder().cast(from_end, "u64"), builder().cast(length, "u64"))
    return apply("select", wraps, from_end, place)


def _bound(given: Any, length: Value, mirrored: bool) -> Value:
    bound = value_of(max(-(2**62), min(given, 2**62)) if type(given) is int else given)
    if bound.rank > 0 or not is_integer(bound.type):
        raise Error("the bounds of a slice must be integer scalars")
    bound = builder().cast(bound, "i64")
    bound = apply("subtract", -1, bound) if mirrored else bound
    from_start = apply("minimum", bound, length)
    if builder().is_natural(bound):
        return bound if bound.known_index == 0 else from_start
    from_end = apply("maximum", apply("add", bound, length), 0)
    if bound.known_index is not None:
        return from_end
    return apply("select", apply("less", bound, 0), from_end, from_start)


def _takes_one(part: slice) -> bool:
    start = part.start or 0 if type(part.start) is int or part.start is None else None
    if start is None or part.step is not None:
        return False
    return part.stop is None if start == -1 else type(part.stop) is int and part.stop == start + 1


def _slice(array: Value, part: slice) -> Value:
    make = builder()
    step = 1 if part.step is None else operator.index(part.step)
    if step == 0:
        raise Error("the step of a slice cannot be zero")
    if step < 0:
        array = make.reverse(array, 0)
    if part.start is not None or part.stop is not None:
        length = make.length(array, 0)
        begin = index(0) if part.start is None else _bound(part.start, length, step < 0)
        end = length if part.stop is None else _bound(part.stop, length, step < 0)
        array = make.slice(array, begin, end, 0)
    if _takes_one(part):
        current().unit_extents.append(make.length(array, 0))
    if abs(step) == 1:
        return array
    count = apply("divide", apply("add", make.length(array, 0), abs(step) - 1), abs(step))
    return make.gather(array, apply("multiply", make.iota(count), abs(step)))


def _is_mask(part: Any) -> bool:
    return isinstance(part, Value) and part.type == "bool"


def _take(array: Value, parts: Sequence[Any]) -> Value:
    """Each of `parts` but None uses an axis. Arrays of indices among them are side by side."""
    make = builder()
    if all(part is _ALL for part in parts):
        return array
    first, rest = parts[0], parts[1:]
    if first is None:
        return make.broadcast(_take(array, rest), index(1), 0)
    if isinstance(first, slice) or _is_mask(first):
        rows = _slice(array, first) if isinstance(first, slice) else make.gather(array, first)
        if all(part is _ALL for part in rest):
            return rows
        return make.map([rows], lambda row: [_take(row[0], rest)])[0]
    if first.rank == 0:
        return _take(make.gather(array, position(first, make.length(array, 0))), rest)
    return _take_each(array, parts)


def _take_each(array: Value, parts: Sequence[Any]) -> Value:
    """The axes of the arrays of indices come first."""
    places = [place for place, part in enumerate(parts) if isinstance(part, Value)]

    def take_one(indices: list[Value]) -> Value:
        chosen = dict(zip(places, indices, strict=True))
        return _take(array, [chosen.get(place, part) for place, part in enumerate(parts)])

    return elementwise([parts[place] for place in places], take_one)


def _part(key: Any) -> Any:
    if key is None or key is Ellipsis:
        return key
    if isinstance(key, slice):
        return _ALL if all(x is None for x in (key.start, key.stop, key.step)) else key
    return value_of(key)


def _axes_used(part: Any) -> int:
    return 0 if part is None or part is Ellipsis else part.rank if _is_mask(part) else 1


def _by_mask(array: Value, mask: Value) -> Value:
    """For a mask of several axes."""
    make = builder()
    array, mask = make.map([array, mask], lambda rows: _in_step(rows, mask.rank - 1))
    while mask.rank > 1:
        array, mask = make.concat(array), make.concat(mask)
    return make.gather(array, mask)


def _in_step(arrays: list[Value], depth: int) -> list[Value]:
    """The same arrays, known to agree along so many axes."""
    return builder().map(arrays, lambda rows: _in_step(rows, depth - 1)) if depth else arrays


def subscript(x: Traced, key: Any) -> Traced:
    make, array = builder(), x.value
    parts = [_part(part) for part in (key if isinstance(key, tuple) else (key,))]
    spare = array.rank - sum(map(_axes_used, parts))
    if spare < 0:
        raise Error(f"an array of {array.rank} axes is given {array.rank - spare} indices")
    places = [place for place, part in enumerate(parts) if isinstance(part, Value)]
    are_apart = len(places) > 1 and places[-1] - places[0] >= len(places)
    ellipses = [place for place, part in enumerate(parts) if part is Ellipsis]
    if len(ellipses) > 1:
        raise Error("an index can hold only one ellipsis")
    if ellipses:
        parts[ellipses[0] : ellipses[0] + 1] = [_ALL] * spare

    axis = 0
    for place, part in enumerate(parts):
        if _is_mask(part) and part.rank != 1:
            if part.rank == 0 or len(parts) > 1:
                raise Error("a mask must have one axis, or more if it is the only index")
            return Traced(_by_mask(array, part))
        if _is_mask(part) and len(places) > 1:
            parts[place] = make.gather(make.iota(make.length(array, axis)), part)
        axis += _axes_used(part)
    return Traced(_take_each(array, parts) if are_apart else _take(array, parts))
