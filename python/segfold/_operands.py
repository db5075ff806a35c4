"""A call's arguments, taken apart into what the native module reads."""

from typing import Any

import numpy as np

import segfold as sf

from . import _core
from ._core import Error
from ._kinds import NUMPY, CuPy, DLPack, Kind, Torch, is_arrow, is_numpy_column, library_of
from ._memory import Nullable, Ragged
from ._traced import Traced, TracedSegments
from ._trees import Pack, Recipe, build, constant


class Segments(_core.Segments):
    """Ragged runs of an array, from their offsets: one more than there are segments.

    The offsets are checked and copied, so make it once for many calls. As the annotation of a
    parameter, it lets callers pass plain offsets.
    """

    def __init__(self, offsets: Any, *, _are_lengths: bool = False) -> None:
        operands = Operands()
        numbers = operands.lone_array(offsets)
        super().__init__(numbers, _are_lengths)
        self._kind = operands.kind or NUMPY

    @classmethod
    def from_lengths(cls, lengths: Any) -> "Segments":
        return cls(lengths, _are_lengths=True)

    @property
    def offsets(self) -> Any:
        """A copy, as int64."""
        make = _core.Builder()
        make.result(make.parameter("i64", 1, ""))
        copy = _core.Program(make.finish(), [0], "automatic", 0)
        return self._kind.finish(self._kind.array(copy.run([self._offsets()], [], True)[0]))

    def __reduce__(self) -> tuple[Any, ...]:
        return Segments, (self.offsets,)


def _split(values: Any, segments: Any) -> Any:
    return sf.split(values, segments)


def _with_validity(values: Any, mask: Any) -> Any:
    return values, ~mask


def _all_valid(values: Any) -> Any:
    return values, sf.logical_or(values, True)


def _holds_only_numbers(items: list[Any]) -> bool:
    return all(
        _holds_only_numbers(item) if isinstance(item, list) else np.isscalar(item) for item in items
    )


