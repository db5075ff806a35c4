"""The program that is being traced, and the way between Python's values and the builder's."""

import gc
import weakref
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from . import _core, _types
from ._captures import is_array
from ._core import Builder, Error, Value
from ._traced import Traced, TracedSegments
from ._trees import Recipe, build, flatten
from ._types import Typed


class Trace:
    def __init__(self) -> None:
        self.builder = Builder()
        #: For each parameter of the program, the operand of the call that it takes.
        self.sources: list[int] = []
        #: Extents that broadcast, other than the constant 1.
        self.unit_extents: list[Value] = []
        #: The first parameter of each operand, with that operand and its name.
        self.arguments: list[tuple[Value, int, str]] = []
        self.segments: dict[int, Value] = {}
        #: Makes an argument of a captured array, if that is safe.
        self.capture: Callable[[Any], Any] | None = None
        #: For each function of a map, a loop or a monoid that is running, what it has made.
        self.bodies: list[list[weakref.ref[Traced]]] = []

    def parameter(self, source: int, name: str, description: bytes) -> Traced | TracedSegments:
        """`description` is this operand's part of `_core.signature`."""
        form, type_index, rank, unit_axes = description
        self.sources.append(source)
        if form == 2:
            return TracedSegments(self.builder.segments_parameter(name))
        value = self.builder.parameter(_types.NAMES[type_index], rank, name)
        units = [axis for axis in range(rank) if unit_axes >> axis & 1]
        self.unit_extents += [self.builder.length(value, axis) for axis in units]
        self.arguments.append((value, source, name))
        return Traced(value, weak=form == 1)

    def convert(self, x: Traced, to: str) -> Value:
        if x.weak and x.value.type != to and all(map(_types.is_integer, (x.value.type, to))):
            for value, source, name in self.arguments:
                # A parameter of that type refuses a number that does not fit, as NumPy does.
                if value.is_same(x.value):
                    self.sources.append(source)
                    return self.builder.parameter(to, 0, name)
        return self.builder.cast(x.value, to)

    def segments_of(self, offsets: Value) -> Value | None:
        """If the offsets are an argument, each call makes `Segments` of it."""
        for value, source, name in self.arguments:
            if value.is_same(offsets):
                if source not in self.segments:
                    self.sources.append(source)
                    self.segments[source] = self.builder.segments_parameter(name)
                return self.segments[source]
        return None

    def broadcasts(self, array: Value) -> bool:
        """Whether its outer axis is known to have length 1."""
        extent = self.builder.length(array, 0)
        return extent.known_index == 1 or any(map(extent.is_same, self.unit_extents))


def current() -> Trace:
    trace = _core.current_trace.get(None)
    if trace is None:
        raise Error("a traced value is used after its function has returned. Return it instead")
    return trace


def builder() -> Builder:
    return current().builder


def operand(x: Any) -> Any:
    """A `Traced`, or a Python number, which has yet to be given a type."""
    if isinstance(x, Traced) or type(x) in (int, float):
        return x
    if isinstance(x, bool | np.generic):
        return Traced(builder().constant(np.asarray(x).item(), _types.name_of(type(x))))
    if isinstance(x, int | float):
        return int(x) if isinstance(x, int) else float(x)
    if isinstance(x, list | range):
        return Traced(builder().stack(unified(x)))
    if isinstance(x, tuple | dict):
        raise Error(f"one array or number is expected here, and not a {type(x).__name__}")
    if isinstance(x, TracedSegments):
        raise Error("Segments are no array. Pass them to sf.split, or as segments=")
    if not is_array(x):
        raise Error(f"an array or a number is expected, and not {x!r}")
    return captured(x)


def captured(array: Any) -> Any:
    capture = current().capture
    if capture is None:
        raise Error(
            "the function uses an array that is not one of its arguments, and "
            "would not see it change. Pass it as an argument, or write constants as a list"
        )
    return capture(array)


def typed(x: Any) -> Typed:
    """Of an `operand`."""
    if isinstance(x, Traced):
        return Typed(x.value.type, x.weak)
    return Typed("f64" if isinstance(x, float) else "i64" if x < 2**63 else "u64", weak=True)


def value_of(x: Any, to: str | None = None) -> Value:
    x = operand(x)
    to = to or typed(x).type
    if isinstance(x, Traced):
        return current().convert(x, to)
    return builder().constant(float(x) if _types.is_float(to) and abs(x) >= 2**63 else x, to)


def unified(items: Sequence[Any]) -> list[Value]:
    """In their common type."""
    operands = [operand(item) for item in items]
    common = _types.common_type([typed(x) for x in operands]) if operands else None
    return [value_of(x, common) for x in operands]


def stored_as(x: Any, to: str, what: str) -> Value:
    """Converts as NumPy does for an `out=`, which never turns floats into integers."""
    x = operand(x)
    given = typed(x).type
    if not _types.is_float(to) and _types.is_float(given) or to == "bool" != given:
        raise Error(f"{what} must be {_types.dtype_of(to)}, and is {_types.dtype_of(given)}")
    return value_of(x, to)


def values_of(tree: Any) -> tuple[list[Value], Recipe]:
    leaves, recipe = flatten(tree)
    return [value_of(leaf) for leaf in leaves], recipe


def rebuild(recipe: Recipe, values: Sequence[Value]) -> Any:
    return build(recipe, [Traced(value) for value in values])


def index(number: int) -> Value:
    return builder().constant(number, "i64")


def is_ragged(array: Value, axis: int) -> bool:
    try:
        builder().length(array, axis)
    except Error:
        return True
    return False


def elementwise(values: Sequence[Value], function: Callable[[list[Value]], Value]) -> Value:
    """Calls `function` on scalars, after broadcasting as NumPy does. Rows may be ragged."""
    rank = max(value.rank for value in values)
    if rank == 0:
        return function(list(values))
    trace = current()
    outer = [place for place, value in enumerate(values) if value.rank == rank]
    mapped = [place for place in outer if not trace.broadcasts(values[place])] or outer
    repeated = {p: trace.builder.gather(values[p], index(0)) for p in outer if p not in mapped}

    def on_rows(rows: list[Value]) -> list[Value]:
        changed = repeated | dict(zip(mapped, rows, strict=True))
        return [elementwise([changed.get(p, value) for p, value in enumerate(values)], function)]

    return trace.builder.map([values[place] for place in mapped], on_rows)[0]


def trace_body(body: Callable[[], list[Value]]) -> list[Value]:
    """Runs a user's function that stands for every element, and so may keep nothing."""
    bodies = current().bodies
    bodies.append([])
    try:
        values = body()
    finally:
        made = bodies.pop()
    if any(reference() is not None for reference in made):
        gc.collect()
    if any(reference() is not None for reference in made):
        raise Error(
            "a function given to map, loop or a monoid keeps a traced value in a variable or a "
            "container from outside it. The function is traced once for all elements, so nothing "
            "carries from one to the next. For a total use sf.sum, and for a running total sf.scan"
        )
    return values
