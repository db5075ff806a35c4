"""The libraries of arrays: how each lends its memory, and takes a result."""

import functools
import sys
from typing import Any

import numpy as np

from . import _core
from ._core import Error
from ._memory import CUDA, CUDA_MANAGED, LEGACY_STREAM, Buffer, Chunks


@functools.lru_cache(256)
def _library(container: type) -> str:
    known = ("torch", "cupy", "jax", "jaxlib", "awkward", "polars", "pyarrow", "pandas")
    for base in container.__mro__:
        if (name := base.__module__.partition(".")[0]) in known:
            return name
    return ""


def library_of(array: Any) -> str:
    """A subclass belongs to the library of its base."""
    return _library(array.__class__)


@functools.lru_cache(256)
def _speaks_arrow(container: type) -> bool:
    protocols = ("__arrow_c_array__", "__arrow_c_stream__")
    speaks = any(hasattr(container, name) for name in protocols)
    return speaks or container is Chunks or _library(container) == "awkward"


def is_arrow(x: Any) -> bool:
    """A pandas column in NumPy's memory is not, since Arrow would take its NaNs for nulls."""
    return _speaks_arrow(x.__class__) and not is_numpy_column(x)


def is_numpy_column(x: Any) -> bool:
    return library_of(x) == "pandas" and isinstance(getattr(x, "dtype", None), np.dtype)


class Kind:
    """NumPy, and the base of the others."""

    gpu: int | None = None
    stream = 0
    #: Whether its memory, once released, is reused only after the work on `stream`.
    follows_stream = False

    def array(self, result: _core.Buffer) -> Any:
        return result.to_numpy()

    def finish(self, tree: Any) -> Any:
        """From a tree of what `array` gave, and of `Ragged`s of that."""
        return tree


NUMPY = Kind()


class DLPack(Kind):
    def __init__(self, array: Any) -> None:
        device, ordinal = array.__dlpack_device__()
        self.gpu = ordinal if device in (CUDA, CUDA_MANAGED) else None
        self.namespace = getattr(array, "__array_namespace__", None)
        self.follows_stream = isinstance(array, Buffer)

    def borrow(self, array: Any, stream: int, is_output: bool) -> _core.Buffer:
        """Its producer makes `stream` wait for the work that writes it."""
        if is_output and library_of(array) in ("jax", "jaxlib"):
            raise Error("out: JAX's arrays cannot be changed")
        handshake = {} if self.gpu is None else {"stream": stream or LEGACY_STREAM}
        try:
            try:
                capsule = array.__dlpack__(**handshake, max_version=(1, 0))
            except TypeError:  # as the standard says to, for a producer from before version 1
                capsule = array.__dlpack__(**handshake)
        except BufferError as error:
            raise Error(f"a {type(array).__name__} does not lend its memory: {error}") from error
        return _core.from_dlpack(capsule, stream, is_output)

    def exported(self, result: _core.Buffer) -> Any:
        return result.to_dlpack(None) if self.gpu is None else Buffer(result, self.gpu, self.stream)

    def array(self, result: _core.Buffer) -> Any:
        if self.namespace is not None:
            return self.namespace().from_dlpack(self.exported(result))
        return result.to_numpy() if self.gpu is None else self.exported(result)


class CuPy(DLPack):
    def __init__(self, array: Any) -> None:
        super().__init__(array)
        self.follows_stream = True
        self.stream = sys.modules["cupy"].cuda.get_current_stream(self.gpu).ptr

    def array(self, result: _core.Buffer) -> Any:
        cupy = sys.modules["cupy"]
        with cupy.cuda.Device(self.gpu):
            return cupy.from_dlpack(self.exported(result))


class Torch(DLPack):
    """On its current stream no handshake is needed, and plain capsules are much quicker."""

    follows_stream = True

    def __init__(self, array: Any) -> None:
        self.torch = sys.modules["torch"]
        if array.is_cuda:
            self.gpu = array.device.index
            self.stream = self.torch.cuda.current_stream(self.gpu).cuda_stream

    def borrow(self, array: Any, stream: int, is_output: bool) -> _core.Buffer:
        torch = self.torch
        if array.requires_grad and torch.is_grad_enabled():
            raise Error(
                "a tensor requires a gradient, which only segfold.torch gives. Pass x.detach(), "
                "or call under torch.no_grad()"
            )
        if array.layout != torch.strided or array.is_meta or array.is_nested or array.is_neg():
            raise Error("a tensor is sparse, nested, lazily negated or without data. Make it dense")
        if is_output:
            torch.autograd.graph.increment_version(array)
        if self.gpu is not None and stream != self.stream:
            return super().borrow(array.detach(), stream, is_output)
        return _core.from_dlpack(torch.utils.dlpack.to_dlpack(array), stream, is_output)

    def array(self, result: _core.Buffer) -> Any:
        return self.torch.from_dlpack(result.to_dlpack(self.gpu).__dlpack__())
