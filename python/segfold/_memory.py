"""segfold's own containers, for what the libraries of arrays lack."""

from typing import Any, NamedTuple

import numpy as np

from . import _core, _types
from ._core import Error

#: DLPack's numbers.
CPU, CUDA, CUDA_MANAGED = 1, 2, 13
LEGACY_STREAM, NO_WAIT = 1, -1


class Ragged:
    """Rows of any lengths: row i is `values[offsets[i]:offsets[i + 1]]`.

    A function returns one for ragged rows, and takes one as such. `values` may be another.
    """

    __slots__ = ("offsets", "values")

    def __init__(self, values: Any, offsets: Any) -> None:
        self.values = values
        self.offsets = offsets

    def __len__(self) -> int:
        return max(len(self.offsets) - 1, 0)

    def __getitem__(self, row: int) -> Any:
        row = range(len(self))[row]
        begin, end = int(self.offsets[row]), int(self.offsets[row + 1])
        if isinstance(self.values, Ragged):
            return Ragged(self.values.values, self.values.offsets[begin : end + 1])
        return self.values[begin:end]

    def __repr__(self) -> str:
        return f"Ragged(values={self.values!r}, offsets={self.offsets!r})"

    def tolist(self) -> list[Any]:
        return [self[row].tolist() for row in range(len(self))]


class Chunks:
    """An Arrow column, as nanoarrow's schema and views."""

    def __init__(self, library: str, schema: Any, views: list[Any]) -> None:
        self.library = library
        self.schema = schema
        self.views = views


class Nullable(NamedTuple):
    column: Any


def nullable(column: Any) -> Nullable:
    """An argument that is traced as `(values, valid)`, from Arrow or a masked NumPy array.

    `valid` has the shape of `values`, and is false for a null and for all that lies in a null row.
    """
    return Nullable(column)


class Buffer:
    """An array on a GPU, for libraries that segfold does not know. They take it by DLPack."""

    def __init__(self, memory: _core.Buffer, gpu: int, stream: int = 0) -> None:
        self._memory = memory
        self._gpu = gpu
        self._stream = stream or LEGACY_STREAM

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self._memory.shape)

    @property
    def dtype(self) -> Any:
        return _types.dtype_of(self._memory.type)

    def __repr__(self) -> str:
        return f"Buffer(shape={self.shape}, dtype={self.dtype}, gpu={self._gpu})"

    def to_numpy(self) -> Any:
        """Waits for it, and copies it to the host."""
        return self._memory.to_numpy()

    def __dlpack_device__(self) -> tuple[int, int]:
        return CUDA, self._gpu

    def __dlpack__(self, *, stream: int | None = None, **options: Any) -> Any:
        if (stream or LEGACY_STREAM) not in (self._stream, NO_WAIT):
            self._memory.synchronize()
        return self._memory.to_dlpack(self._gpu).__dlpack__(**options)


def upload(array: Any, gpu: int = 0) -> Buffer:
    """Copies an array from the host to a GPU."""
    if isinstance(array, np.ma.MaskedArray):
        raise Error("upload: the array is masked. Upload its data and its mask")
    return Buffer(_core.upload(np.asarray(array, order="C"), gpu), gpu)
