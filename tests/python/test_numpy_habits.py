"""Each function here runs on NumPy's arrays and, traced, on segfold's. The answers must agree."""

import itertools

import numpy as np
import pytest
from hypothesis import given, strategies as st
from hypothesis.extra import numpy as hnp
from support import rows_of, same

import segfold as sf

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")
DTYPES = [np.dtype(code) for code in "?bhilBHILefd"]
UFUNCS = list(sf._scalars._BY_UFUNC)


def traced_dtype(function, *args):
    found = []
    sf.jit(lambda *xs: found.append(function(*xs).dtype) or 0).text(*args)
    return found[0]


@pytest.mark.parametrize("ufunc", UFUNCS, ids=lambda ufunc: ufunc.__name__)
def test_result_types(ufunc):
    arrays = [np.ones(2, dtype) for dtype in DTYPES]
    cases = (
        [(x,) for x in arrays] if ufunc.nin == 1 else itertools.product(arrays, arrays + [3, 2.5])
    )
    for args in cases:
        try:
            expected = ufunc(*args).dtype
        except TypeError:
            with pytest.raises(sf.Error, match="does not take"):
                traced_dtype(ufunc, *args)
        else:
            assert traced_dtype(ufunc, *args) == expected, args
            if np.isscalar(args[-1]):
                assert traced_dtype(lambda x, y=args[1]: ufunc(x, y), args[0]) == expected, args


def test_python_numbers_give_way():
    x = np.ones(2, np.float32)
    assert traced_dtype(lambda x, s: x.sum() / x.shape[0] * (s + 1) ** 2, x, 0.5) == np.float32
    assert traced_dtype(lambda x, s: x * s, x, np.float64(1)) == np.float64
    assert traced_dtype(lambda x: np.where(x > 0, x, 0), x) == np.float32


def arithmetic(a, b):
    return a + b, a - b, a * b, a / b, a // b, a % b, np.fmod(a, b), -a, abs(a), np.sign(a), a < b


def bits(a, b):
    return a & b, a | b, a ^ b, ~a, a << b, a >> b, a ** (b & 63), a**5, np.bitwise_count(a), a >= b


@pytest.mark.parametrize("dtype", ["int8", "uint16", "int64", "float16", "float32", "float64"])
def test_operators(dtype):
    def both(a, b):
        return arithmetic(a, b) + (() if "float" in dtype else bits(a, b))

    traced = sf.jit(both)

    @given(hnp.arrays(dtype, (2, 67), fill=st.nothing()))
    def check(pair):
        same(traced(*pair), both(*pair))

    check()
    info = (np.finfo if "float" in dtype else np.iinfo)(dtype)
    edges = [info.min, info.max, 0, 1, 3, 7] + ([] if dtype[0] == "u" else [-1, -3])
    if "float" in dtype:
        edges += [info.smallest_subnormal, info.tiny, 0.1, -0.0, np.inf, -np.inf, np.nan]
    pair = np.array(list(itertools.product(edges, edges)), dtype).T.copy()
    same(traced(*pair), both(*pair))


def test_integers_compare_by_value():
    def compare(i, u, small, s):
        return i < u, i == u, u <= i, u != i, small < 300, small > -1, small == s, u > s

    args = np.array([-1, 5, 2**62]), np.array([2**64 - 1, 5, 3], "u8"), np.uint8([44, 0, 255]), 300
    same(sf.jit(compare)(*args), compare(*args))


def test_a_number_that_does_not_fit_is_refused():
    x = np.int8([1, 2])
    same(sf.add(x, 100), np.int8([101, 102]))
    for call in (lambda: sf.add(x, 300), lambda: sf.jit(lambda x: x + 300)(x)):
        with pytest.raises(sf.Error, match="300 does not fit in i8"):
            call()


def test_math_functions():
    def every(x):
        unary = [f for f in UFUNCS if f.nin == 1 and any(t[0] == "f" for t in f.types)]
        binary = np.hypot, np.arctan2, np.copysign, np.power, np.minimum, np.logical_xor
        return (*[f(x) for f in unary], *[f(x, 0.3) for f in binary], x**0.5, x**-1, np.round(x))

    x = np.linspace(-2.5, 2.5, 51, dtype=np.float32)
    same(sf.jit(every)(x), every(x), rtol=1e-6)


