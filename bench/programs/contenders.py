"""Binds each contender of a job to its arguments. What that takes is never timed."""

import ctypes
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import duckdb
import jax
import numpy as np
import polars as pl
import torch

import segfold as sf

from .job import THREADS, A, Function, Job, row_numbers

jax.config.update("jax_enable_x64", True)

OURS = ("python", "c++")
LIBRARIES = ("torch", "torch.compile", "jax", "polars", "duckdb")


def _arrays(result: object) -> list[A]:
    return [np.asarray(x) for x in (result if isinstance(result, tuple) else (result,))]


class Contender(NamedTuple):
    run: Callable[[], Any]
    #: Of what `run` returns. A table may start with the places that its rows stand for.
    arrays: Callable[[Any], list[A]] = _arrays
    places: Callable[[Any], A] = lambda _: ...


class _Operand(ctypes.Structure):
    """As in programs.cpp."""

    _fields_ = [
        ("type", ctypes.c_char * 8),
        ("data", ctypes.c_void_p),
        ("rank", ctypes.c_int64),
        ("extents", ctypes.c_int64 * 2),
    ]


def _operand(x: A, is_offsets: bool = False) -> _Operand:
    name = "offsets" if is_offsets else f"{x.dtype.kind}{8 * x.itemsize}"
    return _Operand(name.encode(), x.ctypes.data, x.ndim, x.shape)


def _from_cpp(library: Path, name: str, job: Job, expected: list[A]) -> Contender:
    native = ctypes.CDLL(str(library))
    arrays = {key: np.asarray(x) for key, x in job.arguments.items()}
    operands = [_operand(x, key == "offsets") for key, x in arrays.items()]
    native.bind_job(name.encode(), (_Operand * len(operands))(*operands), len(operands))

    def results(_: object) -> list[A]:
        copies = [np.empty(x.shape) for x in expected]
        for number, copy in enumerate(copies):
            native.copy_result(number, ctypes.c_void_p(copy.ctypes.data), ctypes.c_int64(copy.size))
        return copies

    return Contender(native.run_job, results)


def _of_table(run: Callable[[], Any]) -> Contender:
    return Contender(
        run,
        lambda table: [x.to_numpy() for x in pl.DataFrame(table).drop("key", strict=False)],
        lambda table: pl.DataFrame(table)["key"] if "key" in pl.DataFrame(table).columns else ...,
    )


def _library(name: str, function: Function, arguments: dict[str, Any]) -> Contender:
    def converted(convert: Callable[[A], A]) -> list[Any]:
        return [convert(x) if isinstance(x, np.ndarray) else x for x in arguments.values()]

    if name.startswith("torch"):
        torch._dynamo.reset()
        function = torch.compile(function, fullgraph=True) if name == "torch.compile" else function
        return Contender(partial(function, *converted(torch.from_numpy)))
    if name == "jax":
        given = converted(jax.numpy.asarray)
        static = [place for place, x in enumerate(given) if isinstance(x, int)]
        compiled = jax.jit(function, static_argnums=static)
        return Contender(lambda: jax.block_until_ready(compiled(*given)))
    columns = {key: x for key, x in arguments.items() if isinstance(x, np.ndarray)}
    if "offsets" in columns:
        columns["row"] = pl.Series(row_numbers(columns.pop("offsets"))).set_sorted()
    frame = pl.DataFrame(columns)
    if name == "polars":
        return _of_table(function(frame.lazy()).collect)
    database = duckdb.connect(config={"threads": THREADS})
    database.from_arrow(frame.to_arrow()).create("t")
    return _of_table(lambda: database.sql(function).to_arrow_table())


def contenders(
    name: str, job: Job, expected: list[A], library: Path, wanted: list[str]
) -> Iterator[tuple[str, Contender]]:
    given = [sf.Segments(x) if key == "offsets" else x for key, x in job.arguments.items()]
    yield "python", Contender(partial(sf.jit(job.segfold), *given))
    if "c++" in wanted:
        yield "c++", _from_cpp(library, name, job, expected)
    yield "numba", Contender(partial(job.numba, *job.arguments.values()))
    functions = {key.removesuffix("-eager"): x for key, x in job.libraries.items()}
    if "torch" in job.libraries:
        functions["torch.compile"] = job.libraries["torch"]
    for key, function in functions.items():
        if key in wanted:
            yield key, _library(key, function, job.arguments)


def expected_of(job: Job) -> list[A]:
    return _arrays(job.numba(*job.arguments.values()))
