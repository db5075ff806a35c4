"""Columns through Arrow's C data interface: pyarrow, Polars, Awkward and others."""

import sys
from collections.abc import Sequence
from typing import Any, NamedTuple

import nanoarrow
import numpy as np

import segfold as sf

from ._core import Error
from ._kinds import Kind, library_of
from ._memory import Chunks, Ragged
from ._operands import Operands, Segments
from ._trees import Pack, Recipe, constant, map_leaves

_DTYPES = dict(zip("cCsSiIlLefg", "bBhHiIlLefd", strict=True))
_OFFSETS = {"+l": np.int32, "+L": np.int64}


class _Piece(NamedTuple):
    """Elements of one chunk. `first` counts from the start of its buffers."""

    view: Any
    first: int
    count: int  # type: ignore[assignment]

    def numbers(self, dtype: Any, extra: int = 0) -> Any:
        if self.count == 0:
            return np.zeros(extra, dtype)
        start = self.first * np.dtype(dtype).itemsize
        return np.frombuffer(self.view.buffer(1), dtype, self.count + extra, start)

    def has_bits(self, buffer: int) -> bool:
        return self.count > 0 and self.view.buffer(buffer).size_bytes > 0

    def packed(self, buffer: int) -> Any:
        whole = np.frombuffer(self.view.buffer(buffer), np.uint8)
        return whole[self.first // 8 : (self.first + self.count + 7) // 8]

    def unpacked(self, buffer: int) -> Any:
        if not self.has_bits(buffer):
            return np.ones(self.count, bool)
        bits = np.unpackbits(self.packed(buffer), bitorder="little")
        return bits[self.first % 8 :][: self.count].view(bool)

    def has_nulls(self) -> bool:
        return self.view.null_count != 0 and not self.unpacked(0).all()

    def child(self, index: int, first: int, count: int) -> "_Piece":
        view = self.view.child(index)
        if first < 0 or count < 0 or first + count > view.length:
            raise Error("the Arrow array is damaged: its rows reach past its values")
        return _Piece(view, view.offset + first, count)


# These run while tracing. A column is its values and their validity, or None if all are valid.


def _unpack(packed: Any, first: Any, count: Any) -> Any:
    bits = (packed[:, None] & sf.cast(sf.shift_left(1, sf.iota(8)), np.uint8)) != 0
    return sf.slice(sf.concat(bits), first, first + count)


def _within(column: tuple[Any, Any], valid: Any) -> tuple[Any, Any]:
    """What lies in a null is not valid."""
    if valid is None:
        return column
    values, inner = _whole(column)
    return values, map_leaves(lambda rows: sf.map(sf.logical_and, rows, valid), inner)


def _whole(column: tuple[Any, Any]) -> tuple[Any, Any]:
    values, valid = column
    return values, map_leaves(lambda x: sf.logical_or(x, True), values) if valid is None else valid


def _rows(column: tuple[Any, Any], segments: Any) -> tuple[Any, ...]:
    return tuple(None if part is None else sf.split(part, segments) for part in column)


def _regular_rows(column: tuple[Any, Any], count: Any, width: int) -> tuple[Any, ...]:
    def rows(x: Any) -> Any:
        if x.ndim == 1:
            return sf.reshape(x, (count, width))
        return sf.map(lambda row: sf.slice(x, row * width, (row + 1) * width), sf.iota(count))

    return tuple(None if part is None else map_leaves(rows, part) for part in column)


def _fields(columns: dict[str, tuple[Any, Any]]) -> tuple[Any, Any]:
    values = {name: column[0] for name, column in columns.items()}
    if all(column[1] is None for column in columns.values()):
        return values, None
    return values, {name: _whole(column)[1] for name, column in columns.items()}


def _values(column: tuple[Any, Any]) -> Any:
    return column[0]


def _joined(arrays: list[Any], dtype: Any) -> Any:
    return arrays[0] if len(arrays) == 1 else np.concatenate([np.empty(0, dtype), *arrays])


class _Reader:
    def __init__(self, operands: Operands, nullable: bool) -> None:
        self.leaf = operands.leaf
        self.nullable = nullable
        self.leaves = operands.leaves
        #: Then every leaf has a place for each row, and all chunks have the same leaves.
        self.is_chunk = operands.is_chunk

    def bits(self, pieces: Sequence[_Piece], buffer: int) -> Recipe:
        if self.is_chunk or len(pieces) != 1 or not pieces[0].has_bits(buffer):
            return self.leaf(_joined([piece.unpacked(buffer) for piece in pieces], bool))
        piece = pieces[0]
        return _unpack, *map(self.leaf, (piece.packed(buffer), piece.first % 8, piece.count))

    def validity(self, pieces: Sequence[_Piece], name: str) -> Recipe:
        if self.nullable and (self.is_chunk or any(p.view.null_count != 0 for p in pieces)):
            return self.bits(pieces, 0)
        if any(piece.has_nulls() for piece in pieces):
            raise Error(f"{name} has nulls. Pass sf.nullable(x), or drop or fill them")
        return constant(None)

    def lists(self, schema: Any, pieces: Sequence[_Piece], name: str) -> Recipe:
        offsets = [piece.numbers(_OFFSETS[schema.format], extra=1) for piece in pieces]
        pairs = zip(pieces, offsets, strict=True)
        items = [piece.child(0, int(ends[0]), int(ends[-1] - ends[0])) for piece, ends in pairs]
        if len(offsets) == 1:
            segments = Segments(offsets[0] - offsets[0][0] if offsets[0][0] else offsets[0])
        else:
            segments = Segments.from_lengths(_joined([np.diff(x) for x in offsets], np.int64))
        return _rows, self.column(schema.child(0), items, name), self.leaf(segments)

    def nested(self, schema: Any, pieces: Sequence[_Piece], name: str) -> Recipe:
        if schema.format in _OFFSETS:
            return self.lists(schema, pieces, name)
        if schema.format == "+s":
            names = tuple(field.name for field in schema.children)
            columns = [
                self.column(
                    schema.child(place),
                    [piece.child(place, piece.first, piece.count) for piece in pieces],
                    f"the field {field!r}",
                )
                for place, field in enumerate(names)
            ]
            return _fields, (Pack(dict, names), *columns)
        width = int(schema.format.removeprefix("+w:"))
        items = [piece.child(0, piece.first * width, piece.count * width) for piece in pieces]
        count, first = sum(piece.count for piece in pieces), len(self.leaves)
        column = self.column(schema.child(0), items, name)
        if self.is_chunk and all(isinstance(x, np.ndarray) for x in self.leaves[first:]):
            self.leaves[first:] = [
                x.reshape(count, width, *x.shape[1:]) for x in self.leaves[first:]
            ]
            return column
        return _regular_rows, column, self.leaf(count), constant(width)

    def column(self, schema: Any, pieces: Sequence[_Piece], name: str) -> Recipe:
        code = schema.format
        is_nested = code in ("+s", *_OFFSETS) or code.startswith("+w:")
        if schema.dictionary is not None or not (is_nested or code == "b" or code in _DTYPES):
            raise Error(
                f"{name} has the Arrow type {nanoarrow.schema(schema).type.name.lower()}. segfold "
                "takes numbers, booleans, and lists and structs of them: cast it, or leave it out"
            )
        if is_nested:
            return _within, self.nested(schema, pieces, name), self.validity(pieces, name)
        if code == "b":
            return Pack(tuple), self.bits(pieces, 1), self.validity(pieces, name)
        numbers = _joined([piece.numbers(_DTYPES[code]) for piece in pieces], _DTYPES[code])
        return Pack(tuple), self.leaf(numbers), self.validity(pieces, name)


def chunks_of(column: Any) -> Chunks:
    if isinstance(column, Chunks):
        return column
    library = library_of(column)
    if library == "awkward":
        column = sys.modules["awkward"].to_arrow(column, extensionarray=False)
    with nanoarrow.c_array_stream(column) as stream:
        schema = stream.get_schema()
        views = [chunk.view() for chunk in stream if chunk.length > 0]
    return Chunks(library, schema, views)


def add(operands: Operands, column: Any, nullable: bool) -> Recipe:
    chunks = chunks_of(column)
    operands.kind = operands.kind or Arrow(chunks.library)
    pieces = [_Piece(view, view.offset, view.length) for view in chunks.views]
    recipe = _Reader(operands, nullable).column(chunks.schema, pieces, "the column")
    return _whole if nullable else _values, recipe


def _to_arrow(x: Any) -> Any:
    make = nanoarrow.c_array_from_buffers
    if isinstance(x, Ragged):
        items = _to_arrow(x.values)
        return make(nanoarrow.large_list(items.schema), len(x), [None, x.offsets], children=[items])
    if x.ndim > 1:
        items = _to_arrow(x.reshape(len(x) * x.shape[1], *x.shape[2:]))
        schema = nanoarrow.fixed_size_list(items.schema, x.shape[1])
        return make(schema, len(x), [None], children=[items])
    if x.dtype == bool:
        return make(nanoarrow.bool_(), len(x), [None, np.packbits(x, bitorder="little")])
    return make(getattr(nanoarrow, x.dtype.name)(), len(x), [None, x])


def _to_awkward(x: Any) -> Any:
    awkward = sys.modules["awkward"]
    if not isinstance(x, Ragged):
        return awkward.contents.NumpyArray(x)
    return awkward.contents.ListOffsetArray(awkward.index.Index64(x.offsets), _to_awkward(x.values))


class Arrow(Kind):
    def __init__(self, library: str) -> None:
        self.library = library

    def finish(self, tree: Any) -> Any:
        return map_leaves(self.column, tree)

    def column(self, x: Any) -> Any:
        if not isinstance(x, Ragged | np.ndarray) or self.library == "pandas":
            return x
        if self.library == "awkward":
            return sys.modules["awkward"].Array(_to_awkward(x))
        if self.library == "polars":
            return sys.modules["polars"].Series(_to_arrow(x))
        if self.library == "pyarrow":
            return sys.modules["pyarrow"].array(_to_arrow(x))
        return nanoarrow.Array(_to_arrow(x))
