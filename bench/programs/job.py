"""What a job is, and the data that jobs draw."""

import os
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, TypeAlias

import numba
import numpy as np

#: An array of any library, or a traced one.
A: TypeAlias = Any
Dtype: TypeAlias = type[Any]
Function: TypeAlias = Callable[..., Any]

THREADS = len(os.sched_getaffinity(0))
prange = numba.prange


@dataclass
class Job:
    #: By name, in order. segfold gets `offsets` as `Segments`, which are made beforehand.
    arguments: dict[str, Any]
    segfold: Function
    #: Written by hand. Its results are the ones that all others must give.
    numba: Function
    #: Functions of the arguments, by library. `torch` runs eagerly and, unless it is listed as
    #: `torch-eager`, compiled too. Polars gets a lazy frame of the arrays, and DuckDB's is a query
    #: on them as `t`. A column `key` of their result says which place of the others a row is.
    libraries: dict[str, Any] = field(default_factory=dict)
    tolerance: float = 1e-3


class Draw:
    """With a seed, each extent is within a factor of the square root of 2 of the listed one."""

    def __init__(self, size: int, seed: int) -> None:
        self.random = np.random.default_rng(seed)
        self.is_fresh = seed != 0
        self.elements = self.near(1 << size)

    def near(self, listed: int) -> int:
        return max(round(listed * 2 ** (self.random.uniform(-0.5, 0.5) * self.is_fresh)), 1)

    def rows(self, width: int) -> int:
        return max(self.elements // width, 1)

    def floats(self, *shape: int, low: float = -1, high: float = 1, dtype: Dtype = np.float32) -> A:
        return (self.random.random(shape, dtype) * (high - low) + low).astype(dtype)

    def keys(self, count: int, bins: int, dtype: Dtype = np.int32) -> A:
        return self.random.integers(0, bins, count, dtype)

    def offsets(self, elements: int, mean: int, least: int = 0) -> A:
        """Of lengths that are uniform around about that mean."""
        mean = max(self.near(mean), least)
        lengths = self.random.integers(least, 2 * mean - least + 1, max(elements // mean, 1))
        return np.concatenate([[0], np.cumsum(lengths)]).astype(np.int32)


JOBS: dict[str, Callable[[Draw], Job]] = {}


def job(make: Callable[[Draw], Job]) -> Callable[[Draw], Job]:
    JOBS[make.__name__] = make
    return make


def kernel(function: Function) -> Function:
    """A parallel loop, which may reorder and contract its arithmetic."""
    compiled: Function = numba.njit(parallel=True, fastmath=True, error_model="numpy", cache=True)(
        function
    )
    return compiled


def in_parts(function: Function) -> Function:
    """A kernel with private bins. Its first argument is the number of threads."""
    compiled = kernel(function)
    return lambda *arguments: compiled(THREADS, *arguments)


def row_numbers(offsets: A) -> A:
    return np.repeat(np.arange(len(offsets) - 1), np.diff(offsets))
