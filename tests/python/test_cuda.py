"""The CUDA side, on the simulator's libcuda.so.1, which runs work only when it is waited for."""

import ctypes
import os
import sys
import types
from contextlib import nullcontext

import numpy as np
import pytest
from support import same

import segfold as sf

if "stand_in" not in os.environ.get("LD_LIBRARY_PATH", ""):
    pytest.skip("it needs the simulator's driver: run it through CTest", allow_module_level=True)

X = np.arange(300, dtype=np.float32)
NON_BLOCKING = 1
driver = ctypes.CDLL("libcuda.so.1")


def cuda(name, *arguments):
    address = ctypes.c_void_p()
    flags = ctypes.c_uint64(0)
    assert driver.cuGetProcAddress_v2(name.encode(), ctypes.byref(address), 12000, flags, None) == 0
    function = ctypes.CFUNCTYPE(ctypes.c_int, *[ctypes.c_void_p] * len(arguments))(address.value)
    assert function(*arguments) == 0, name


def made_by(name, *arguments):
    handle = ctypes.c_void_p()
    cuda(name, ctypes.addressof(handle), *arguments)
    return handle.value


class Lender:
    """An array that was written on `stream`, of a library that segfold does not know."""

    def __init__(self, source, stream, shakes_hands=True):
        self.source, self.stream, self.shakes_hands = source, stream, shakes_hands

    def __dlpack_device__(self):
        return self.source.__dlpack_device__()

    def __dlpack__(self, *, stream, **options):
        if self.shakes_hands and stream != self.stream:
            assert stream > 0  # the standard forbids 0
            cuda("cuStreamSynchronize", self.stream)
        return self.source.__dlpack__(stream=-1, **options)


@pytest.fixture
def cupy(monkeypatch):
    """As much of CuPy as segfold uses, with a current stream of its own."""
    sf.upload(X)
    cuda("cuCtxPushCurrent", made_by("cuDevicePrimaryCtxRetain", 0))
    stream = types.SimpleNamespace(ptr=made_by("cuStreamCreate", NON_BLOCKING))
    module = types.ModuleType("cupy")
    module.ndarray = type("ndarray", (Lender,), {"__module__": "cupy"})
    module.from_dlpack = lambda array: module.ndarray(array, stream.ptr)
    module.cuda = types.SimpleNamespace(get_current_stream=lambda gpu: stream, Device=nullcontext)
    monkeypatch.setitem(sys.modules, "cupy", module)
    yield module
    made_by("cuCtxPopCurrent")


@pytest.mark.parametrize("gpu", [0, 1])
def test_results_stay_on_their_device(gpu):
    result = sf.multiply(sf.upload(X, gpu), np.float32(2))
    assert isinstance(result, sf.Buffer) and result.__dlpack_device__() == (2, gpu)
    same(result.to_numpy(), X * 2)


def test_segments_and_outputs():
    out = sf.upload(np.zeros(2, np.float32))
    sf.sum(sf.upload(X), segments=sf.upload(np.array([0, 10, 300])), out=out)
    same(out.to_numpy(), np.float32([X[:10].sum(), X[10:].sum()]))


def test_devices_do_not_mix():
    for other in (X, sf.upload(X, 1)):
        with pytest.raises(sf.Error, match="different devices"):
            sf.add(sf.upload(X), other)


def test_a_call_raises_its_own_error(cupy):
    arrays = map(cupy.from_dlpack, (sf.upload(X), sf.upload(np.array([5, 300]))))
    with pytest.raises(sf.Error, match="300 is out of range"):
        sf.jit(lambda x, places: x[places])(*arrays)


def test_calls_are_ordered_on_the_current_stream(cupy):
    result = sf.negate(sf.negate(cupy.from_dlpack(sf.upload(X))))
    assert isinstance(result, cupy.ndarray)
    assert result.source._stream == result.stream
    same(result.source.to_numpy(), X)


def test_the_handshake_on_the_way_in(cupy):
    pending = sf.negate(cupy.from_dlpack(sf.upload(X)))
    same(sf.negate(Lender(pending.source, pending.stream)).to_numpy(), X)


def test_the_handshake_on_the_way_out(cupy):
    pending = sf.negate(cupy.from_dlpack(sf.upload(X)))
    same(sf.negate(pending.source).to_numpy(), X)


def test_a_missing_handshake_would_be_noticed(cupy):
    pending = sf.negate(cupy.from_dlpack(sf.upload(X)))
    with pytest.raises(sf.Error):
        sf.negate(Lender(pending.source, pending.stream, shakes_hands=False)).to_numpy()
