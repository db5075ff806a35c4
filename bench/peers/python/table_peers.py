"""Polars and DuckDB, in the order and groups families.

Each is timed from its own table to its own result, whose groups may come in any order. Neither
loading the table nor converting the result is timed.
"""

from collections.abc import Callable
from typing import Any

import duckdb
import numpy as np
import polars as pl
import pyarrow as pa
from numpy_peer import NumPy
from order import ORDER
from protocol import Array, Call, Variant


def table_of(call: Call[Array]) -> pa.Table:
    x = call.inputs[-1]
    if call.op == "group-sum":
        return pa.table({"key": call.inputs[0], "x": x})
    if x.ndim == 1 and call.offsets is None:
        return pa.table({"x": x})
    offsets = np.arange(len(x) + 1) * x.shape[1] if call.offsets is None else call.offsets
    return pa.table({"x": pa.LargeListArray.from_arrays(offsets.astype(np.int64), x.reshape(-1))})


def store(call: Call[Array], result: pl.DataFrame) -> None:
    if call.op == "group-sum":
        for out, column in zip(call.outputs, result.sort("key"), strict=True):
            out[:] = column.to_numpy()
        return
    out, column = call.outputs[0], result.to_series()
    if call.op == "top-k":
        for place in range(out.shape[1]):
            out[:, place] = column.list.get(place, null_on_oob=True).fill_null(-np.inf).to_numpy()
    elif column.dtype == pl.List:
        out.reshape(-1)[:] = column.explode().drop_nulls().to_numpy()
    else:
        out[:] = column.to_numpy()


def variant(name: str, call: Call[Array], query: Callable[[], Any]) -> Variant:
    last: list[Any] = [None]

    def run() -> None:
        last[0] = None
        last[0] = query()

    return Variant(name, run, call.op != "group-sum", lambda: store(call, pl.DataFrame(last[0])))


class Polars(NumPy):
    version = pl.__version__

    def variants(self, call: Call[Array]) -> list[Variant]:
        if call.op not in ORDER:
            return []
        frame, x = pl.DataFrame(table_of(call)), pl.col("x")
        if call.op == "group-sum":
            query = frame.lazy().group_by("key").agg(x.sum())
        elif call.op == "top-k":
            top = pl.element().sort(descending=True).head(call.outputs[0].shape[1])
            query = frame.lazy().select(x.list.eval(top))
        elif call.op == "median":
            query = frame.lazy().select(x.list.median())
        else:
            # On short lists, `list.sort` takes up to 60 times as long.
            each = x.list.eval(pl.element().sort())
            query = frame.lazy().select(each if frame["x"].dtype == pl.List else x.sort())
        return [
            variant("in memory", call, lambda: query.collect(engine="in-memory")),
            variant("streaming", call, lambda: query.collect(engine="streaming")),
        ]


class DuckDB(NumPy):
    version = duckdb.__version__

    def variants(self, call: Call[Array]) -> list[Variant]:
        if call.op not in ORDER:
            return []
        table = table_of(call)
        database = duckdb.connect()
        database.from_arrow(table).create("data")
        query = {
            "group-sum": "key, sum(x) FROM data GROUP BY key",
            "top-k": f"list_reverse_sort(x)[:{call.outputs[0].shape[-1]}] FROM data",
            "median": "list_median(x) FROM data",
            "sort": "list_sort(x) FROM data"
            if pa.types.is_large_list(table["x"].type)
            else "x FROM data ORDER BY x",
        }[call.op]
        return [variant("query", call, lambda: database.sql(f"SELECT {query}").to_arrow_table())]
