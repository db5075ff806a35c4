"""Functions over Dask arrays. Dask schedules the work, and segfold derives the merge."""

import copy
from collections.abc import Callable
from typing import Any

import dask
import dask.array
import numpy as np

from ._accumulator import Accumulator
from ._core import Error
from ._function import Function, jit
from ._trees import map_leaves

#: How many states one task merges.
_FAN_IN = 8


def reduce(function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    """A `Delayed` for `function(*args, **kwargs)`, as a tree of accumulators.

    The arguments that are Dask arrays are chunked along axis 0, like the first of them. A function
    that cannot be split is refused here, before anything runs.
    """
    given: dict[Any, Any] = {**dict(enumerate(args)), **kwargs}
    arrays = {key: x for key, x in given.items() if isinstance(x, dask.array.Array)}
    if not arrays or any(x.ndim == 0 for x in arrays.values()):
        raise Error("dask.reduce needs a Dask array, and each must have an axis 0")
    blocks = dict(zip(arrays, _in_step(list(arrays.values())), strict=True))

    empty = Accumulator(function if isinstance(function, Function) else jit(function), arrays)
    shapes = {key: np.empty((0, *x.shape[1:]), x.dtype) for key, x in arrays.items()}
    empty._traced = empty._start(*empty._bind(*_as_call(given | shapes))[1:])

    # Each of these is one key, so a worker fetches it, and traces the function, once.
    start = dask.delayed(empty, traverse=False)
    fixed = dask.delayed({k: None if k in arrays else x for k, x in given.items()}, traverse=False)
    states = [
        dask.delayed(_add)(start, fixed, list(arrays), *chunk)
        for chunk in zip(*blocks.values(), strict=True)
    ]
    while len(states) > _FAN_IN:
        groups = (states[first : first + _FAN_IN] for first in range(0, len(states), _FAN_IN))
        states = [dask.delayed(_merge)(start, *group) for group in groups]
    return dask.delayed(_finish)(start, *states)


def _in_step(arrays: list[Any]) -> list[list[Any]]:
    """The blocks of each, which hold the same whole rows."""
    rows = arrays[0].chunks[0]
    is_known = not any(np.isnan(x.shape[0]) for x in arrays)
    for x in arrays:
        if is_known and x.shape[0] != sum(rows):
            raise Error(f"dask.reduce: the Dask arrays have {sum(rows)} and {x.shape[0]} rows")
        if not is_known and x.numblocks[0] != len(rows) or np.isnan(x.shape[1:]).any():
            raise Error("dask.reduce: the chunks have unknown sizes. Call compute_chunk_sizes()")
    outer = {0: rows} if is_known else {}
    whole_rows = [x.rechunk(outer | dict.fromkeys(range(1, x.ndim), -1)) for x in arrays]
    return [list(x.to_delayed().ravel()) for x in whole_rows]


def _aligned(x: Any) -> Any:
    """An array that came over the network lies wherever its message put it."""
    return x.copy() if isinstance(x, np.ndarray) and not x.flags.aligned else x


def _as_call(given: dict[Any, Any]) -> tuple[tuple[Any, ...], dict[str, Any]]:
    args = tuple(x for key, x in given.items() if isinstance(key, int))
    return args, {key: x for key, x in given.items() if isinstance(key, str)}


# Tasks pass bytes, and change none of their inputs, so Dask may run them again.
def _add(start: Accumulator, fixed: dict[Any, Any], keys: list[Any], *chunk: Any) -> bytes:
    total = copy.copy(start)
    given = fixed | dict(zip(keys, chunk, strict=True))
    args, kwargs = _as_call(map_leaves(_aligned, given))
    total.add(*args, **kwargs)
    return _state_of(total)


def _merged(start: Accumulator, states: tuple[bytes, ...]) -> Accumulator:
    total, later = copy.copy(start), copy.copy(start)
    for state in states:
        later.load(state)
        total.merge(later)
    return total


def _merge(start: Accumulator, *states: bytes) -> bytes:
    return _state_of(_merged(start, states))


def _finish(start: Accumulator, *states: bytes) -> Any:
    return _merged(start, states).result()


def _state_of(total: Accumulator) -> bytes:
    """Without the form of the call, which `start` has, and which slows `load`."""
    assert total._traced is not None
    return total._traced.total.save("")