class Operands:
    def __init__(self) -> None:
        #: NumPy's arrays and scalars, Python's numbers, native buffers and `Segments`.
        self.leaves: list[Any] = []
        self.names: list[str] = []
        #: The leaves whose axis 0 an accumulator takes in chunks.
        self.chunked: list[int] = []
        self.static: list[Any] = []
        self.is_hashable = True
        #: That of the first array, and of the first `Segments`.
        self.kind: Kind | None = None
        self._segments_kind: Kind | None = None
        self._on_gpu: Kind | None = None
        self.must_wait = False
        self._name = ""
        #: Of the argument that is being added.
        self.is_chunk = False

    def add(self, argument: Any, name: str, role: str, is_chunk: bool = False) -> Recipe:
        """How to make the traced argument from the traced leaves."""
        self._name, self.is_chunk = name, is_chunk
        try:
            if role == "s":
                return self._add_static(argument)
            if role == "o" and argument is not None and not isinstance(argument, Segments):
                argument = Segments(argument)
            return self._add(argument)
        except Error as error:
            raise Error(
                f"{name}: {str(error).removeprefix(name + ': ')}" if name else str(error)
            ) from error.__cause__

    def leaf(self, operand: Any) -> int:
        if self.is_chunk:
            self.chunked.append(len(self.leaves))
        self.leaves.append(operand)
        self.names.append(self._name)
        return len(self.leaves) - 1

    def lone_array(self, array: Any) -> Any:
        is_empty = isinstance(array, list | tuple) and not array
        recipe = self._add(
            np.asarray(array, np.int64 if is_empty else None)
            if isinstance(array, list | tuple)
            else array
        )
        if recipe != 0 or not isinstance(self.leaves[0], np.ndarray | _core.Buffer):
            raise Error(f"Segments are made of an array of integers, not {array!r:.60}")
        return self.leaves[0]

    def signature(self) -> bytes:
        """All that a trace depends on, in four bytes for each leaf."""
        signature = bytearray(_core.signature(self.leaves))
        for leaf in self.chunked:
            signature[4 * leaf + 3] &= ~1  # a chunk of one row does not broadcast
        return bytes(signature)

    def result_kind(self) -> Kind:
        kind = self.kind or self._segments_kind or NUMPY
        return self._on_gpu if kind.gpu is None and self._on_gpu is not None else kind

    def run(self, program: _core.Program, recipe: Recipe, out: Any) -> Any:
        if out is not None:
            outputs = [self._output(array) for array in _outputs(recipe, out)]
            program.run(self.leaves, outputs, self.must_wait)
            return out
        kind = self.result_kind()
        results = program.run(self.leaves, [], self.must_wait)
        return kind.finish(build(recipe, [kind.array(result) for result in results]))

    def _add_static(self, value: Any) -> Recipe:
        if isinstance(value, list):
            value, self.is_hashable = tuple(value), False
        try:
            hash(value)
        except TypeError:
            kind = type(value).__name__
            raise Error(f"it is static, so it cannot be a {kind}, which has no hash") from None
        self.static.append(value)
        return constant(value)

    def _add(self, x: Any) -> Recipe:
        if type(x) in (int, float, bool) or isinstance(x, np.number | np.bool_):
            return self.leaf(x)
        if isinstance(x, np.ndarray | np.generic):
            return self._add_numpy(x)
        if isinstance(x, Segments):
            self._segments_kind = self._segments_kind or x._kind
            return self.leaf(x)
        if isinstance(x, Nullable):
            return self._add_nullable(x.column)
        if isinstance(x, Ragged):
            offsets = x.offsets if isinstance(x.offsets, Segments) else Segments(x.offsets)
            return _split, self._add(x.values), self._add(offsets)
        if isinstance(x, dict):
            return Pack(dict, tuple(x)), *map(self._add, x.values())
        if isinstance(x, range) or isinstance(x, list) and _holds_only_numbers(x):
            try:
                return self.leaf(np.asarray(x))
            except ValueError:
                raise Error("the rows of a list differ in length. Pass sf.Ragged") from None
        if isinstance(x, tuple | list):
            return Pack(type(x)), *map(self._add, x)
        if isinstance(x, int | float):
            return self.leaf(int(x) if isinstance(x, int) else float(x))
        if isinstance(x, Traced | TracedSegments):
            raise Error("a traced value is used outside the function that it belongs to")
        return self._add_foreign(x)

    def _add_numpy(self, array: Any) -> Recipe:
        self.kind = self.kind or NUMPY
        if type(array) is not np.ndarray:
            if isinstance(array, np.ma.MaskedArray) and np.ma.flatten_mask(array.mask).any():
                raise Error("the array has masked elements. Pass sf.nullable(x), or x.filled(0)")
            array = np.asarray(array)
        if array.dtype.names is None:
            return self.leaf(array)
        self.is_hashable = False
        return Pack(dict, array.dtype.names), *[self._add(array[n]) for n in array.dtype.names]

    def _add_nullable(self, column: Any) -> Recipe:
        if isinstance(column, np.ma.MaskedArray):
            mask = np.broadcast_to(column.mask, column.shape)
            return _with_validity, self._add(column.data), self._add(mask)
        if is_arrow(column):
            from . import _arrow

            return _arrow.add(self, column, nullable=True)
        return _all_valid, self._add(column)

    def _add_foreign(self, x: Any) -> Recipe:
        library = library_of(x)
        if is_numpy_column(x):
            return self._add(np.asarray(x))
        if is_arrow(x):
            from . import _arrow

            return _arrow.add(self, x, nullable=False)
        if hasattr(x, "__dlpack__"):
            return self.leaf(self._borrow(x, library, is_output=False))
        if x is None or isinstance(x, str) or callable(x) or isinstance(x, np.dtype):
            return self._add_static(x)
        try:
            lent = memoryview(x)
        except TypeError:
            raise Error(
                f"a {type(x).__name__} is no array, number, tuple or dict. To trace the function "
                "for each such value, name the parameter in sf.jit(static=[...])"
            ) from None
        return self._add(np.asarray(lent))

    def _borrow(self, array: Any, library: str, is_output: bool) -> _core.Buffer:
        kind = (Torch if library == "torch" else CuPy if library == "cupy" else DLPack)(array)
        self.kind = self.kind or kind
        if kind.gpu is None:
            return kind.borrow(array, 0, is_output)
        first = self._on_gpu = self._on_gpu or kind
        # Otherwise its library could read or reuse the memory while the kernels run.
        self.must_wait |= not kind.follows_stream or kind.stream != first.stream
        return kind.borrow(array, first.stream, is_output)

    def _output(self, array: Any) -> Any:
        if isinstance(array, np.ndarray) and not isinstance(array, np.ma.MaskedArray):
            return np.asarray(array)
        if isinstance(array, np.ndarray) or is_arrow(array) or not hasattr(array, "__dlpack__"):
            raise Error(f"out: a {type(array).__name__} cannot be written. Pass a plain array")
        return self._borrow(array, library_of(array), is_output=True)


def _outputs(recipe: Recipe, out: Any) -> list[Any]:
    """The arrays of `out`, which has the form of the result."""
    if isinstance(recipe, int):
        return [out[0] if isinstance(out, tuple) and len(out) == 1 else out]
    make, *parts = recipe
    if make is Ragged:
        if not isinstance(out, Ragged):
            raise Error("out: ragged rows go into sf.Ragged(values, offsets)")
        items = [out.values, out.offsets]
    elif isinstance(make, Pack):
        if make.container is dict and isinstance(out, dict) and set(out) == set(make.keys):
            out = tuple(out[key] for key in make.keys)
        if not isinstance(out, tuple) or len(out) != len(parts):
            raise Error(f"out: it must have the form of the result, which has {len(parts)} items")
        items = list(out)
    else:
        return []
    return [
        array for part, item in zip(parts, items, strict=True) for array in _outputs(part, item)
    ]
