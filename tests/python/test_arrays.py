"""Memory from other libraries is read where it lies, and rightly, or refused."""

import array
import ctypes
import gc
import tracemalloc

import awkward as ak
import numpy as np
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given, strategies as st
from support import same

import segfold as sf
from segfold._operands import Operands

X = np.arange(12.0)
copy = sf.jit(lambda x: x)


class Lender:
    """Speaks only DLPack, as it was before version 1 if it is `old`."""

    def __init__(self, array, old=False, device=(1, 0)):
        self.array, self.old, self.device = array, old, device

    def __dlpack_device__(self):
        return self.device

    def __dlpack__(self, stream=None, **options):
        if self.old and options:
            raise TypeError("no such keyword")
        return self.array.__dlpack__(**options)


def read_only(x):
    x = x.copy()
    x.flags.writeable = False
    return x


@pytest.mark.parametrize(
    "x", [X[::-3], X.reshape(3, 4).T, np.broadcast_to(X[:4], (3, 4)), read_only(X), X[:0]]
)
def test_layouts(x):
    same(copy(x), x)
    same(copy(Lender(x)), x)


def test_other_lenders(tmp_path):
    X.tofile(tmp_path / "x")
    mapped = np.memmap(tmp_path / "x", mode="r", dtype=float)
    in_c = (ctypes.c_double * 12)(*X)
    for x in (array.array("d", X), in_c, mapped, X.tolist(), Lender(X, old=True), np.ma.array(X)):
        same(copy(x), X)


def test_dlpack_outputs():
    out = np.zeros(12)
    copy(X, out=Lender(out))
    same(out, X)
    with pytest.raises(sf.Error, match="read-only"):
        copy(X, out=Lender(read_only(X)))


