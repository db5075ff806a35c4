"""The shape sweep: the same elements as rows of every length, under each strategy."""

import functools
import timeit
from collections.abc import Callable, Iterable
from typing import Any

from ._core import Error
from ._function import Function

_STRATEGIES = ("automatic", "large-segment", "small-segment", "many-segment")
_SECONDS_A_CASE = 0.05


def _seconds(function: Function, arrays: list[Any]) -> float:
    operands, found = function._bind(tuple(arrays), {})
    call = functools.partial(found.program.run, operands.leaves, [], True)
    call()
    repeats = max(int(_SECONDS_A_CASE / timeit.timeit(call, number=1)), 3)
    return min(timeit.repeat(call, number=1, repeat=repeats))


def sweep_shapes(
    function: Callable[..., Any], *arrays: Any, lengths: Iterable[int] | None = None
) -> dict[str, dict[int, float]]:
    """The best time in seconds of `function` on the flat `arrays` as rows, by strategy and length.

    The lengths are by default the powers of 4. A strategy has no time where it is refused.
    """
    traced = function if isinstance(function, Function) else Function(function)
    size = len(arrays[0])
    lengths = list(lengths or (4**power for power in range((size.bit_length() + 1) // 2)))
    times: dict[str, dict[int, float]] = {strategy: {} for strategy in _STRATEGIES}
    for strategy in _STRATEGIES:
        forced = traced.with_options(strategy=strategy)
        for length in lengths:
            rows = [array[: size - size % length].reshape(-1, length) for array in arrays]
            try:
                times[strategy][length] = _seconds(forced, rows)
            except Error:
                if strategy == "automatic":
                    raise
    return times
