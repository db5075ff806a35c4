"""When a function is traced, and its life in threads and processes."""

import concurrent.futures
import multiprocessing
import os
import pickle
import resource
import subprocess
import sys
import threading
import types
import weakref

import numpy as np
import pytest
from support import same

import segfold as sf

X = np.arange(6.0)
SCALE = 2.0


@sf.jit
def scaled(x, factor):
    return x * factor


def helper(x):
    return x * SCALE


def test_it_is_traced_once_for_types_and_ranks():
    traces = []
    function = sf.jit(lambda x, factor: traces.append(x.dtype) or x * factor)
    for length, factor in ((6, 2.0), (4, 3.0)):
        same(function(X[:length], factor), X[:length] * factor)
    function.text(X.astype("float32"), 1.0)
    function(X, 1.0)
    assert traces == [np.float64, np.float32]


def test_static_arguments():
    function = sf.jit(lambda x, by: x * by if by else x, static=["by"])
    ints = np.arange(6)
    for by in (1, 1.0, None, 1, 1.0):
        same(function(ints, by), ints * (by or 1))


def test_it_is_traced_again_when_what_it_captures_changes(monkeypatch):
    offset, settings, options = 0.0, types.SimpleNamespace(gain=1.0), {"bias": 0.0}
    function = sf.jit(lambda x: helper(x) * settings.gain + (offset + options["bias"]))
    same(function(X), X * 2)
    monkeypatch.setitem(globals(), "SCALE", 3.0)
    same(function(X), X * 3)
    offset = 1.0
    same(function(X), X * 3 + 1)
    settings.gain = 2.0
    same(function(X), X * 6 + 1)
    options["bias"] = 1.0
    same(function(X), X * 6 + 2)


def test_it_sees_changes_in_lists_slots_and_classes():
    class Model:
        __slots__ = ("gain",)
        bias = 0.0

        def apply(self, x):
            return x * self.gain + self.shift

        @property
        def shift(self):
            return self.bias + terms[-1]

    model, terms = Model(), [0.0]
    model.gain = 2.0
    function = sf.jit(model.apply)
    same(function(X), X * 2)
    model.gain = 3.0
    same(function(X), X * 3)
    Model.bias = 1.0
    same(function(X), X * 3 + 1)
    terms.append(1.0)
    same(function(X), X * 3 + 2)
    with pytest.raises(sf.Error, match="a method needs its object"):
        sf.jit(Model.apply)


def test_out():
    out = np.empty(6)
    for _ in range(2):
        assert scaled(X, 2.0, out=out) is out
        assert scaled(out, 2.0, out=out) is out
        same(out, X * 4)
    pair = np.empty(()), np.empty((), int)
    both = sf.jit(lambda x: (sf.max(x), sf.argmax(x)))
    for _ in range(2):
        assert both(X, out=pair) is pair and pair == (5, 5)
    for bad, cause in (
        (np.empty(5), "disagree"),
        (np.empty(6, "float32"), "must be an array of f64"),
        (np.broadcast_to(X, 6), "read-only"),
        (X[::-1], "overlaps"),
        ([0.0] * 6, "cannot be written"),
        (np.ma.masked_all(6), "cannot be written"),
    ):
        with pytest.raises(sf.Error, match=cause):
            scaled(X, 2.0, out=bad)


def test_plans():
    rows = np.ones((100, 8))
    assert "100 segments of 8" in sf.sum.explain(rows, axis=1)
    assert "large-segment" in sf.sum.with_options(strategy="large-segment").explain(rows, axis=1)
    assert "multiply" in scaled.text(X, 1.0)
    with pytest.raises(sf.Error, match="not fastest"):
        scaled.with_options(strategy="fastest")(X, 1.0)