@pytest.mark.parametrize(
    ("x", "cause"),
    [
        (X.astype(">f8"), "big-endian"),
        (np.zeros(97, np.uint8)[1:].view(float), "not aligned"),
        (np.zeros(4, [("x", "f8"), ("flag", "u1")]), "not aligned"),
        (np.ma.masked_less(X, 1), "sf.nullable"),
        (X.astype(complex), "complex128"),
        (Lender(X.astype(complex)), "complex"),
        (X.astype(np.longdouble), "float128"),
        (X.astype(object), "object"),
        (X.astype("M8[s]"), "datetime64"),
        (np.datetime64(1, "s"), "datetime64"),
        (np.array(["a"]), "U1"),
        (np.ones((1,) * 7), "7 axes"),
        ([[1], [2, 3]], "sf.Ragged"),
        (2**64, "64 bits"),
        (pa.array([1.0, None]), "sf.nullable"),
        (pa.array([[1.0], [None]]), "sf.nullable"),
        (pa.array([[1.0], None]), "sf.nullable"),
        (pa.array([1, 2]).dictionary_encode(), "dictionary"),
        (pl.DataFrame({"x": [1], "city": ["Oslo"]}), "'city' has the Arrow type string"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_refusals(x, cause):
    copy(X)  # so that the native dispatcher is asked first
    with pytest.raises(sf.Error, match=cause):
        copy(x)


def test_a_result_owns_its_memory():
    tail = copy(X)[6:]
    gc.collect()
    for _ in range(10):
        copy(-X)
    same(tail, X[6:])
    tail[0] = 1
    assert type(copy(np.int64(1))) is np.int64


def test_any_byte_is_true():
    flags = np.uint8([0, 2, 255]).view(bool)
    assert sf.sum(flags) == 2 and sf.sum(flags[1:2].reshape(())) == 1


@pytest.mark.parametrize("wrap", [pa.array, pl.Series, ak.Array, lambda x: pa.chunked_array([x])])
def test_columns_are_not_copied_and_keep_their_kind(wrap):
    column = wrap(X)
    operands = Operands()
    operands.add(column[3:], "", "-")
    assert np.shares_memory(operands.leaves[0], X)
    result = copy(column[3:])
    assert type(result) is type(pa.array(X) if isinstance(column, pa.ChunkedArray) else column)
    same(np.asarray(result), X[3:])


@pytest.mark.parametrize("wrap", [pa.array, pl.Series, ak.Array])
def test_lists(wrap):
    rows = wrap([[9.0], [1.0, 2.0], [], [3.0]])[1:]
    to_list = (lambda x: x.to_pylist()) if wrap is pa.array else lambda x: x.to_list()
    assert to_list(sf.sum(rows, axis=1)) == [3, 0, 3]
    assert to_list(sf.greater(rows, 1)) == [[False, True], [], [True]]


@sf.jit
def filled(column):
    values, valid = column
    return sf.where(valid, values, -1)


items = st.none() | st.integers(0, 99)
cuts = st.lists(st.integers(0, 20), max_size=2).map(sorted)


def chunked(whole, first, cuts):
    edges = [first, *(first + cut for cut in cuts), len(whole)]
    pieces = [whole[a : max(a, b)] for a, b in zip(edges, edges[1:], strict=False)]
    return pa.chunked_array(pieces, whole.type)


@given(st.lists(items, min_size=40, max_size=40), st.integers(0, 19), cuts)
def test_nulls_in_slices_and_chunks(numbers, first, cuts):
    column = chunked(pa.array(numbers, pa.int64()), first, cuts)
    assert filled(sf.nullable(column)).to_pylist() == [
        -1 if x is None else x for x in numbers[first:]
    ]


@given(
    st.lists(st.none() | st.lists(items, max_size=3), min_size=30, max_size=30),
    st.integers(0, 9),
    cuts,
)
def test_nulls_in_lists(rows, first, cuts):
    column = chunked(pa.array(rows, pa.list_(pa.int64())), first, cuts)
    expected = [[-1 if x is None else x for x in row or []] for row in rows[first:]]
    assert filled(sf.nullable(column)).to_pylist() == expected


def test_chunks_that_are_only_reduced_are_not_joined():
    x = np.arange(1 << 20)
    column = pa.chunked_array(np.split(x, [300_000, 700_000]))
    survey = sf.jit(lambda x: (sf.sum(x), sf.argmax(x)))
    tracemalloc.start()
    try:
        assert survey(column) == survey(pl.from_arrow(column, rechunk=False)) == (x.sum(), x[-1])
        assert tracemalloc.get_traced_memory()[1] < x.nbytes / 8
    finally:
        tracemalloc.stop()
    stream = pa.table({"x": column}).to_reader()
    assert sf.jit(lambda table: sf.sum(table["x"] - table["x"][1]))(stream) == (x - 1).sum()
    with pytest.raises(sf.Error, match="disagree"):
        sf.jit(lambda a, b: sf.sum(a * b))(pa.chunked_array([x, x]), x)


def test_what_lies_in_a_null_row_is_not_valid():
    rows = pa.ListArray.from_arrays([0, 2, 4], [1, 2, 3, 4], mask=pa.array([True, False]))
    assert filled(sf.nullable(rows)).to_pylist() == [[-1, -1], [3, 4]]


def test_nulls_outside_a_slice_do_not_count():
    assert sf.sum(pa.array([[None], [1.0, 2.0], [], [3.0]])[1:], axis=1).to_pylist() == [3, 0, 3]


def test_masked_arrays():
    same(filled(sf.nullable(np.ma.masked_less(X, 2))), np.where(X < 2, -1, X))


def test_tables_booleans_and_fixed_lists():
    pairs = pa.FixedSizeListArray.from_arrays(X, 2)
    table = pa.record_batch({"pair": pairs, "keep": [True, True, False, True, False, True]})[1:]
    kept = sf.jit(lambda t: t["pair"][t["keep"]])(table)
    assert kept.to_pylist() == [[2, 3], [6, 7], [10, 11]]