@pytest.mark.parametrize(
    "shapes", [((3, 4), (4,)), ((3, 1), (1, 4)), ((2, 1, 4), (3, 1)), ((1,), (0,)), ((), (1, 1))]
)
def test_broadcasting(shapes):
    a, b = (np.arange(np.prod(shape, dtype=int)).reshape(shape) for shape in shapes)
    same(sf.subtract(a, b), a - b)


def test_shapes_that_do_not_broadcast():
    with pytest.raises(sf.Error, match="extents 3 and 2 disagree"):
        sf.add(np.ones((2, 3)), np.ones(2))


def test_slices():
    def cut(x, a, b):
        return x[a:b], x[a:b:3], x[a:b:-2], x[2:], x[:-2], x[-3:], x[::-1], x[9:-9:-1]

    traced = sf.jit(cut)

    @given(st.integers(2, 12), st.integers(-15, 15), st.integers(-15, 15))
    def check(length, a, b):
        same(traced(np.arange(length), a, b), cut(np.arange(length), a, b))

    check()


def test_indices():
    def pick(x, i, mask):
        return (
            x[-1, 0, -2],
            x[..., None, 1],
            x[:, i],
            x[0, :, i],
            x[:, i, i[:, None]],
            x[:, mask],
            x[1, :, [0, -1]],
            x[x > 20],
            x - x[:, :1],
        )

    args = np.arange(24).reshape(2, 3, 4), np.array([2, -3]), np.array([True, False, True])
    same(sf.jit(pick)(*args), pick(*args))
    with pytest.raises(sf.Error, match="-4"):
        sf.jit(lambda x, i: x[i])(np.arange(3), np.array([0, -4]))


def test_rearranging():
    def move(x):
        return x.T, x.reshape(-1, 2), x.ravel(), np.stack([x, x + 1], axis=1), x @ x.T, x.size

    x = np.arange(6).reshape(2, 3)
    same(sf.jit(move)(x), move(x))


@pytest.mark.parametrize("axis", [None, 0, -1, (0, 2)])
def test_reductions(axis):
    def every(x):
        centred = x - x.min(axis, keepdims=True)
        places = () if isinstance(axis, tuple) else (np.argmax(x, axis), x.cumsum(axis))
        return np.sum(x, axis), x.max(axis), x.mean(axis), np.var(x, axis), centred, *places

    traced = sf.jit(every)

    @given(hnp.arrays("int16", (3, 2, 5)))
    def check(x):
        same(traced(x), every(x), rtol=1e-10)

    check()


def test_segments():
    @sf.jit
    def every(x, offsets: sf.Segments):
        rows = sf.split(x, offsets)
        return (
            sf.sum(x, segments=offsets),
            sf.argmin(rows, axis=1),
            sf.scan(x, sf.max, segments=offsets),
            sf.exclusive_scan(x, sf.add, segments=offsets, initial=7),
            rows[:, 1:] - sf.min(rows, axis=1, keepdims=True),
        )

    @given(st.lists(st.integers(0, 4), min_size=8, max_size=8), hnp.arrays("int64", 40))
    def check(lengths, x):
        offsets = np.cumsum([2, *lengths])
        rows = rows_of(x, offsets)
        sums, places, peaks, before, tails = every(x, offsets)
        same(sums, np.array([row.sum() for row in rows]))
        same(places, np.array([row.argmin() if len(row) else -1 for row in rows]))
        same(peaks, np.concatenate([np.maximum.accumulate(row) for row in rows]))
        same(before, np.concatenate([7 + row.cumsum() - row for row in rows]))
        same(list(tails), [row[1:] - row.min(initial=2**63 - 1) for row in rows])

    check()


def test_keys():
    @given(hnp.arrays("int32", 50, elements=st.integers(0, 6)), hnp.arrays("int64", 50))
    def check(keys, x):
        expected = np.zeros(7, np.int64)
        np.add.at(expected, keys, x)
        same(sf.reduce_by_index(keys, x, 7, np.add), expected)

    check()