def test_pickling():
    factor = 2.0
    assert pickle.loads(pickle.dumps((scaled, sf.sum))) == (scaled, sf.sum)
    plus = pickle.loads(pickle.dumps(sf.monoid(0, lambda a, b: a + b, commutative=True)))
    assert plus.commutative and plus(1, 2) == 3
    same(pickle.loads(pickle.dumps(sf.jit(lambda x: x * factor)))(X), X * 2)
    same(pickle.loads(pickle.dumps(sf.Segments([0, 2, 6]))).offsets, np.array([0, 2, 6]))


@pytest.mark.filterwarnings("ignore:.*fork")
@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_workers(method):
    large = np.arange(1e6)
    total = sf.jit(lambda x: sf.sum(x))
    assert total(large) == large.sum()  # the parent's threads have started
    with multiprocessing.get_context(method).Pool(1) as pool:
        assert pool.map(total, [large, large + 1]) == [large.sum(), large.sum() + 1e6]
        with pytest.raises(sf.Error, match="a set is no array"):
            pool.apply(total, [{1}])


def test_threads():
    function = sf.jit(lambda x, factor: x * factor)
    with concurrent.futures.ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda factor: function(X, float(factor)), range(2000)))
    same(np.array(results), np.arange(2000)[:, None] * X)


def test_the_gil_is_released(tmp_path, monkeypatch):
    """A compiler and a kernel each wait for something that only Python can do."""
    gate, compiler = tmp_path / "gate", tmp_path / "c++"
    os.mkfifo(gate)
    compiler.write_text(f'#!/bin/sh\nread line < "{gate}"\nexec c++ "$@"\n')
    compiler.chmod(0o700)
    monkeypatch.setenv("SEGFOLD_CXX", str(compiler))
    monkeypatch.setenv("SEGFOLD_CXX_SECONDS", "60")
    threading.Thread(target=gate.write_text, args=["go\n"], daemon=True).start()
    word = np.ones(2, np.int64)
    # The index depends on the state, so every step loads it.
    spin = sf.jit(lambda w: sf.loop(0, lambda n: (w[n & 1] != 0) & (n < 2**33), lambda n: n + 1))
    spin.compile(word)
    threading.Timer(0.2, word.fill, [0]).start()
    assert spin(word) < 2**33


def test_the_number_of_threads():
    cores = sf.get_num_threads()
    large = np.random.default_rng(0).random(1 << 22)
    expected = sf.sum(large)

    try:
        sf.set_num_threads(1)
        assert sf.get_num_threads() == 1 and sf.sum(large) == expected
        with pytest.raises(sf.Error, match="at least 1"):
            sf.set_num_threads(0)
    finally:
        sf.set_num_threads(10**6)
    assert sf.get_num_threads() == cores


def test_calls_leave_nothing_behind():
    def resident():
        with open("/proc/self/statm") as pages:
            return int(pages.read().split()[1]) * resource.getpagesize()

    def work():
        for _ in range(100_000):
            scaled(X, 2.0)
        for _ in range(5000):
            scaled(memoryview(X), 2.0)

    work()
    before = resident()
    work()
    assert resident() - before < 1 << 19

    argument = X.copy()
    function = sf.jit(lambda x, factor: x * factor)
    function(argument, 2.0)
    references = weakref.ref(argument), weakref.ref(function)
    del argument, function
    assert [reference() for reference in references] == [None, None]


def test_the_environment_narrows_the_vectors(tmp_path):
    def run(width):
        script = "import numpy, segfold; assert segfold.sum(numpy.ones(1000)) == 1000"
        variables = {"SEGFOLD_VECTOR_BYTES": width, "SEGFOLD_DUMP_DIR": str(tmp_path)}
        command = [sys.executable, "-c", script]
        return subprocess.run(command, env=os.environ | variables, capture_output=True, text=True)

    assert "set it to 16, 32 or 64" in run("256").stderr
    assert run("16").returncode == 0
    (kernel,) = tmp_path.glob("*.cpp")
    assert "#define SF_VECTOR_BYTES 16" in kernel.read_text()
