"""Errors name their cause and the user's line."""

import math

import numpy as np
import pytest

import segfold as sf

X = np.arange(4.0)
TABLE = np.arange(8.0)


def branch(x):
    if x[0] > 0:
        return x


def assign(x):
    x[0] = 1


def carry(x):
    return sf.map(running_total(x[0]), x)


def running_total(total):
    def add(element):
        nonlocal total
        total += element
        return total

    return add


def collect(x):
    return sf.map(lambda element, seen=[]: seen.append(element) or element, x)  # noqa: B006


CASES = [
    (branch, "cannot decide an if"),
    (assign, "cannot be changed"),
    (carry, "nothing carries"),
    (collect, "nothing carries"),
    (lambda x: [element for element in x], "sf.map"),
    (lambda x: len(x), r"x.shape\[0\]"),
    (lambda x: math.exp(x[0]), "sf.exp for math.exp"),
    (lambda x: range(x.shape[0]), "sf.iota"),
    (lambda x: max(x[0], x[1]), "cannot decide"),
    (lambda x: np.array(x), "cannot become a NumPy array"),
    (lambda x: np.diff(x), "np.diff cannot be traced"),
    (lambda x: np.add.reduce(x), "np.add.reduce cannot be traced"),
    (lambda x: x + TABLE, "not one of its arguments"),
    (lambda x: TABLE * x, "not one of its arguments"),
    (lambda x: x * sf.sum(TABLE), "not one of its arguments"),
    (lambda x: x * TABLE[1], "the array 'TABLE'"),
    (lambda x: TABLE[sf.argmax(x)], "cannot become"),
    (lambda x: x[0, 0], "1 axes is given 2 indices"),
    (lambda x: x[0.5], "an index must be an integer"),
    (lambda x: x & 1, "does not take float64"),
    (lambda x: x + "1", "an array or a number is expected"),
    (lambda x: x.astype(complex), "and not <class 'complex'>"),
    (lambda x: sf.sum(x, axis=1), "no axis 1"),
    (lambda x: sf.map(x, abs), "the function first"),
    (lambda x: sf.reduce(x, lambda a, b: a + b), "sf.monoid"),
    (lambda x: sf.reduce(x, sf.monoid((0, 0), max)), "holds a tuple"),
    (lambda x: sf.reduce((x, x), sf.monoid((0, 0), lambda a, b: a[0])), "a tuple of 2"),
    (lambda x: sf.sum(x > 0, initial=0.5), "must be int64"),
    (lambda x: sf.loop(x, lambda s: s[0] > 0, lambda s: s), "state holds an array"),
    (lambda x: sf.exp(x, out=x), "cannot pass out="),
]


@pytest.mark.parametrize(("function", "cause"), CASES)
def test_tracing(function, cause):
    sf.sum(TABLE)  # so that the same call would be warm
    with pytest.raises(sf.Error, match=cause) as raised:
        sf.jit(function)(X)
    line = function.__code__.co_firstlineno + (function.__name__ != "<lambda>")
    assert str(raised.value).startswith(f"{__file__}:{line}: ")
    assert "TABLE" in cause or str(raised.traceback[-1].path) == __file__


def test_a_traced_value_that_escapes():
    kept = []
    sf.jit(lambda x: kept.append(x) or x).text(X)
    with pytest.raises(sf.Error, match="outside the function"):
        kept[0] + 1
    with pytest.raises(sf.Error, match="a program other than its own"):
        sf.jit(lambda x: x + kept[0])(X)


def test_a_users_own_exception_passes_through():
    with pytest.raises(ZeroDivisionError):
        sf.map(lambda x: 1 / 0, X)


def test_declarations():
    with pytest.raises(sf.Error, match="no parameter"):
        sf.jit(lambda x: x, static=["axis"])
    with pytest.raises(sf.Error, match="another name"):
        sf.jit(lambda x, out: x)
    with pytest.raises(sf.Error, match="returns no array"):
        sf.jit(lambda x: None)(X)
    with pytest.raises(sf.Error, match="x: a set is no array"):
        sf.sum({1, 2})
