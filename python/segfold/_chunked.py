"""Arrow columns of several chunks. If a function only reduces them, they need not be joined."""

import copy
from typing import TYPE_CHECKING, Any

from ._accumulator import Accumulator
from ._core import Error
from ._kept import keep
from ._kinds import is_arrow
from ._memory import Chunks, Nullable

if TYPE_CHECKING:
    from ._function import Function

#: Adding a chunk takes about as long as joining this many floats.
_LEAST_MEAN_LENGTH = 1 << 16


def opened(argument: Any) -> Any:
    """With its chunks listed, since a stream can be read only once."""
    column = argument.column if isinstance(argument, Nullable) else argument
    if not is_arrow(column):
        return argument
    from ._arrow import chunks_of

    return Nullable(chunks_of(column)) if column is not argument else chunks_of(column)


def _lengths(argument: Any) -> tuple[int, ...]:
    column = argument.column if isinstance(argument, Nullable) else argument
    return tuple(view.length for view in column.views) if isinstance(column, Chunks) else ()


def _chunk(argument: Any, number: int) -> Any:
    if isinstance(argument, Nullable):
        return Nullable(_chunk(argument.column, number))
    return Chunks(argument.library, argument.schema, [argument.views[number]])


def reduced(function: "Function", args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    """The result for `opened` arguments, or None if their chunks must be joined."""
    cuts = {place: lengths for place, x in enumerate(args) if len(lengths := _lengths(x)) > 1}
    if len(set(cuts.values())) != 1 or any(map(is_arrow, kwargs.values())):
        return None
    lengths = next(iter(cuts.values()))
    if sum(lengths) < _LEAST_MEAN_LENGTH * len(lengths):
        return None
    calls = [
        tuple(_chunk(x, number) if place in cuts else x for place, x in enumerate(args))
        for number in range(len(lengths))
    ]
    try:
        total = Accumulator(function, cuts)
        operands, form, found = total._bind(calls[0], kwargs)
        if not function._may_keep(operands):
            return None
        key = found.program, form.recipes, found.recipe, tuple(cuts)
        if key not in function._splits:
            keep(function._splits, key, None)
            total._traced = total._start(form, found)
            keep(function._splits, key, total)
        if (empty := function._splits.get(key)) is None:
            return None
        total = copy.copy(empty)
        for call in calls:
            total.add(*call, **kwargs)
        return total.result()
    except Error:
        return None  # if the fault is in the data, the call on the whole reports it
